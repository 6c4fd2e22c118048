"""Fitted models as plain arrays that NumPy runs, with no pickle."""
