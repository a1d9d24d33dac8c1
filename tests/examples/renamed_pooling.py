"""Pooling with every field renamed, written with the public API alone. A test puts it beside a faulty kernel."""

from dataclasses import dataclass

import kerneldiff as kd
from kerneldiff.oracles import Pool2dCase, pool2d

from .pooling import vectorised

NAMES = {
    "n": "batch",
    "rows": "height",
    "columns": "width",
    "lanes": "channels",
    "ky": "kernel_h",
    "kx": "kernel_w",
    "sy": "stride_h",
    "sx": "stride_w",
    "north": "pad_top",
    "south": "pad_bottom",
    "west": "pad_left",
    "east": "pad_right",
    "dy": "dilation_h",
    "dx": "dilation_w",
    "kind": "mode",
    "round_up": "ceil_mode",
    "inner_only": "exclude_padding",
}


@dataclass(frozen=True)
class Gather(kd.Case):
    n: int = kd.axis()
    rows: int = kd.axis(mirror="columns")
    columns: int = kd.axis()
    lanes: int = kd.axis()
    ky: int = kd.window("rows", touches=True)
    kx: int = kd.window("columns", touches=True)
    sy: int = kd.stride("rows")
    sx: int = kd.stride("columns")
    north: int = kd.pad("rows")
    south: int = kd.pad("rows")
    west: int = kd.pad("columns")
    east: int = kd.pad("columns")
    dy: int = kd.dilation("rows", feature=True)
    dx: int = kd.dilation("columns", feature=True)
    kind: str = kd.feature("max", "avg", "l2")
    round_up: bool = kd.feature(False, True)
    inner_only: bool = kd.feature(False, True, when=lambda case: case.kind != "max")

    @property
    def pool(self):
        return Pool2dCase(**{usual: getattr(self, name) for name, usual in NAMES.items()})

    def inputs(self):
        return self.pool.inputs()

    def outputs(self):
        return {"dst": self.pool.outputs()["dst"]}

    def peak(self, numerics):
        return self.pool.peak(numerics)

    def work(self):
        return self.pool.work()


GATHER = kd.Operator(
    "gather", Gather, kd.cases(Gather), lambda case, numerics, x: pool2d(case.pool, numerics, x)[0]
)
EITHER, MODES, STEPS = [False, True], ["max", "avg", "l2"], range(1, 5)


@kd.target(GATHER, kind=MODES, round_up=EITHER, inner_only=EITHER, dy=STEPS, dx=STEPS)
def renamed(device, case, src, dst):
    vectorised(device, case.pool, src, dst, None)


@kd.target("pool2d", mode=MODES, ceil_mode=EITHER, exclude_padding=EITHER, dilation_h=STEPS, dilation_w=STEPS)
def bundled(device, case, src, dst):
    vectorised(device, case, src, dst, None)
