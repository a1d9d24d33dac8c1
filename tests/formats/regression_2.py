"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# copy: wrong-value
# max pooling, NHWC f32, batch 1, 1x1 input with 3 channels, 1x1 window, stride 1x1, no
#   padding, 1x1 output
# channels: fails for 3-6; passes for 1-2
# values: fails for 'integers', 'positive', 'negative', 'uniform', 'ties', 'constant',
#   'sparse', 'one-hot', 'large-integers', 'tiny', 'wide'; passes for 'huge', 'huge-
#   negative', 'saturating'
# no difference: batch (1-3), height (1-4), width (1-4)
REGRESSION = {
    'format': 2,
    'target': '../../test_copy.py::copy',
    'kind': 'wrong-value',
    'case': {
        'layout': 'NHWC',
        'dtype': 'f32',
        'batch': 1,
        'height': 1,
        'width': 1,
        'channels': 3,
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
    'seed': 795,
    'edge': 'end',
    'tensors': {
        'src': [[[[5.0, 3.0, 5.0]]]],
    },
    'covers': {
        'kinds': ['wrong-value'],
        'regions': [
            {
                'at_least': {
                    'channels': 3,
                },
                'passes': {
                    'channels': [2, 1],
                },
            },
        ],
        'signature': {
            'marks': {
                'wrong-value': [],
            },
            'forms': ['off by: 1'],
            'error': 1.1,
            'reach': {
                'dst batch': [3, 3, 3],
                'dst channel': [6, 6, 6],
                'dst column': [4, 4, 4],
                'dst row': [4, 4, 4],
            },
            'platform': 'Portable Computing Language',
            'surveyed': True,
        },
    },
}


def test_copy_wrong_value_8015de():
    kd.check(REGRESSION, __file__)
