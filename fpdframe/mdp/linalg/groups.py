"""The best member of each group, where groups are numbered from 0 without gaps."""

import numpy as np

from fpdframe.core.arrays import Array, Positions


def group_peaks(groups: Positions, scores: Array) -> Array:
    """The highest score in each group."""
    peaks = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(peaks, groups, scores)
    return peaks


def first_best(groups: Positions, scores: Array) -> Positions:
    """The position of each group's first member with its highest score."""
    peaks = group_peaks(groups, scores)
    winners = np.flatnonzero(scores == peaks[groups])
    first = np.full(len(peaks), len(groups))
    np.minimum.at(first, groups[winners], winners)
    return first
