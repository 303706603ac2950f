"""A strategy that is handed over: readings in, an action out."""
