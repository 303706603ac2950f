"""Built-in solvers for ideal transitions."""
