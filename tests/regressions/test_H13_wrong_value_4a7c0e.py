"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# pool_nhwc: wrong-value
# avg pooling, NHWC f32, batch 1, 2x1 input with 1 channel, 2x2 window, stride 1x1,
#   padding right 1, 1x1 output, padding counted
# mode: fails for 'avg', 'l2'; passes for 'max'
# dilation_h: fails for 1; passes for 2-4
# dilation_w: fails for 1; passes for 2-4
# kernel_h: fails for 2; passes for 1, 3-8
# kernel_w: fails for 2; passes for 1, 3-8
# pad_right: fails for 1; passes for 0
# values: fails for 'integers', 'positive', 'negative', 'uniform', 'ties', 'constant',
#   'sparse', 'one-hot', 'large-integers', 'tiny', 'huge', 'huge-negative', 'wide',
#   'saturating'; passes for 'nan', 'inf'
# no difference: dtype (2 tried), ceil_mode (2 tried), exclude_padding (2 tried),
#   stride_h (1-4), stride_w (1-4), pad_top (0-1), pad_left (0-1), pad_bottom (0-1),
#   batch (1-5, 8, 16-17), channels (1-5, 8, 16-17), height (2-20, 31-34, 66), width
#   (1-5, 8, 16-17)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::pool_nhwc',
    'kind': 'wrong-value',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 2,
        'width': 1,
        'channels': 1,
        'kernel_h': 2,
        'kernel_w': 2,
        'stride_h': 1,
        'stride_w': 1,
        'pad_top': 0,
        'pad_bottom': 0,
        'pad_left': 0,
        'pad_right': 1,
        'dilation_h': 1,
        'dilation_w': 1,
        'src_scale': 1.0,
        'src_zero_point': 0,
        'dst_scale': 1.0,
        'dst_zero_point': 0,
        'mode': 'avg',
        'ceil_mode': False,
        'exclude_padding': False,
        'indices': False,
        'last_window': 'drop',
        'divisor': 'padded',
        'l2_norm': 'mean',
        'nan': 'skip',
        'index_base': 'plane',
        'ties': 'first',
    },
    'values': 'integers',
    'seed': 736,
    'edge': 'end',
    'tensors': {
        'src': [[[[-1.0]], [[-5.0]]]],
    },
    'covers': {
        'kinds': ['wrong-value'],
        'regions': [
            {
                'at_least': {
                    'kernel_h': 2,
                    'kernel_w': 2,
                    'pad_right': 1,
                    'height': 2,
                },
                'passes': {
                    'mode': ['max'],
                    'dilation_h': [2, 3, 4],
                    'dilation_w': [2, 3, 4],
                    'kernel_h': [3, 4, 5, 6, 1, 7, 8],
                    'kernel_w': [3, 4, 5, 6, 1, 7, 8],
                    'pad_right': [0],
                },
            },
            {
                'at_least': {
                    'kernel_h': 2,
                    'kernel_w': 2,
                    'pad_bottom': 1,
                    'width': 2,
                },
                'passes': {
                    'mode': ['max'],
                },
            },
            {
                'at_least': {
                    'kernel_h': 2,
                    'kernel_w': 2,
                    'pad_left': 1,
                    'height': 2,
                },
                'passes': {
                    'mode': ['max'],
                },
            },
            {
                'at_least': {
                    'kernel_h': 2,
                    'kernel_w': 2,
                    'pad_top': 1,
                    'width': 2,
                },
                'passes': {
                    'mode': ['max'],
                },
            },
        ],
    },
}


def test_H13_wrong_value_4a7c0e():
    kd.check(REGRESSION, __file__)
