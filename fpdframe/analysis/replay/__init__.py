"""Assessing a strategy on a log of measurements, by replaying the log under it."""
