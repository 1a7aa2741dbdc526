"""Noise for residuals.

The model scales each column anew, so a floor under a spread would not keep it from making much
of tiny differences among values that are nearly always the same. A little noise does.
"""

from stream_iforest.kernel import inlined


@inlined
def noise(ordinal: int, column: int) -> float:
    """Spread evenly from -2 to 2, by the golden ratio."""
    return ((ordinal * (2 * column + 1) * 40_503) & 0xFFFF) * 2.0**-14 - 2
