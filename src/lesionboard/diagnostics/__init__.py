"""Tasks that look inside trained members for the report. No member depends on them."""
