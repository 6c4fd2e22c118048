"""Fingerprinted units of work, and the executors that run them. Nothing here knows of images."""
