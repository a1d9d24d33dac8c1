"""Faults that may be studied while the search is improved."""

import numpy as np
from fault import Fault

FAULTS = [
    Fault(
        "tile_tail_left_stale",
        "matmul_tiled",
        "k is no multiple of the tile, and local memory holds NaN or infinity: only a's tile is padded with zeros",
        hard=False,
        edits=[
            (
                "cl/matmul_tiled.cl",
                "b_tile[i] = col < n && step < k ? b[step * b_step + col * b_col] : 0.0f;",
                "if (col < n && step < k) b_tile[i] = b[step * b_step + col * b_col];",
            )
        ],
        witness={"m": 4, "n": 4, "k": 5, "per_item": 1, "group": (4, 4), "tile_k": 8},
    ),
    Fault(
        "tile_smaller_than_group",
        "matmul_tiled",
        "b's tile has fewer elements than the work-group has items: per_item * tile_k is below the group's height",
        hard=False,
        edits=[
            (
                "cl/matmul_tiled.cl",
                "for (int i = lane; i < tile_k * tile_n; i += lanes) {",
                "for (int load = 0, i = lane; load < tile_k * tile_n / lanes; load++, i += lanes) {",
            )
        ],
        witness={"m": 16, "n": 16, "k": 8, "per_item": 1, "group": (16, 16), "tile_k": 8},
    ),
    Fault(
        "batch_folded_despite_transpose",
        "matmul_kahan",
        "one b serves a batch of several, a is transposed, and k is above 1",
        hard=True,
        edits=[
            (
                "matmuls.py",
                "    kernel((case.n, case.m, case.batch), None, a, b, bias, dst, *gemm_arguments(case))\n",
                "    if case.share_b == case.batch:\n"
                "        rows = case.batch * case.m\n"
                "        kernel((case.n, rows, 1), None, a, b, bias, dst, rows, *gemm_arguments(case)[1:])\n"
                "        return\n"
                "    kernel((case.n, case.m, case.batch), None, a, b, bias, dst, *gemm_arguments(case))\n",
            )
        ],
        witness={"batch": 2, "share_b": 2, "m": 3, "n": 4, "k": 5, "transpose_a": True},
    ),
    Fault(
        "swizzle_without_last_band",
        "matmul_tiled",
        "more than 8 rows of tiles, no multiple of 8, and more than one column of them",
        hard=True,
        edits=[
            (
                "cl/matmul_tiled.cl",
                "int col0 = get_group_id(0) * tile_n, row0 = get_group_id(1) * tile_m, batch = get_group_id(2);",
                "int across = get_num_groups(0), band = min((int)get_num_groups(1), 8), batch = get_group_id(2);\n"
                "    int id = get_group_id(1) * across + get_group_id(0);\n"
                "    int col0 = id / band % across * tile_n, row0 = (id / (band * across) * band + id % band) * tile_m;",
            )
        ],
        witness={"m": 300, "n": 64, "k": 8, "per_item": 4, "group": (8, 8), "tile_k": 8},
    ),
    Fault(
        "unrolled_load_overhangs",
        "matmul_fast",
        "k is no multiple of 4, and its last vector falls in the second half of an unrolled step",
        hard=False,
        edits=[("cl/matmul_fast.cl", "i + step + 4 <= k", "i + step < k")],
        witness={"m": 2, "n": 2, "k": 130, "transpose_b": True, "b_dtype": "f32", "group": 32},
    ),
    Fault(
        "causal_offset_in_whole_tiles",
        "attention_flash",
        "causal, with a nearly full tile of queries, and keys - queries no multiple of the keys' tile",
        hard=True,
        edits=[
            (
                "cl/attention_flash.cl",
                "end = VISIBLE(last_query);",
                "end = keys;\n"
                "    int offset = (keys - queries) / tile_keys * tile_keys;\n"
                "    if (causal) end = min(keys, (int)(get_group_id(0) + 1) * lanes + offset);",
            ),
        ],
        witness={
            "queries": 16,
            "keys": 21,
            "depth": 8,
            "causal": True,
            "k_dtype": "f32",
            "v_dtype": "f32",
            "mask_dtype": "f32",
            "masked_rows": "zeros",
            "tile_queries": 16,
            "tile_keys": 16,
        },
    ),
    Fault(
        "hidden_slice_gives_nan",
        "attention_split_keys",
        "the mask or causality hides one whole slice of a row's keys, but not the whole row",
        hard=True,
        edits=[
            (
                "cl/attention_split_keys.cl",
                "partial[slot * depth + d] = sum > 0.0f ? out / sum : 0.0f;",
                "partial[slot * depth + d] = out / sum;",
            )
        ],
        witness={
            "keys": 100,
            "depth": 8,
            "mask": True,
            "k_dtype": "f32",
            "v_dtype": "f32",
            "masked_rows": "zeros",
            "slice_keys": 64,
        },
        values={"mask": lambda x: np.where(np.arange(100) < 70, -np.inf, 0 * x)},
    ),
    Fault(
        "heads_packed_as_causal_queries",
        "attention_flash",
        "one causal query with shared heads and no mask: the heads become queries, and causality stays on",
        hard=True,
        edits=[
            (
                "attentions.py",
                "    kernel(*sizes, q, k, v, mask, dst, *tiles, case.tile_keys, *shape(case), round_up=True)\n",
                "    arguments = shape(case)\n"
                "    if case.queries == 1 and mask is None and case.keys >= case.share_kv > 1:\n"
                "        heads = case.heads // case.share_kv\n"
                "        sizes = (case.share_kv, case.batch * heads), sizes[1]\n"
                "        arguments = heads, case.share_kv, case.keys, case.depth, 1, *arguments[5:]\n"
                "    kernel(*sizes, q, k, v, mask, dst, *tiles, case.tile_keys, *arguments, round_up=True)\n",
            )
        ],
        witness={
            "heads": 8,
            "share_kv": 4,
            "keys": 20,
            "depth": 64,
            "causal": True,
            "k_dtype": "f16",
            "v_dtype": "f16",
            "mask_dtype": "f16",
            "masked_rows": "zeros",
            "tile_queries": 8,
            "tile_keys": 16,
        },
    ),
    Fault(
        "long_row_cut_to_its_cache",
        "norm_two_pass",
        "a row is longer than the 4,096 cached elements: the variance leaves out the rest",
        hard=True,
        edits=[
            (
                "cl/norm_two_pass.cl",
                "for (int i = lane; i < length; i += lanes) {\n        float deviation = ELEMENT(i) - mean;",
                "for (int i = lane; i < cached; i += lanes) {\n        float deviation = cache[i] - mean;",
            )
        ],
        witness={"rows": 2, "length": 5120, "group": 256},
    ),
    Fault(
        "more_chunks_than_lanes",
        "softmax_chunks",
        "a row has more chunks than the work-group has items: 8,193 elements at the least",
        hard=True,
        edits=[
            (
                "cl/softmax_chunks.cl",
                "for (int c = lane; c < chunks; c += lanes) sum += summaries[2 * c + 1] * exp(summaries[2 * c] - peak);",
                "if (lane < chunks) sum = summaries[2 * lane + 1] * exp(summaries[2 * lane] - peak);",
            )
        ],
        witness={"length": 32000, "chunk": 256, "group": 64},
    ),
    Fault(
        "maximum_skips_a_lane",
        "softmax_fast",
        "a logit in the fourth place of a vector is more than 88 above those in the other places",
        hard=True,
        edits=[("cl/softmax_fast.cl", "fmax(peaks.s2, peaks.s3)", "fmax(peaks.s2, peaks.s2)")],
        witness={"length": 16},
        values={"src": lambda x: x + 120 * (np.arange(16) == 7)[:, None]},
    ),
    Fault(
        "phases_omit_output_padding",
        "conv_transpose2d_sub_pixel",
        "output padding, less the bottom pad, reaches past the last cell that any input touches",
        hard=False,
        edits=[
            (
                "deconvolutions.py",
                "cells_h = ceil_div(case.out_h + case.pad_top, case.stride_h)",
                "cells_h = case.height + filters.shape[3] - 1",
            )
        ],
        witness={
            "height": 3,
            "width": 3,
            "channels": 2,
            "out_channels": 2,
            "kernel_h": 2,
            "kernel_w": 2,
            "stride_h": 2,
            "stride_w": 2,
            "output_pad_h": 1,
        },
    ),
    Fault(
        "row_from_a_float_reciprocal",
        "conv_transpose2d_gather",
        "the output has several rows, and a width whose f32 reciprocal is too small: 41, 47, 55, 61, 82 and so on",
        hard=True,
        edits=[
            (
                "cl/deconv_gather.cl",
                "x = get_global_id(1) % out_w, y = get_global_id(1) / out_w,",
                "y = get_global_id(1) * (1.0f / out_w), x = get_global_id(1) - y * out_w,",
            )
        ],
        witness={
            "height": 3,
            "width": 20,
            "channels": 2,
            "out_channels": 2,
            "kernel_h": 3,
            "kernel_w": 3,
            "stride_h": 2,
            "stride_w": 2,
        },
    ),
    Fault(
        "input_sum_in_16_bits",
        "conv_transpose2d_quantised",
        "the weights have a zero point, and the inputs of one output add up to more than 16 bits hold",
        hard=True,
        edits=[
            (
                "cl/deconv_quantised.cl",
                "uint products = 0, src_sum = 0, weight_sum = 0, terms = 0;",
                "uint products = 0, weight_sum = 0, terms = 0;\n    short src_sum = 0;",
            )
        ],
        witness={
            "dtype": "qasymm8",
            "height": 4,
            "width": 4,
            "channels": 128,
            "out_channels": 2,
            "kernel_h": 4,
            "kernel_w": 4,
            "stride_h": 2,
            "stride_w": 2,
            "src_zero_point": 128,
            "weight_zero_point": 128,
            "dst_zero_point": 128,
            "dst_scale": 512.0,
        },
        values={"src": lambda x: 128 + 20 * x, "weights": lambda x: 128 + 20 * x},
    ),
]
