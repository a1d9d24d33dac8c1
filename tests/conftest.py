import gc
import os
import shutil

# Read as NumPy loads. Its idle threads would spin on the cores that other tests need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from projects import Project

from kerneldiff.findings import diagnosis
from kerneldiff.workers import devices
from kerneldiff.workers.executor import close_workers


def pytest_collection_finish():
    # Each pytest run inside a test collects garbage several times, and would walk every module each time.
    gc.freeze()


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


@pytest.fixture(scope="session")
def quickest(device):
    """A CPU runtime's first build takes a second, and Oclgrind's a fiftieth. A GPU or a named device is kept."""
    replaceable = device.kind == "cpu" and not os.environ.get("KERNELDIFF_DEVICE")
    return (replaceable and devices.checker()) or device


@pytest.fixture
def quick_device(quickest, monkeypatch):
    """Makes it the default, for a test that any device can run."""
    monkeypatch.setenv("KERNELDIFF_DEVICE", quickest.label)
    return quickest


@pytest.fixture
def unexplained(monkeypatch):
    """For a test that stops at a shrunk finding. Exploring the cases around it would take most of the time."""
    monkeypatch.setattr(diagnosis, "EXPLAIN_SECONDS", 0)
    monkeypatch.setattr(diagnosis, "survey", lambda predicate, trial, signature: signature)
    monkeypatch.setattr(diagnosis, "conventions", lambda executor, trial, rough=None: [])


@pytest.fixture
def cache(tmp_path_factory, compiling_device):
    """A target's `env` for an empty cache. It is the same for every test, since each new one costs a fork server."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    shutil.rmtree(folder, ignore_errors=True)
    return {"KERNELDIFF_CACHE": str(folder)}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my prójéct")


@pytest.fixture(scope="session", autouse=True)
def _no_worker_outlives_the_tests():
    yield
    close_workers()
