"""Feature sources: what turns a scan into a member's features, in training and serving alike."""
