"""Faults that were held out while the search was tuned. Do not tune it to them."""

import numpy as np
from fault import Fault

FAULTS = [
    Fault(
        "tile_refilled_without_barrier",
        "matmul_tiled",
        "k spans two tiles, and one work-item runs ahead of another",
        hard=False,
        edits=[
            (
                "cl/matmul_tiled.cl",
                "            }\n        barrier(CLK_LOCAL_MEM_FENCE);\n    }\n",
                "            }\n    }\n",
            )
        ],
        witness={"m": 16, "n": 16, "k": 64, "per_item": 1, "group": (16, 16), "tile_k": 16},
        reasoned="Nothing orders one work-item's stores of the second tile after another's loads of the first.",
    ),
    Fault(
        "slices_capped_but_not_grown",
        "matmul_split_k",
        "k is above 2,048, where the number of slices stops growing",
        hard=True,
        edits=[("matmuls.py", "slice_length = ceil_div(case.k, count)", "slice_length = SLICE_LENGTH")],
        witness={"m": 2, "n": 3, "k": 4096, "a_dtype": "f32", "b_dtype": "f16"},
    ),
    Fault(
        "slices_kept_in_output_type",
        "matmul_split_k",
        "dst is f16, k is above 64, and the slices cancel: the declared f32 sums pass through f16",
        hard=True,
        edits=[
            (
                "matmuls.py",
                'device.scratch((count, outputs), "f32")',
                'device.scratch((count, outputs), case.dtype_of("dst"))',
            ),
            ("cl/matmul_split_k.cl", "*b, __global float *partial,", "*b, __global DST_T *partial,"),
            (
                "cl/matmul_split_k.cl",
                "partial[slice * outputs + at] = sum;",
                "STORE(DST_T, partial, slice * outputs + at, sum);",
            ),
            ("cl/matmul_split_k.cl", "finish(__global float *partial,", "finish(__global DST_T *partial,"),
            (
                "cl/matmul_split_k.cl",
                "partial[i * outputs] += partial[(i + gap) * outputs];",
                "STORE(DST_T, partial, i * outputs,\n"
                "    LOAD(DST_T, partial, i * outputs) + LOAD(DST_T, partial, (i + gap) * outputs));",
            ),
            ("cl/matmul_split_k.cl", "alpha * partial[0]", "alpha * LOAD(DST_T, partial, 0)"),
        ],
        witness={"dtype": "f16", "m": 4, "n": 4, "k": 128, "a_dtype": "f16", "b_dtype": "f16"},
        values={"a": lambda x: 1 + x / 1000, "b": lambda x: x / 1000 + np.repeat([1, -1], 64)[:, None]},
    ),
    Fault(
        "shared_weights_tiled_not_repeated",
        "matmul_q4_0",
        "there are several b, and each serves several batches",
        hard=False,
        edits=[
            (
                "cl/matmul_q4_0.cl",
                "b += batch / share_b * n",
                "b += batch % (get_num_groups(2) / share_b) * n",
            )
        ],
        witness={
            "batch": 4,
            "share_b": 2,
            "n": 4,
            "k": 64,
            "transpose_b": True,
            "b_dtype": "q4_0",
            "group": 16,
        },
    ),
    Fault(
        "block_index_in_16_bits",
        "matmul_q4_0",
        "one matrix of weights has more than 65,536 blocks, as a real model's have",
        hard=True,
        edits=[
            (
                "cl/matmul_q4_0.cl",
                "int4 starts = min(col + (int4)(0, 1, 2, 3), n - 1) * blocks;",
                "ushort4 starts = convert_ushort4(min(col + (int4)(0, 1, 2, 3), n - 1) * blocks);",
            )
        ],
        witness={"n": 2048, "k": 2048, "transpose_b": True, "b_dtype": "q4_0", "group": 32},
    ),
    Fault(
        "denormal_block_scale",
        "matmul_blocks",
        "a block's scale is zero or denormal: the conversion from f16 only moves the exponent",
        hard=True,
        edits=[
            (
                "cl/matmul_blocks.cl",
                "return vload_half(0, (__global const half *)block);",
                "uint bits = block[0] | block[1] << 8;\n"
                "return as_float((bits & 0x8000) << 16 | (((bits & 0x7fff) << 13) + (112 << 23)));",
            )
        ],
        witness={"m": 2, "n": 4, "k": 64, "transpose_b": True, "a_dtype": "f32", "b_dtype": "q8_0"},
        values={"b": lambda d: d * 2e-6},
    ),
    Fault(
        "gelu_tanh_overflows",
        "matmul_blocked",
        "the activation is gelu_tanh and a sum is above about 10: tanh from one exponential gives inf/inf",
        hard=True,
        edits=[
            (
                "cl/common.h",
                "return 0.5f * x * (1.0f + tanh(0.7978845608028654f * x * (1.0f + 0.044715f * x * x)));",
                "{\n"
                "float e = exp(2.0f * 0.7978845608028654f * x * (1.0f + 0.044715f * x * x));\n"
                "return 0.5f * x * (1.0f + (e - 1.0f) / (e + 1.0f));\n}",
            )
        ],
        witness={"m": 8, "n": 8, "k": 256, "activation": "gelu_tanh"},
    ),
    Fault(
        "zero_beta_reads_dst",
        "matmul_split_k",
        "beta is 0, and dst starts with NaN or infinity",
        hard=False,
        edits=[("cl/matmul_split_k.cl", "if (beta != 0.0f) result += beta", "result += beta")],
        witness={"m": 2, "n": 2, "k": 4, "a_dtype": "f32", "b_dtype": "f16"},
    ),
    Fault(
        "running_maximum_starts_at_zero",
        "attention_flash_exp2",
        "every logit of a row is below about -100",
        hard=True,
        edits=[
            (
                "cl/attention_flash_exp2.cl",
                "float peak = -INFINITY, sum = 0.0f;",
                "float peak = 0.0f, sum = 0.0f;",
            )
        ],
        witness={"queries": 2, "keys": 5, "depth": 16, "group": 8},
        values={"q": lambda x: 6 + x / 10, "k": lambda x: -6 + x / 10},
    ),
    Fault(
        "mask_batch_stride_counts_heads",
        "attention_naive",
        "the heads share a mask that the batches do not, and there are several of both",
        hard=False,
        edits=[("attentions.py", "else mask_heads * plane", "else case.heads * plane")],
        witness={
            "batch": 2,
            "heads": 2,
            "queries": 2,
            "keys": 3,
            "depth": 4,
            "mask": True,
            "share_mask": "heads",
        },
    ),
    Fault(
        "epsilon_as_a_floor",
        "norm_scale_shift",
        "a row's variance is near epsilon",
        hard=False,
        edits=[
            (
                "cl/norm_scale_shift.cl",
                "rsqrt(squares.x / length + epsilon)",
                "rsqrt(fmax(squares.x / length, epsilon))",
            )
        ],
        witness={"rows": 2, "length": 64},
        values={"src": lambda x: x * 3e-3},
    ),
    Fault(
        "idle_lanes_merge_to_nan",
        "norm_welford",
        "a row is so short that two idle work-items meet in the reduction",
        hard=False,
        edits=[("cl/norm_welford.cl", "    if (b.count == 0.0f) return a;\n", "")],
        witness={"rows": 2, "length": 48, "group": 32},
    ),
    Fault(
        "reduction_assumes_power_of_two",
        "norm_rms",
        "the launcher picks 96, 160, 192 or 224 work-items: lengths 384 to 511, and 640 to 1,023",
        hard=True,
        edits=[
            ("cl/common.h", "live = (live + 1) / 2) {", "live /= 2) {"),
            ("cl/common.h", "int other = lane + (live + 1) / 2;", "int other = lane + live / 2;"),
            ("cl/common.h", "if (other < live)", "if (lane < live / 2)"),
        ],
        witness={"rows": 2, "length": 768, "mode": "rms", "gain_dtype": "f32"},
    ),
    Fault(
        "log_of_the_probability",
        "softmax_online",
        "log is on, and a logit is about 100 below its row's largest, so its probability underflows",
        hard=False,
        edits=[
            (
                "cl/softmax_online.cl",
                "logarithm ? shifted - log_sum :",
                "logarithm ? log(exp(shifted) / sum) :",
            )
        ],
        witness={"length": 40, "log": True, "masked_rows": "zeros", "group": 32},
        values={"src": lambda x: x * 50},
    ),
]
