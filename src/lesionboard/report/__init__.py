"""The HTML report, its tables and its figures."""
