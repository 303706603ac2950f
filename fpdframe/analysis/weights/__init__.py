"""Choosing weights: from trade-offs, targets and marks."""
