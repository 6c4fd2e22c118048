"""Backbones: building, training and exporting them with torch, and running them without."""
