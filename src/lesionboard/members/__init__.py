"""The kinds of model in an ensemble, and the tasks that train them."""
