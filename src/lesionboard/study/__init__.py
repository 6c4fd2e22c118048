"""A study folder: its parameters, data, plan and DVC pipeline."""
