"""The block formats against the gguf package, which llama.cpp's converters use."""

import gguf
import numpy as np
import pytest
from gguf_blocks import KINDS, numbers_of
from oracle_trials import PLAIN

from kerneldiff.oracles import MatmulCase, TensorSpec, matmul
from kerneldiff.oracles.blocks import dequantised
from kerneldiff.oracles.dtypes import BLOCK, DTYPES
from kerneldiff.strategies.values import STYLES, make_values

pytestmark = pytest.mark.parametrize("dtype", KINDS)


def check(blocks, dtype):
    values, magnitudes = dequantised(blocks)
    np.testing.assert_array_equal(values, numbers_of(blocks, dtype), strict=True)
    assert np.isfinite(values).all()
    assert values.any()
    assert (magnitudes >= np.abs(values)).all()


def quantised(weights, dtype):
    return gguf.quantize(weights.astype(np.float32), KINDS[dtype]).view(DTYPES[dtype])


def test_a_block_has_ggufs_size(dtype):
    assert gguf.GGML_QUANT_SIZES[KINDS[dtype]] == (BLOCK, DTYPES[dtype].itemsize)


@pytest.mark.parametrize("style", STYLES)
def test_generated_blocks(dtype, style):
    for seed in range(4):
        check(make_values(TensorSpec((2, 8, 16), dtype), style, seed, 1, 1e6), dtype)


def test_every_finite_scale_with_random_steps(dtype):
    scales = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    scales = scales[np.isfinite(scales)]
    raw = np.random.default_rng(1).integers(0, 256, len(scales) * DTYPES[dtype].itemsize, np.uint8)
    blocks = raw.view(DTYPES[dtype])
    blocks["d"] = scales
    assert (len(blocks), len(np.unique(blocks["qs"]))) == (63488, 256)
    check(blocks, dtype)


@pytest.mark.parametrize("size", [1e-4, 0.02, 1.0, 1e3])
def test_blocks_from_ggufs_quantiser(dtype, size):
    weights = np.random.default_rng(1).normal(0, size, (64, 16 * BLOCK))
    blocks = quantised(weights, dtype)
    check(blocks, dtype)
    if size >= 0.02:
        # Q4_0 has one step fewer on one side of zero, so a weight there may be a whole step away.
        steps = np.abs(blocks["d"].astype(float)).repeat(BLOCK, -1)
        assert (np.abs(dequantised(blocks)[0] - weights) <= 1.01 * steps).all()


@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_opens_the_blocks_along_k(dtype, transposed):
    rng = np.random.default_rng(1)
    a, rows = rng.normal(size=(1, 3, 96)).astype("f4"), quantised(rng.normal(size=(1, 5, 96)), dtype)
    case = MatmulCase(m=3, n=5, k=96, b_dtype=dtype, transpose_b=transposed)
    b = rows if transposed else rows.swapaxes(1, 2)
    assert b.shape == case.inputs()["b"].shape
    theirs = a @ numbers_of(rows, dtype).swapaxes(1, 2)
    np.testing.assert_allclose(matmul(case, PLAIN, a, b, None).value, theirs, 0, 1e-13)
