"""Durations as people write them."""

import math

import pytimeparse2


def parse_duration(text: str) -> float:
    seconds = pytimeparse2.parse(text)
    if seconds is None or not 0 < seconds < math.inf:
        raise ValueError(f"{text!r} is not a duration above zero. Write it as 30s, 10m or 1h30m.")
    return float(seconds)
