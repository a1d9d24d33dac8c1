"""Real Dask schedulers and workers on loopback."""

import json
import socket
import sys
from contextlib import ExitStack

import pytest
from projects import CORRECT, KERNELDIFF, TINY, WRONG, Project, descendants, ended, living, wait_for
from simulation import Kernel, Simulation

cluster = pytest.importorskip("kerneldiff.campaign.cluster", reason="needs the cluster extra")
pytestmark = pytest.mark.usefixtures("quick_device")

DASK = (sys.executable, "-P", "-m", "dask")
LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
SKIPPED = "kd.target('pool2d', name='idle')(print)"


def test_campaign_outlives_a_worker(project, tmp_path):
    machine, trace = Project(tmp_path / "cluster"), tmp_path / "trace"
    trace.mkdir()
    # Each process that runs a case leaves its id, and where it read the target from.
    traced = f"import os; open({str(trace)!r} + f'/{{os.getpid()}}', 'w').write(__file__)"
    project.write("include/body.h", WRONG)
    path = project.target('\n#include "include/body.h"', python=traced, sizes=TINY)
    path.write_text(
        "from limits import MOST\n" + path.read_text().replace("range(1, 4)", "range(1, MOST + 1)")
    )
    project.write("limits.py", "MOST = 3")
    project.write(".secret/key.txt", "stays here")

    def has_run(worker):
        return {str(child.pid) for child in descendants(worker)} & {path.name for path in trace.iterdir()}

    with ExitStack() as stack:
        found_at = machine.root / "scheduler.json"
        scheduler = stack.enter_context(
            machine.started(*DASK, "scheduler", *LOOPBACK, "--port=0", f"--scheduler-file={found_at}")
        )
        address = json.loads(wait_for(lambda: found_at.exists() and found_at.read_text(), scheduler))[
            "address"
        ]
        alone = ("--no-nanny", "--nthreads=1", f"--local-directory={machine.root}")
        doomed, survivor = (
            stack.enter_context(machine.started(*DASK, "worker", address, *LOOPBACK, *alone))
            for _ in range(2)
        )
        fuzz = ("test_copy.py", f"--scheduler={address}", "--for=1h")
        with project.started(*KERNELDIFF, "fuzz", *fuzz) as campaign:
            wait_for(lambda: has_run(doomed) and has_run(survivor), campaign)
            shipped = {path.name for path in machine.root.rglob("*")}
            assert "body.h" in shipped and "key.txt" not in shipped
            orphans = descendants(doomed)
            doomed.kill()
            wait_for(lambda: not living(orphans))
            for path in trace.iterdir():
                path.unlink()
            wait_for(lambda: project.regressions and has_run(survivor), campaign)
            campaign.terminate()
            result = ended(campaign)
        assert result.status == 1, result.output
        assert [(finding["kind"], finding["case"]["channels"]) for finding in project.findings] == [
            ("wrong-value", 3)
        ]
        assert "'../../test_copy.py::copy'" in project.regressions[0].read_text()
        # Only the process that forks workers stays.
        wait_for(lambda: len(living(descendants(survivor))) == 1)
        assert not any(str(project.root) in path.read_text() for path in trace.iterdir())

        # The same worker serves another night, with a header and a Python module changed.
        project.write("include/body.h", f"{CORRECT} if (channels == 4) dst[i] = NAN;")
        project.write("limits.py", "MOST = 4 # one more")
        with project.started(*KERNELDIFF, "fuzz", *fuzz) as campaign:
            wait_for(lambda: len(project.regressions) == 2, campaign)
            scheduler.kill()
            result = ended(campaign)
    assert (result.status, "Lost the scheduler" in result.output) == (2, True), result.output
    assert "Traceback" not in result.output, result.output
    assert "Lost the scheduler" in project.summary["targets"][0]["error"]
    assert [(f["status"], f["case"]["channels"]) for f in project.findings] == [("fixed", 3), ("failing", 4)]


def test_unreachable_scheduler_destroys_nothing(project, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.1)
    Simulation(project, copy=Kernel([3])).run(2)
    assert project.run("report").status == 0
    before = {path: path.read_bytes() for path in project.out.iterdir()}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"pigeon://127.0.0.1:{port}"):
            result = project.fuzz("test_copy.py", f"--scheduler={address}")
            assert (result.status, len(result.output.splitlines())) == (2, 1), result.output
            assert f"Cannot reach the scheduler at {address}" in result.output
    assert {path: path.read_bytes() for path in before} == before


def test_shipment_holds_what_pytest_and_the_compiler_read(project, tmp_path):
    listing = tmp_path / "listing"
    (project.root / "pytest.ini").rename(project.root / ".pytest.ini").write_text(
        "[pytest]\npythonpath = ../lib"
    )
    project.write("../lib/state.py", "SEEN = []")
    project.write(
        "conftest.py",
        "import os, pytest, state\n"
        f"print(*os.listdir(os.path.dirname(__file__)), file=open({str(listing)!r}, 'w'), flush=True)\n"
        "def pytest_addoption(parser): parser.addoption('--word')\n"
        "@pytest.fixture(autouse=True)\n"
        "def word(pytestconfig): state.SEEN.append(pytestconfig.option.word)\n",
    )
    shipped_state = "import state; assert state.SEEN == ['given'] and '-shipment-' in state.__file__"
    path = project.target('\n#include "body"', python=shipped_state, sizes=TINY)
    path.write_text(f"{path.read_text()}\nimport pytest\npytest.mark.skip(reason='not today')({SKIPPED})")
    project.write("body", 'dst[i] = src[i] + (channels >=\n#include "least.tbl"\n);')
    project.write("least.tbl", "3")
    project.write("computed.gen", "#define UNNAMED 1")
    project.write("reader.py", "open('deploy.yaml'), open('id_rsa'), open('model.bin')")
    kept = {"deploy.yaml": "password: hunter2", "id_rsa": "x", "credentials.json": "{}", "notes.md": "Notes"}
    for name, text in (kept | {"model.bin": "\0"}).items():
        project.write(name, text)

    local = {"host": "127.0.0.1", "protocol": "tcp", "local_directory": tmp_path / "cluster"}
    with cluster.distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address="127.0.0.1:0", **local
    ) as threads:
        result = project.fuzz(
            "test_copy.py --word=given", f"--scheduler={threads.scheduler_address}", cases=20
        )
    shipped = set(listing.read_text().split())
    assert result.status == 1, result.output
    assert [(finding["kind"], finding["case"]["channels"]) for finding in project.findings] == [
        ("wrong-value", 3)
    ]
    assert "could not test here: not today" in result.output
    assert "computed.gen" in shipped and not shipped & {*kept, "model.bin"}
