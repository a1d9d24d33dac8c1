"""Valid cases for the three Winograd transforms."""

from random import Random

from . import windows
from .lengths import LONGEST, one_of, small
from .plan import Fields, Picker, Plan

_BATCHES = (1, 1, 1, 2, 2, 3)


def _wish_input(rng: Random, chosen: Fields) -> Fields:
    pads = {name: rng.randrange(chosen["kernel"]) for name in windows.PADS}
    return pads | {
        "batch": one_of(rng, _BATCHES),
        "height": small(rng),
        "width": small(rng),
        "channels": small(rng),
    }


def _settle_input(pick: Picker) -> None:
    for length, *_, before, after in (windows.ROWS, windows.COLUMNS):
        pick(length, low=pick("kernel") - pick(before) - pick(after))


def _wish_output(rng: Random, chosen: Fields) -> Fields:
    return {
        "batch": one_of(rng, _BATCHES),
        "out_h": small(rng),
        "out_w": small(rng),
        "out_channels": small(rng),
    }


FILTER_PLAN = Plan(
    wish=lambda rng, chosen: {"channels": small(rng), "out_channels": small(rng)},
    sizes=("out_channels", "channels"),
    axes=((("channels",), LONGEST), (("out_channels",), LONGEST)),
    products=(("channels", "out_channels"),),
)
INPUT_PLAN = Plan(
    wish=_wish_input,
    settle=_settle_input,
    sizes=(*windows.PADS, "batch", "channels", "height", "width"),
    axes=windows.IMAGE_AXES,
    products=(("height", "width"), ("height", "width", "channels")),
    partners={name: windows.PARTNERS[name] for name in windows.PADS},
    pads=windows.PADS,
    symmetries=((windows.MIRROR[0], *windows.MIRROR[4:]), windows.FLIP),
)
OUTPUT_PLAN = Plan(
    wish=_wish_output,
    sizes=("batch", "out_channels", "out_h", "out_w"),
    axes=tuple(((name,), LONGEST) for name in ("batch", "out_channels", "out_h", "out_w")),
    products=(("out_h", "out_w"), ("out_h", "out_w", "out_channels")),
    symmetries=((("out_h", "out_w"),),),
)
