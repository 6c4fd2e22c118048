"""Building, training and exporting neural networks."""
