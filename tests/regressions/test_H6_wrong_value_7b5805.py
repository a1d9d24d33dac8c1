"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# conv_nhwc: wrong-value
# NHWC f32, batch 1, 1x2 input with 5 channels, 1x2 window, stride 1x1, no padding, 1x1
#   output, 1 kernel
# groups: fails for 1; passes for 2-4
# kernel_w: fails for 2-8; passes for 1
# channels: fails for 5-7, 9-15, 17-19, 21, 31, 33, 37, 69; passes for 1-4, 8, 16, 20,
#   32
# no difference: bias (2 tried), activation (5 tried), dilation_h (1-4), dilation_w
#   (1-4), kernel_h (1-4), stride_h (1-4), stride_w (1-4), pad_top (0-3), pad_left
#   (0-3), pad_bottom (0-3), pad_right (0-3), batch (1-5, 8, 16-17), out_channels (1-5,
#   8, 16-17), height (1-5, 8, 16-17), width (2-20, 31-34, 66), values (14 tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::conv_nhwc',
    'kind': 'wrong-value',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 2,
        'channels': 5,
        'kernel_h': 1,
        'kernel_w': 2,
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
    'seed': 629,
    'tensors': {
        'src': [[[[-1.0, 3.0, 5.0, -1.0, -2.0], [-1.0, -4.0, 4.0, 1.0, 1.0]]]],
        'weights': [[[[5.0, -2.0, -4.0, 3.0, 4.0], [-1.0, -4.0, 2.0, -4.0, 5.0]]]],
    },
    'covers': {
        'kinds': ['wrong-value'],
        'regions': [
            {
                'at_least': {
                    'kernel_w': 2,
                    'channels': 5,
                    'width': 2,
                },
                'passes': {
                    'groups': [2, 3, 4],
                    'kernel_w': [1],
                    'channels': [4, 20, 1, 2, 3, 8, 16, 32],
                },
            },
            {
                'at_least': {
                    'kernel_h': 2,
                    'channels': 5,
                    'height': 2,
                },
                'passes': {
                    'groups': [2, 3, 4],
                    'channels': [4, 20, 1, 2, 3, 8, 16, 32],
                },
            },
        ],
    },
}


def test_H6_wrong_value_7b5805():
    kd.check(REGRESSION, __file__)
