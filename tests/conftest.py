import os

import pytest
from projects import Project

from kerneldiff.workers import devices
from kerneldiff.workers.executor import close_workers


@pytest.fixture(scope="session")
def device():
    return devices.choose()


@pytest.fixture(scope="session")
def compiling_device(device):
    if device.kind == "simulator":
        assert not os.environ.get("CI"), "CI must have a device that compiles"
        pytest.skip("needs a compiling device, and only Oclgrind works here")
    return device


@pytest.fixture(scope="session")
def guarded_device(compiling_device):
    if not compiling_device.guard_pages:
        pytest.skip("needs a CPU device, which has guard pages")
    return compiling_device


@pytest.fixture(scope="session")
def oclgrind():
    if devices.checker() is None:
        assert not os.environ.get("CI"), "CI must have Oclgrind"
        pytest.skip("needs Oclgrind")
    return devices.checker()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my prójéct")


@pytest.fixture(scope="session", autouse=True)
def _no_worker_outlives_the_tests():
    yield
    close_workers()
