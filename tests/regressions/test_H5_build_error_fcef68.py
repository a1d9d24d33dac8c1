"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# conv_nhwc: build-error
# NHWC f32, batch 1, 1x1 input with 5 channels, 1x1 window, stride 1x1, no padding, 1x1
#   output, 1 kernel
# groups: fails for 1; passes for 2-4
# channels: fails for 5-7, 9-15; passes for 1-4, 8, 16-21, 31-33, 37, 69
# no difference: bias (2 tried), activation (5 tried), dilation_h (1-4), dilation_w
#   (1-4), kernel_h (1-4), kernel_w (1-4), stride_h (1-4), stride_w (1-4), pad_top
#   (0-3), pad_left (0-3), pad_bottom (0-3), pad_right (0-3), batch (1-5, 8, 16-17),
#   out_channels (1-5, 8, 16-17), height (1-5, 8, 16-17), width (1-5, 8, 16-17)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::conv_nhwc',
    'kind': 'build-error',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 1,
        'channels': 5,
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
    'seed': 530,
    'edge': 'end',
    'tensors': {
        'src': [[[[-3.0, -2.0, -4.0, 4.0, 4.0]]]],
        'weights': [[[[1.0, 3.0, -4.0, 1.0, 2.0]]]],
    },
    'covers': {
        'kinds': ['build-error'],
        'regions': [
            {
                'at_least': {
                    'channels': 5,
                },
                'at_most': {
                    'channels': 15,
                },
                'passes': {
                    'groups': [2, 3, 4],
                    'channels': [
                        4, 1, 2, 3, 8, 16, 17, 18, 19, 20, 31, 32, 33, 21, 37, 69,
                    ],
                },
            },
        ],
    },
}


def test_H5_build_error_fcef68():
    kd.check(REGRESSION, __file__)
