"""Assessing a strategy from a log, on the data that did not choose it."""
