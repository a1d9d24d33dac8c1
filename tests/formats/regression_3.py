"""A regression test that kerneldiff wrote. It fails while the fault stands."""

import kerneldiff as kd

# copy: wrong-value
# max pooling, NHWC f32, batch 1, 1x1 input with 3 channels, 1x1 window, stride 1x1, no padding, 1x1 output
# channels: fails for 3-6; passes for 1-2
# values: fails for 'integers', 'positive', 'negative', 'uniform', 'ties', 'constant', 'sparse', 'one-hot',
#   'large-integers', 'tiny', 'wide'; passes for 'huge', 'huge-negative', 'saturating'
REGRESSION = {
    'format': 3, 'target': '../../test_copy.py::copy', 'kind': 'wrong-value',
    'case': {'channels': 3},
    'defaults': 'pool2d',
    'values': 'integers', 'seed': 795, 'edge': 'end',
    'tensors': {'src': [[[[0.0, 0.0, 0.0]]]]},
    'covers': {'kinds': ['wrong-value'],
        'regions': [{'at_least': {'channels': 3}, 'passes': {'channels': [2, 1]}}],
        'signature': {'marks': {'wrong-value': []}, 'forms': ['off by: 1'], 'error': 1.1,
        'reach': {'dst batch': [3, 3, 3], 'dst channel': [6, 6, 6], 'dst column': [4, 4, 4],
        'dst row': [4, 4, 4]}, 'platform': 'Portable Computing Language', 'surveyed': True}},
}


def test_copy_wrong_value_8015de():
    kd.check(REGRESSION, __file__)
