"""matmul, softmax, norm, attention and conv_transpose2d against PyTorch in float64, on 5,000 generated cases each.

Run with -s for the figures.
"""

from collections import Counter

import numpy as np
import pytest
from gguf_blocks import KINDS, numbers_of
from oracle_trials import ACTIVATIONS, BOTH, DILATED, LAYOUTS, PLAIN, QUANTISED, to_nhwc, trials

from kerneldiff.oracles import attention, conv_transpose2d, matmul, norm, softmax
from kerneldiff.oracles.dtypes import INTEGER_RANGES
from kerneldiff.strategies.rows import ROW_STYLES
from kerneldiff.strategies.values import STYLES

torch = pytest.importorskip("torch", reason="PyTorch is optional: pip install '.[torch]'")
F = torch.nn.functional

CASES = 5000
# Two float64 results differ by this share of the largest output, or of 1, at most.
TOLERANCE = 1e-10
# That says little of small outputs. So they also differ by this share of the element's f32 bound at most.
SHARE_OF_BOUND = 1e-6
FLOATS = ["f32", "f16", "bf16"]
MASKS = {"mask": [False, True, "finite"], "masked_rows": [None, "zeros", "nan", "any"]}


def own_types(*tensors, more=()):
    return {f"{tensor}_dtype": [None, *FLOATS, *more] for tensor in tensors}


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


class Tally:
    """Compares results, and counts what was compared."""

    def __init__(self):
        self.counts, self.values = Counter(), Counter()
        self.difference = self.share = 0.0

    def agree(self, case, theirs, expected, label, before=None):
        """An activation may clamp a large sum and keep its error, so `before` gives the outputs without it."""
        theirs, ours = theirs.numpy(), expected.value
        assert ours.shape == theirs.shape, label
        bound = np.broadcast_to(expected.bound, ours.shape)
        specified = np.isfinite(bound)
        finite = specified & np.isfinite(ours)
        np.testing.assert_array_equal(ours[specified & ~finite], theirs[specified & ~finite], label)
        differences = np.abs(ours[finite] - theirs[finite])
        largest = np.abs(ours[finite] if before is None else before.numpy()).max(initial=1)
        difference = differences.max(initial=0) / largest
        share = (differences / (bound[finite] + 1e-300)).max(initial=0)
        assert difference <= TOLERANCE, label
        assert share <= SHARE_OF_BOUND, label
        self.difference, self.share = max(self.difference, difference), max(self.share, share)
        self.counts.update(cases=1, elements=ours.size, unspecified=int((~specified).sum()))
        self.counts.update(blank=int(not specified.any()), not_finite=int((specified & ~finite).sum()))
        if specified.any():
            self.values.update(case.fields().items())

    def check(self, limits):
        """Nearly everything had a value to compare, and each value of each feature was among it."""
        counts = self.counts
        print(f"\n{dict(counts)}, difference {self.difference:.2g}, share of the bound {self.share:.2g}")
        assert counts["cases"] == CASES
        assert counts["blank"] < CASES / 50
        assert counts["unspecified"] < counts["elements"] / 20
        assert not [
            (n, value) for n, values in limits.items() for value in values if self.values[n, value] < 20
        ]


def double(array):
    return None if array is None else torch.from_numpy(np.ascontiguousarray(array, np.float64))


def activated(case, y):
    match case.activation:
        case "relu":
            return F.relu(y)
        case "bounded_relu" | "clamp":
            return y.clamp(case.activation_min if case.activation == "clamp" else 0, case.activation_max)
        case "leaky_relu":
            return F.leaky_relu(y, case.activation_slope)
        case "gelu" | "gelu_tanh":
            return F.gelu(y, approximate="none" if case.activation == "gelu" else "tanh")
        case "silu":
            return F.silu(y)
    return y


def along_k(array, dtype, k_is_last):
    array = array if k_is_last else array.swapaxes(1, 2)
    return double(numbers_of(array, dtype) if dtype in KINDS else array)


def test_matmul():
    limits = dict.fromkeys(["transpose_a", "transpose_b", "bias"], BOTH)
    limits |= {"alpha": [1.0, -0.5, 0.3, 0.0], "beta": [0.0, 1.0, -0.7], "share_b": range(1, 5)}
    limits |= {"activation": [*ACTIVATIONS, "gelu", "gelu_tanh", "silu"], "dtype": FLOATS}
    limits |= own_types("a", "b", more=KINDS) | own_types("bias", "dst")
    tally = Tally()
    for case, (a, b, bias, dst), label in trials("matmul", CASES, limits):
        rows = along_k(a, case.a_dtype, not case.transpose_a)
        columns = along_k(b, case.b_dtype, case.transpose_b).mT.repeat_interleave(case.share_b, 0)
        if dst is None:
            y = case.alpha * torch.matmul(rows, columns)
        else:
            y = torch.baddbmm(double(dst), rows, columns, alpha=case.alpha, beta=case.beta)
        y = y if bias is None else y + double(bias)
        tally.agree(case, activated(case, y), matmul(case, PLAIN, a, b, bias, dst), label, y)
    tally.check(limits)


