"""A study folder: its parameters, its copy of the data, its outputs and its DVC pipeline."""
