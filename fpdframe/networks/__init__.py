"""Decision networks."""
