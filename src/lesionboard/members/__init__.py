"""The kinds of model in an ensemble, each of which says which tasks train it."""
