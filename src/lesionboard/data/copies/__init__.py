"""Finding copies of a picture, also when mirrored, turned, tilted or cropped."""
