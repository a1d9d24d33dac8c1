"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# pool_nchw: out-of-bounds
# max pooling, NCHW f32, batch 1, 1x1 input with 1 channel, 1x1 window, stride 1x1, no
#   padding, 1x1 output
# width: fails for 1-3, 5, 17; passes for 4, 8, 16
# no difference: dtype (2 tried), mode (3 tried), ceil_mode (2 tried), dilation_h (1-4),
#   dilation_w (1-4), kernel_h (1-4), kernel_w (1-4), stride_h (1-4), stride_w (1-4),
#   batch (1-5, 8, 16-17), channels (1-5, 8, 16-17), height (1-5, 8, 16-17), values (14
#   tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::pool_nchw',
    'kind': 'out-of-bounds',
    'case': {
        'layout': 'NCHW',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 1,
        'channels': 1,
        'kernel_h': 1,
        'kernel_w': 1,
        'stride_h': 1,
        'stride_w': 1,
        'pad_top': 0,
        'pad_bottom': 0,
        'pad_left': 0,
        'pad_right': 0,
        'dilation_h': 1,
        'dilation_w': 1,
        'src_scale': 1.0,
        'src_zero_point': 0,
        'dst_scale': 1.0,
        'dst_zero_point': 0,
        'mode': 'max',
        'ceil_mode': False,
        'exclude_padding': False,
        'indices': False,
        'last_window': 'drop',
        'divisor': 'padded',
        'l2_norm': 'mean',
        'nan': 'propagate',
        'index_base': 'plane',
        'ties': 'any',
    },
    'values': 'integers',
    'seed': 325,
    'edge': 'end',
    'align': 1,
    'tensors': {
        'src': [[[[-1.0]]]],
    },
    'covers': {
        'kinds': ['out-of-bounds'],
        'regions': [
            {
                'passes': {
                    'width': [4, 8, 16],
                },
            },
        ],
    },
}


def test_H11_out_of_bounds_b79dcc():
    kd.check(REGRESSION, __file__)
