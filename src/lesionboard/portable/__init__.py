"""Fitted models as plain arrays that NumPy runs: no pickle, no scikit-learn at serving time."""
