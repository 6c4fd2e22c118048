"""A model after training: building, registering, scoring, promoting and recalibrating it."""
