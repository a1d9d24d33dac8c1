"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# pool_layer: unwritten-output
# max pooling, NCHW f32, batch 1, 1x2 input with 2 channels, 1x1 window, stride 1x1, no
#   padding, 1x2 output
# layout: fails for 'NCHW'; passes for 'NHWC'
# channels: fails for 2-20, 31-34, 66; passes for 1
# width: fails for 2-20, 31-34, 66; passes for 1
# no difference: dtype (2 tried), mode (3 tried), ceil_mode (2 tried), indices (2
#   tried), dilation_h (1-4), dilation_w (1-4), kernel_h (1-4), kernel_w (1-4), stride_h
#   (1-4), stride_w (1-4), batch (1-5, 8, 16-17), height (1-5, 8, 16-17), values (14
#   tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::pool_layer',
    'kind': 'unwritten-output',
    'case': {
        'layout': 'NCHW',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 2,
        'channels': 2,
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
        'nan': 'skip',
        'index_base': 'plane',
        'ties': 'first',
    },
    'values': 'integers',
    'seed': 111,
    'edge': 'end',
    'tensors': {
        'src': [[[[1.0, -5.0]], [[-5.0, 5.0]]]],
    },
    'covers': {
        'kinds': ['unwritten-output'],
        'regions': [
            {
                'at_least': {
                    'channels': 2,
                    'width': 2,
                },
                'passes': {
                    'layout': ['NHWC'],
                    'channels': [1],
                    'width': [1],
                },
            },
            {
                'at_least': {
                    'channels': 2,
                    'height': 2,
                },
                'passes': {
                    'layout': ['NHWC'],
                    'channels': [1],
                },
            },
        ],
    },
}


def test_H12_unwritten_output_58ec54():
    kd.check(REGRESSION, __file__)
