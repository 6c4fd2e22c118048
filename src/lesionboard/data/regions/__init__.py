"""From what annotation tools save to the lesions on an image's frames."""
