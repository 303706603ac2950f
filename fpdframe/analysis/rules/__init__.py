"""A strategy as a few thresholds that a person can follow."""
