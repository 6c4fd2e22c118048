"""Attention maps, their consistency score, and the features behind an answer."""
