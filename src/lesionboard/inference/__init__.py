"""Everything that a served model runs. It needs neither torch nor scikit-learn."""
