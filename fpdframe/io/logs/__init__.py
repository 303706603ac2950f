"""From typed columns to transitions."""
