"""From the cells of a file or a DataFrame to typed columns."""
