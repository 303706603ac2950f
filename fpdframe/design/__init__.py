"""Fully probabilistic design, and the closed loop that uses it."""
