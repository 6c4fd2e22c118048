"""One decoder per family of image files."""
