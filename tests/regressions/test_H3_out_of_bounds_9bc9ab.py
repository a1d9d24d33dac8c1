"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# conv_9x9: out-of-bounds
# NHWC f32, batch 1, 9x9 input with 5 channels, 9x9 window, stride 1x1, no padding, 1x1
#   output, 1 kernel
# channels: fails for 5-7, 9-11, 13-15, 17-19, 21, 31, 33, 37, 69; passes for 1-4, 8,
#   12, 16, 20, 32
# no difference: bias (2 tried), activation (5 tried), stride_h (1-4), stride_w (1-4),
#   pad_top (0-3), pad_left (0-3), pad_bottom (0-3), pad_right (0-3), batch (1-5, 8,
#   16-17), out_channels (1-5, 8, 16-17), height (9-20, 25, 31-33, 41, 73), width (9-20,
#   25, 31-33, 41, 73), values (14 tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::conv_9x9',
    'kind': 'out-of-bounds',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 9,
        'width': 9,
        'channels': 5,
        'kernel_h': 9,
        'kernel_w': 9,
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
    'seed': 989,
    'edge': 'end',
    'align': 1,
    'covers': {
        'kinds': ['out-of-bounds', 'wrong-value'],
        'regions': [
            {
                'at_least': {
                    'channels': 5,
                    'height': 9,
                    'width': 9,
                },
                'passes': {
                    'channels': [4, 8, 12, 16, 20, 1, 2, 3, 32],
                },
            },
        ],
    },
}


def test_H3_out_of_bounds_9bc9ab():
    kd.check(REGRESSION, __file__)
