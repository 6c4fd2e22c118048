"""Fitting: heads, feature selection and networks. scikit-learn and torch are used here."""
