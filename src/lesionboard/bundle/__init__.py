"""The saved ensemble: writing it, reading it and predicting with it."""
