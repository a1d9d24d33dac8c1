"""The usual lengths of axes that kernels cut into tiles, vectors and work-groups."""

from random import Random

TILES = (4, 8, 16, 16, 32, 32, 64)
WORK_GROUPS = (32, 64, 128, 256, 256, 512, 1024)


def _about(rng: Random, tile: int, most: int) -> int:
    """Some whole tiles, with nothing, a little or anything left over."""
    over = rng.choice(
        (0, 0, 0, 1, -1, rng.randrange(tile), rng.randrange(tile), 4 * rng.randrange(tile // 4))
    )
    return tile * rng.randint(1, most) + over


def tiled(rng: Random, *others: int) -> int:
    """A fast path needs every axis aligned at once, and a corner tile none, so a length often takes after the `others`."""
    if others and rng.random() < 0.6:
        if (tile := min(min(other & -other for other in others), 64)) >= 4:
            return tile * rng.randint(1, 3)
        if min(others) > 16:
            return rng.choice((16, 32, 32, 64, 64)) + rng.randint(1, rng.choice((3, 31, 63)))
    kind = rng.random()
    if kind < 0.08:
        return rng.choice((1, *others))
    if kind < 0.48:
        return rng.randint(1, rng.choice((4, 8, 16, 20)))
    return _about(rng, rng.choice(TILES), 3) if kind < 0.9 else rng.randint(17, 140)


def row(rng: Random) -> int:
    """Shorter than a work-group, about as long as one, or long enough for several rounds."""
    kind = rng.random()
    if kind < 0.65:
        # A row of one element has the same result whatever it holds.
        return length if (length := tiled(rng)) > 1 else rng.randint(1, 9)
    return _about(rng, rng.choice(WORK_GROUPS), 2) if kind < 0.92 else _about(rng, 1024, 8)


def few(rng: Random) -> int:
    return rng.choice((1, 1, 2, 2, 3, 4, 5, rng.randint(1, 9), tiled(rng)))
