"""Labelled spaces, the abstract classes, and what every other layer shares."""
