"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# winograd_filter: out-of-bounds
# layout='NHWC', dtype='f32', tile=2, kernel=3, points='', infinity_sign=1, channels=1,
#   out_channels=1
# layout: fails for 'NHWC'; passes for 'NCHW'
# no difference: dtype (2 tried), tile (2, 4), out_channels (1-5, 8, 16-17), channels
#   (1-5, 8, 16-17), values (14 tried)
REGRESSION = {
    'format': 1,
    'target': 'kerneldiff.kernels.targets::winograd_filter',
    'kind': 'out-of-bounds',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'tile': 2,
        'kernel': 3,
        'points': '',
        'infinity_sign': 1,
        'channels': 1,
        'out_channels': 1,
    },
    'values': 'integers',
    'seed': 956,
    'edge': 'end',
    'tensors': {
        'weights': [
            [[[1.0], [3.0], [1.0]], [[1.0], [1.0], [-3.0]], [[2.0], [-1.0], [-2.0]]],
        ],
    },
    'covers': {
        'kinds': ['out-of-bounds', 'data-race', 'wrong-value'],
        'regions': [
            {
                'passes': {
                    'layout': ['NCHW'],
                },
            },
        ],
    },
}


def test_H9_out_of_bounds_fd6335():
    kd.check(REGRESSION, __file__)
