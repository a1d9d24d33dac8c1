"""Valid pooling cases."""

from random import Random

from ..oracles.dtypes import INTEGER_RANGES
from . import windows
from .lengths import LONGEST, chance
from .plan import Fields, Picker, Plan

# (input side, channels, window, stride, pad) from LeNet, AlexNet, VGG, ResNet, GoogLeNet, Inception,
# MobileNet, EfficientNet and YOLO.
LAYERS = (
    (28, 6, 2, 2, 0),
    (55, 96, 3, 2, 0),
    (224, 16, 2, 2, 0),
    (14, 512, 2, 2, 0),
    (112, 64, 3, 2, 1),
    (112, 32, 3, 2, 0),
    (7, 2048, 7, 1, 0),
    (28, 192, 3, 1, 1),
    (14, 512, 5, 3, 0),
    (147, 32, 3, 2, 0),
    (8, 2048, 8, 1, 0),
    (112, 32, 112, 1, 0),
    (13, 512, 13, 1, 6),
)


def _layer(side: int, channels: int, window: int, stride: int, pad: int) -> Fields:
    axis = (side, window, stride, 1, pad, pad)
    return dict(zip(windows.ROWS + windows.COLUMNS, axis + axis, strict=True)) | {
        "batch": 1,
        "channels": channels,
    }


def _wish(rng: Random, chosen: Fields) -> Fields:
    wishes = windows.wish_windows(rng, chosen, (2, 2, 2, 3, 3, 3, 1, 4, 5, 7))
    if chance(rng, 6):
        sides = {
            "kernel_h": chosen.get("height", wishes["height"]),
            "kernel_w": chosen.get("width", wishes["width"]),
        }
        wishes |= sides | dict.fromkeys(windows.PADS, 0)
    if (dtype := chosen["dtype"]) in INTEGER_RANGES:
        source = {"src_scale": windows.scale(rng, -6, -2), "src_zero_point": windows.zero_point(rng, dtype)}
        wishes |= source | {"dst_scale": source["src_scale"], "dst_zero_point": source["src_zero_point"]}
        if chance(rng, 60):
            wishes |= {
                "dst_scale": windows.scale(rng, -6, -2),
                "dst_zero_point": windows.zero_point(rng, dtype),
            }
    return wishes


def _settle(pick: Picker) -> None:
    if pick("mode") == "max":
        pick.unused("exclude_padding")
    else:
        pick.unused("indices")
    windows.settle_windows(pick, must_touch_input=True)
    windows.settle_zero_points(pick, ("src_zero_point", "dst_zero_point"), ("src_scale", "dst_scale"))


PLAN = Plan(
    wish=_wish,
    settle=_settle,
    sizes=(*windows.WINDOW_SIZES, "batch", "channels", "height", "width"),
    axes=(
        *windows.IMAGE_AXES * 2,
        *windows.WINDOW_AXES,
        (("kernel_w",), LONGEST),
        (("kernel_h",), LONGEST),
        (("kernel_h", "kernel_w"), 520),
    ),
    products=(
        ("height", "width"),
        ("height", "width", "channels"),
        ("batch", "height", "width"),
        ("batch", "channels"),
        ("kernel_h", "kernel_w"),
    ),
    thinned={"batch": 1},
    sweeps=(("height", "width"), ("channels",)),
    layers=[_layer(*layer) for layer in LAYERS],
    partners=windows.PARTNERS,
    pads=windows.PADS,
    symmetries=(windows.MIRROR, windows.FLIP),
)
