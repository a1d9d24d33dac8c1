"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# conv_quantised: build-error
# NHWC qasymm8, batch 1, 1x1 input with 1 channel, 1x1 window, stride 1x1, no padding,
#   1x1 output, 1 kernel
# no difference: dtype (2 tried), bias (2 tried), activation (5 tried), per_channel (2
#   tried), groups (1-4), dilation_h (1-4), dilation_w (1-4), kernel_h (1-4), kernel_w
#   (1-4), stride_h (1-4), stride_w (1-4), pad_top (0-3), pad_left (0-3), pad_bottom
#   (0-3), pad_right (0-3), batch (1-5, 8, 16-17), out_channels (1-5, 8, 16-17),
#   channels (1-5, 8, 16-17), height (1-5, 8, 16-17), width (1-5, 8, 16-17)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::conv_quantised',
    'kind': 'build-error',
    'case': {
        'layout': 'NHWC',
        'dtype': 'qasymm8',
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
        'out_channels': 1,
        'groups': 1,
        'bias': False,
        'activation': None,
        'activation_min': -1.0,
        'activation_max': 6.0,
        'activation_slope': 0.125,
        'per_channel': False,
        'weight_scale': 1.0,
        'weight_zero_point': 0,
    },
    'values': 'integers',
    'seed': 201,
    'edge': 'end',
    'tensors': {
        'src': [[[[3]]]],
        'weights': [[[[3]]]],
    },
    'covers': {
        'kinds': ['build-error'],
        'regions': [
            {},
        ],
    },
}


def test_H4_build_error_d518a3():
    kd.check(REGRESSION, __file__)