def test_softmax():
    limits = MASKS | {"log": BOTH, "share_mask": BOTH, "scale": [1.0, 0.125, 0.3, -2.0], "dtype": FLOATS}
    limits |= own_types("src", "mask", "dst")
    tally = Tally()
    for case, (src, mask), label in trials("softmax", CASES, limits, styles=STYLES + ROW_STYLES):
        logits = case.scale * double(src) + (0 if mask is None else double(mask))
        y = (torch.log_softmax if case.log else torch.softmax)(logits, 1)
        if case.masked_rows == "zeros":
            # PyTorch's convention is "nan".
            y = y.masked_fill(logits.isneginf().all(1, keepdim=True), -np.inf if case.log else 0)
        tally.agree(case, y, softmax(case, PLAIN, src, mask), label)
    tally.check(limits)
    assert tally.counts["not_finite"]


def test_norm():
    limits = {"mode": ["layer", "rms"], "gain": BOTH, "bias": BOTH, "epsilon": [1e-5, 1e-6, 1e-12, 0.1, 0.0]}
    limits |= {"dtype": FLOATS} | own_types("src", "gain", "bias", "dst")
    tally = Tally()
    for case, (src, gain, bias), label in trials("norm", CASES, limits, styles=STYLES + ROW_STYLES):
        if case.mode == "layer":
            y = F.layer_norm(double(src), [case.length], double(gain), double(bias), case.epsilon)
        else:
            y = F.rms_norm(double(src), [case.length], double(gain), case.epsilon)
            y = y if bias is None else y + double(bias)
        tally.agree(case, y, norm(case, PLAIN, src, gain, bias), label)
    tally.check(limits)


def test_attention():
    from torch.nn.attention.bias import causal_lower_right

    limits = MASKS | {"causal": BOTH, "share_kv": range(1, 5), "share_mask": [None, "heads", "batch", "both"]}
    limits |= {"dtype": FLOATS} | own_types("q", "k", "v", "mask", "dst")
    tally = Tally()
    for case, (q, k, v, mask), label in trials("attention", CASES, limits, styles=STYLES + ROW_STYLES):
        added = double(mask)
        if case.causal and mask is None:
            added = causal_lower_right(case.queries, case.keys)
        elif case.causal:
            seen = torch.ones(case.queries, case.keys, dtype=torch.bool).tril(case.keys - case.queries)
            added = added.masked_fill(~seen, -np.inf)
        y = F.scaled_dot_product_attention(double(q), double(k), double(v), added, enable_gqa=True)
        if case.masked_rows == "nan":
            # PyTorch's convention is "zeros".
            y = y.masked_fill(added.isneginf().all(-1, keepdim=True), np.nan)
        tally.agree(case, y, attention(case, PLAIN, q, k, v, mask), label)
    tally.check(limits)
    assert tally.counts["not_finite"]


def transposed_convolution(case, x, filters, bias):
    """PyTorch holds its weights as [in, out / groups, h, w], and crops both sides of an axis alike."""
    weights = filters.unflatten(0, (case.groups, -1)).transpose(1, 2).flatten(0, 1)
    rows, columns = min(case.pad_top, case.pad_bottom), min(case.pad_left, case.pad_right)
    y = F.conv_transpose2d(
        x,
        weights,
        bias,
        stride=(case.stride_h, case.stride_w),
        padding=(rows, columns),
        output_padding=(case.output_pad_h, case.output_pad_w),
        groups=case.groups,
        dilation=(case.dilation_h, case.dilation_w),
    )
    return F.pad(
        y, (columns - case.pad_left, columns - case.pad_right, rows - case.pad_top, rows - case.pad_bottom)
    )


def test_transposed_convolution():
    limits = DILATED | {"layout": LAYOUTS, "groups": range(1, 5), "bias": BOTH, "activation": ACTIVATIONS}
    limits |= {"dtype": ["f32", "f16", *QUANTISED], "per_channel": BOTH} | own_types(
        "src", "weights", "bias", "dst"
    )
    tally = Tally()
    for case, (src, weights, bias), label in trials("conv_transpose2d", CASES, limits):
        x, filters = (double(to_nhwc(case, each)).permute(0, 3, 1, 2) for each in (src, weights))
        if case.quantised:
            x, filters = x - case.src_zero_point, filters - case.weight_zero_point
        y = transposed_convolution(case, x, filters, double(bias))
        if case.quantised:
            y = activated(case, y * case.src_scale * double(case.weight_scales)[:, None, None])
            y = (y / case.dst_scale + case.dst_zero_point).clamp(*INTEGER_RANGES[case.dtype])
        else:
            y = activated(case, y)
        y = y if case.layout == "NCHW" else y.permute(0, 2, 3, 1)
        tally.agree(case, y, conv_transpose2d(case, PLAIN, src, weights, bias), label)
    tally.check(limits | {"output_pad_h": range(3), "pad_left": range(3), "stride_w": range(1, 4)})
