"""The plan: which members are trained, and how much, within the time budget."""
