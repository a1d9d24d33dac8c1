import pytest

from kerneldiff.networks.onnx_layers import read


@pytest.fixture
def network(tmp_path):
    def network(made, **lengths):
        path = tmp_path / "my módel.onnx"
        path.write_bytes(made if isinstance(made, bytes) else made.SerializeToString())
        return read(path, lengths)

    return network


@pytest.fixture
def layer(network):
    def layer(made, **lengths):
        found = network(made, **lengths)
        assert not found.unread
        ((only, _),) = found.layers
        return only

    return layer
