"""The oracles against PyTorch in float64, on 5,000 generated cases. Run with -s for the figures."""

from collections import Counter

import numpy as np
import pytest
from oracle_trials import ACTIVATIONS, BOTH, DILATED, LAYOUTS, PLAIN, passes, to_nhwc, trials

from kerneldiff.oracles import conv2d, pool2d, pool_conventions
from kerneldiff.strategies import same

torch = pytest.importorskip("torch", reason="PyTorch is optional: pip install '.[torch]'")
F = torch.nn.functional

STYLES = ("uniform", "integers", "negative", "ties", "wide")
# Float64 sums in two orders differ by this share of the largest output at most.
TOLERANCE = 1e-12
POOL = pool_conventions("pytorch") | {"layout": LAYOUTS, "ceil_mode": BOTH}
POOL |= {"pad_bottom": same("pad_top"), "pad_right": same("pad_left")}
# PyTorch pads a pooling window by half its size at most.
HALF_PADDED = [
    {"kernel_h": range(max(2 * rows, 1), 300), "pad_top": rows}
    | {"kernel_w": range(max(2 * columns, 1), 300), "pad_left": columns}
    for rows, columns in [(0, 0), (1, 1), (0, 1), (2, 1), (3, 2)]
]


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def tally(request):
    counts = Counter()
    yield counts
    print(f"\n{request.node.name}: {dict(counts)}")


def nchw(case, array):
    return torch.from_numpy(np.ascontiguousarray(to_nhwc(case, array).transpose(0, 3, 1, 2)))


def agree(case, theirs, expected, label, tally):
    theirs, ours = theirs.numpy(), nchw(case, expected.value).numpy()
    finite = np.isfinite(theirs)
    scale = np.abs(theirs[finite]).max(initial=1.0)
    np.testing.assert_allclose(ours, theirs, 0, TOLERANCE * scale, err_msg=label, strict=True)
    tally["worst"] = max(tally["worst"], float(np.abs(ours[finite] - theirs[finite]).max(initial=0) / scale))
    tally.update(["cases"] + ["NaN"] * bool(np.isnan(theirs).any()))
    classes = ("window crosses padding", "window overhangs padding", "grouped", "dilated", "bias")
    tally.update(name for name in classes if case.classes().get(name))


def window(case):
    return (case.kernel_h, case.kernel_w), (case.stride_h, case.stride_w), (case.pad_top, case.pad_left)


def pooling_trials(count, limits, styles):
    for pads in HALF_PADDED:
        yield from trials("pool2d", count // len(HALF_PADDED), POOL | pads | limits, styles=styles)


def test_convolution(tally):
    limits = DILATED | {"layout": LAYOUTS, "groups": range(1, 9), "bias": BOTH, "activation": ACTIVATIONS}
    for case, (src, weights, bias), label in trials("conv2d", 2000, limits, styles=STYLES):
        y = F.conv2d(
            F.pad(nchw(case, src), (case.pad_left, case.pad_right, case.pad_top, case.pad_bottom)),
            nchw(case, weights),
            None if bias is None else torch.from_numpy(bias).double(),
            stride=(case.stride_h, case.stride_w),
            dilation=(case.dilation_h, case.dilation_w),
            groups=case.groups,
        )
        if case.activation == "leaky_relu":
            y = F.leaky_relu(y, case.activation_slope)
        elif case.activation == "relu":
            y = F.relu(y)
        elif case.activation:
            y = F.hardtanh(y, case.activation_min if case.activation == "clamp" else 0, case.activation_max)
        agree(case, y, conv2d(case, PLAIN, src, weights, bias), label, tally)
    assert min(tally["grouped"], tally["dilated"], tally["bias"]) > 500


def test_max_pooling_with_indices(tally):
    for case, (src,), label in pooling_trials(1250, DILATED | {"indices": True}, (*STYLES, "nan", "inf")):
        dilation = case.dilation_h, case.dilation_w
        y, indices = F.max_pool2d(nchw(case, src), *window(case), dilation, case.ceil_mode, True)
        values, places = pool2d(case, PLAIN, src)
        agree(case, y, values, label, tally)
        assert passes((indices if case.layout == "NCHW" else indices.permute(0, 2, 3, 1)).numpy(), places), (
            label
        )
    assert min(tally["window overhangs padding"], tally["NaN"]) > 100


def test_average_pooling(tally):
    limits = {"mode": "avg", "exclude_padding": BOTH, "divisor": ["padded", "window"]}
    for case, (src,), label in pooling_trials(1250, limits, (*STYLES, "nan", "inf")):
        whole = case.divisor == "window" and not case.exclude_padding
        override = case.kernel_h * case.kernel_w if whole else None
        y = F.avg_pool2d(nchw(case, src), *window(case), case.ceil_mode, not case.exclude_padding, override)
        agree(case, y, pool2d(case, PLAIN, src)[0], label, tally)
    assert min(tally["window overhangs padding"], tally["NaN"]) > 100


def test_l2_pooling(tally):
    limits = POOL | {"mode": "l2", "pad_top": 0, "pad_left": 0}
    for case, (src,), label in trials("pool2d", 500, limits, styles=(*STYLES, "nan")):
        y = F.lp_pool2d(nchw(case, src), 2, *window(case)[:2], case.ceil_mode)
        agree(case, y, pool2d(case, PLAIN, src)[0], label, tally)
    assert tally["window overhangs padding"] > 50
