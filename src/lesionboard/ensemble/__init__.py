"""Combining, pruning, choosing and calibrating members, from their probabilities alone."""
