"""Texture, shape and zone features: arrays in, arrays out."""
