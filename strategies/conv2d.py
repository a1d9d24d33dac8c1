"""Valid convolution cases."""

from random import Random

import numpy as np

from ..oracles.dtypes import INTEGER_RANGES
from . import windows
from .lengths import LONGEST, chance, one_of, small
from .plan import Fields, Picker, Plan

# (input side, channels, kernels, window, stride, pad) from LeNet, AlexNet, VGG, ResNet, Inception, MobileNet,
# SqueezeNet, ViT and SRCNN.
LAYERS = (
    (28, 1, 6, 5, 1, 2),
    (14, 6, 16, 5, 1, 0),
    (227, 3, 96, 11, 4, 0),
    (13, 256, 384, 3, 1, 1),
    (224, 3, 64, 3, 1, 1),
    (224, 3, 64, 7, 2, 3),
    (56, 64, 64, 3, 1, 1),
    (56, 64, 256, 1, 1, 0),
    (28, 128, 128, 3, 1, 1),
    (14, 1024, 256, 1, 1, 0),
    (7, 512, 512, 3, 1, 1),
    (299, 3, 32, 3, 2, 0),
    (149, 32, 32, 3, 1, 0),
    (35, 48, 64, 5, 1, 2),
    (224, 3, 32, 3, 2, 1),
    (112, 32, 32, 3, 1, 1),
    (7, 320, 1280, 1, 1, 0),
    (1, 1024, 1000, 1, 1, 0),
    (55, 16, 64, 3, 1, 1),
    (224, 3, 192, 16, 16, 0),
    (33, 1, 64, 9, 1, 4),
)


def _layer(side: int, channels: int, kernels: int, window: int, stride: int, pad: int) -> Fields:
    axis = (side, window, stride, 1, pad, pad)
    geometry = dict(zip(windows.ROWS + windows.COLUMNS, axis + axis, strict=True))
    return geometry | {"batch": 1, "channels": channels, "out_channels": kernels}


def _wish(rng: Random, chosen: Fields) -> Fields:
    wishes = windows.wish_windows(rng, chosen, (1, 1, 3, 3, 3, 3, 2, 5, 5, 7, 9, 11))
    wishes["out_channels"] = small(rng)
    if (groups := chosen["groups"]) > 1:
        wishes["channels"] = groups * one_of(rng, (1, 1, 2, 3, small(rng)))
        wishes["out_channels"] = groups * one_of(rng, (1, 1, 2, 3, small(rng)))
    elif chance(rng, 10):
        wishes["out_channels"] = wishes["channels"]
    if chosen["activation"]:
        wishes["activation_min"] = one_of(rng, (-1.0, 0.0, -3.5, 0.25))
        wishes["activation_max"] = one_of(rng, (6.0, 1.0, 0.5, 20.0))
        wishes["activation_slope"] = one_of(rng, (0.125, 0.01, 0.1, 0.5))
    if (dtype := chosen["dtype"]) in INTEGER_RANGES:
        wishes |= {name: windows.zero_point(rng, dtype) for name in _ZERO_POINTS}
        wishes["dst_scale"], wishes["src_scale"] = windows.scale(rng, -7, 1), windows.scale(rng, -8, 0)
        multiplier = windows.scale(rng, *one_of(rng, ((-11, -5), (-11, -5), (-5, 2))))
        wishes["weight_scale"] = float(np.float32(multiplier * wishes["dst_scale"] / wishes["src_scale"]))
    return wishes


_ZERO_POINTS = ("src_zero_point", "weight_zero_point", "dst_zero_point")
_PARAMETERS = {
    "activation_min": ("clamp",),
    "activation_max": ("clamp", "bounded_relu"),
    "activation_slope": ("leaky_relu",),
}


def _settle(pick: Picker) -> None:
    groups = pick("groups", high=min(pick.highest("channels"), pick.highest("out_channels")))
    pick("channels", multiple_of=groups)
    pick("out_channels", multiple_of=groups)
    windows.settle_windows(pick, must_touch_input=False)
    pick.unused(*(name for name, users in _PARAMETERS.items() if pick("activation") not in users))
    if pick("dtype") not in INTEGER_RANGES:
        pick.unused("per_channel")
    if pick("per_channel"):
        pick.unused("weight_zero_point")
    windows.settle_zero_points(pick, _ZERO_POINTS, ("src_scale", "weight_scale", "dst_scale"))


PLAN = Plan(
    wish=_wish,
    settle=_settle,
    sizes=("groups", *windows.WINDOW_SIZES, "batch", "out_channels", "channels", "height", "width"),
    axes=(
        *windows.IMAGE_AXES * 2,
        *[(("out_channels",), LONGEST)] * 4,
        *windows.WINDOW_AXES,
        (("groups",), 300),
    ),
    products=(
        ("height", "width"),
        ("height", "width", "channels"),
        ("height", "width", "out_channels"),
        ("batch", "height", "width"),
        ("channels", "out_channels"),
        ("kernel_h", "kernel_w", "channels"),
    ),
    sweeps=(("height", "width"), ("channels", "out_channels")),
    layers=[_layer(*layer) for layer in LAYERS],
    thinned={"out_channels": 1},
    divides={"groups": ("channels", "out_channels")},
    partners=windows.PARTNERS,
    pads=windows.PADS,
    symmetries=(windows.MIRROR, windows.FLIP),
)
