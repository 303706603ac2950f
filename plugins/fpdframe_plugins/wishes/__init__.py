"""Built-in wishes."""
