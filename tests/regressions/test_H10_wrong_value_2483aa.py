"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# pool_nhwc: wrong-value
# avg pooling, NHWC f32, batch 1, 1x3 input with 1 channel, 1x2 window, stride 1x2, no
#   padding, 1x2 output, ceil mode, padding counted
# mode: fails for 'avg', 'l2'; passes for 'max'
# ceil_mode: fails for True; passes for False
# exclude_padding: fails for False; passes for True
# kernel_w: fails for 2-8; passes for 1
# stride_w: fails for 2-8; passes for 1
# pad_left: fails for 0; passes for 1
# pad_right: fails for 0; passes for 1
# width: fails for 3, 5, 7, 9, 11, 13, 15, 17, 19, 31, 33, ..., 67; passes for 2, 4, 6,
#   8, 10, 12, 14, 16, 18, 20, 32
# no difference: dtype (2 tried), dilation_h (1-4), dilation_w (1-4), kernel_h (1-4),
#   stride_h (1-4), batch (1-5, 8, 16-17), channels (1-5, 8, 16-17), height (1-5, 8,
#   16-17), values (16 tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::pool_nhwc',
    'kind': 'wrong-value',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 3,
        'channels': 1,
        'kernel_h': 1,
        'kernel_w': 2,
        'stride_h': 1,
        'stride_w': 2,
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
        'mode': 'avg',
        'ceil_mode': True,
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
    'seed': 963,
    'edge': 'end',
    'tensors': {
        'src': [[[[1.0], [4.0], [-4.0]]]],
    },
    'covers': {
        'kinds': ['wrong-value'],
        'regions': [
            {
                'at_least': {
                    'kernel_w': 2,
                    'stride_w': 2,
                    'width': 3,
                },
                'passes': {
                    'mode': ['max'],
                    'ceil_mode': [False],
                    'exclude_padding': [True],
                    'kernel_w': [1],
                    'stride_w': [1],
                    'pad_left': [1],
                    'pad_right': [1],
                    'width': [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 32],
                },
            },
            {
                'at_least': {
                    'kernel_h': 2,
                    'stride_h': 2,
                    'height': 3,
                },
                'passes': {
                    'mode': ['max'],
                    'ceil_mode': [False],
                    'exclude_padding': [True],
                },
            },
        ],
    },
}


def test_H10_wrong_value_2483aa():
    kd.check(REGRESSION, __file__)
