"""Which failures are real: those of the user's own build, and those that recur."""

from pathlib import Path

import pytest
from hunting import COPY, COPYING, copier, examine, hunt, only_finding, write_target

import kerneldiff as kd
from kerneldiff.findings import saved
from kerneldiff.findings.confirmation import MOST_RUNS
from kerneldiff.findings.replay import replay
from kerneldiff.findings.slowness import foretold
from kerneldiff.model.finding import Finding
from kerneldiff.search.batch import BATCH_CASES
from kerneldiff.workers.executor import Executor

SMALL = "batch=1, height=1, width=range(1, 9), channels=range(1, 9)"
TUNED = "any(name.startswith(('POCL_WORK', 'POCL_MAX', 'POCL_CPU', 'DPCPP')) for name in os.environ)"


def arrays(folder, *lines):
    head = f"import os\nstate = [0]\n@kd.target({COPYING}, {SMALL}, tensors='numpy', values='uniform')\n"
    return write_target(
        folder, f"{head}def subject(device, case, src):\n" + "".join(f"    {n}\n" for n in lines)
    )


def from_its_file(ref, finding):
    path = Path(finding.regression)
    return replay(Executor(ref), saved.parse(saved.read(path), path).reproducer)


def test_a_failure_that_needs_our_driver_settings_is_no_finding(guarded_device, tmp_path):
    record = hunt(arrays(tmp_path, f"return src + (case.channels > 2 and {TUNED})"), tmp_path, cases=200)
    assert (record.findings, record.unconfirmed, record.tally.cases >= 200) == ({}, [], True)
    assert "only with kerneldiff's driver settings" in record.notes[0]


def test_a_real_fault_beside_one_of_our_settings_is_found_and_replays_without_them(guarded_device, tmp_path):
    ref = arrays(tmp_path, f"return src + (case.channels > 6 or {TUNED})")
    finding = only_finding(hunt(ref, tmp_path, cases=200))
    assert finding.reproducer.trial.case["channels"] == 7
    assert isinstance(from_its_file(ref, finding), Finding)


def test_a_failure_after_a_long_history_is_saved_with_it(tmp_path, unexplained):
    # More than a batch, and more than the repeats that look for a shy failure.
    launches = max(BATCH_CASES, MOST_RUNS) + 30
    ref = arrays(tmp_path, "state[0] += 1", f"return src + (state[0] > {launches})")
    finding = only_finding(hunt(ref, tmp_path, cases=1000, findings=1))
    assert (len(finding.reproducer.before), finding.shrunk) == (launches, False)
    assert isinstance(from_its_file(ref, finding), Finding)
    assert len(Path(finding.regression).read_text().splitlines()) < 120


def test_a_failure_that_never_comes_on_demand_counts_the_second_time(tmp_path, unexplained):
    def failing_at(folder, *launches):
        folder.mkdir()
        count = f"print(end='.', file=open({str(folder / 'launches')!r}, 'a'), flush=True)"
        wrong = f"return src + (os.path.getsize({str(folder / 'launches')!r}) in {launches})"
        return hunt(arrays(folder, count, wrong), folder, cases=launches[-1] + 100, findings=1)

    once = failing_at(tmp_path / "once", 100)
    assert (once.findings, len(once.unconfirmed)) == ({}, 1)
    # The second comes after all the launches that look for the first.
    finding = only_finding(failing_at(tmp_path / "twice", 100, MOST_RUNS + 600))
    assert (finding.kind, finding.status, finding.rate) == ("wrong-value", "failing", 0)
    assert len(finding.reproducer.before) > 64


def test_a_worker_that_leaks_is_replaced(tmp_path):
    lines = ("state.append(np.ones(4 << 20))", "assert len(state) < 50", "return src")
    record = hunt(arrays(tmp_path, *lines), tmp_path, cases=70)
    assert (record.findings, record.tally.cases >= 70) == ({}, True)
    assert "may leak" in record.notes[0]


def test_memory_that_one_case_holds_is_no_leak(tmp_path):
    lines = ("state[0] += 1", "state[1:] = [np.ones(150 << 20)] if state[0] == 5 else []", "return src")
    record = hunt(arrays(tmp_path, *lines), tmp_path, cases=30)
    assert (record.tally.cases >= 30, [note for note in record.notes if "may leak" in note]) == (True, [])


def test_a_slow_compile_inside_the_first_launch_is_no_hang(compiling_device, tmp_path):
    """PoCL makes machine code when a kernel is first launched, and again for each local size."""
    steps = "\n".join(
        f"x = sin(x + src[i] * {n}); if (x == {n}) barrier(CLK_LOCAL_MEM_FENCE);" for n in range(2, 5)
    )
    ref = copier(tmp_path, f"float x = 0; if (n < 0) {{ {steps} }} dst[i] = src[i] + x;")
    executor = Executor(ref, timeout=0.1).faithful
    trials = [saved.parse({"case": {"width": n}}, tmp_path, ref).reproducer.trial for n in (2, 3)]
    assert [executor.run(trial).kinds for trial in trials] == [[], []]


def test_a_stray_read_under_a_binding_that_holds_the_gil(guarded_device, tmp_path):
    source = "kernel void k(global volatile float *a, global float *b) { (void)a[1]; b[0] = a[0]; }"
    python = f"""
        import ctypes, re

        @kd.target({COPYING})
        def subject(device, case, src, dst):
            kernel = device.build("k.cl", "k")._kernel
            kernel.set_args(src.buffer, dst.buffer)
            library = ctypes.PyDLL(re.search(r"/\\S*libOpenCL\\S*", open("/proc/self/maps").read())[0])
            queue, size = ctypes.c_void_p(device.queue_handle), (ctypes.c_size_t * 1)(1)
            library.clEnqueueNDRangeKernel(queue, ctypes.c_void_p(kernel.int_ptr), 1, None, size, None, 0, None, None)
            library.clFinish(queue)
        """
    (symptom,) = examine(write_target(tmp_path, python, k=source)).symptoms
    assert symptom.text.startswith("The kernel read 1 element after the end of src")


@pytest.mark.parametrize("place", ["n - 1", "n + 500"])
def test_a_read_of_stale_local_memory_fails_every_time(compiling_device, tmp_path, place):
    """The kernel leaves behind the zero that its next launch counts on."""
    body = f"volatile local float sums[1024]; {COPY} dst[i] += sums[{place}]; sums[{place}] = 0;"
    ref = copier(tmp_path, body, launch="(src.size,), (1,)")
    trial = saved.parse({"case": {}}, tmp_path, ref).reproducer.trial
    for executor in (Executor(ref), Executor(ref).faithful):
        assert [executor.run(trial).kinds for _ in range(30)] == [["wrong-value"]] * 30


@pytest.mark.parametrize("stale", ["least[n % 8]", "dst[i]"])
def test_poison_shows_through_a_minimum(compiling_device, unexplained, tmp_path, stale):
    ref = copier(tmp_path, f"volatile local float least[1024]; dst[i] = fmin(src[i], {stale});")
    path = Path(only_finding(hunt(ref, tmp_path, cases=50, findings=1)).regression)
    with pytest.raises(kd.KernelFailure):
        kd.check(saved.read(path), str(path))


def test_a_half_image_may_round_toward_zero(tmp_path):
    source = """
        kernel void k(global half *src, write_only image2d_t dst)
        {
            ushort bits;
            vstore_half_rtz((vload_half(0, src) + vload_half(1, src) + vload_half(2, src)) / 3, 0, (half *)&bits);
            write_imagef(dst, (int2)(0, 0), (float4)(vload_half(0, (half *)&bits)));
        }"""
    python = """
        @kd.target(
            "pool2d", mode="avg", dtype="f16", numerics=kd.Numerics(accumulator="f32"), batch=1, height=1, width=3,
            channels=1, kernel_h=1, kernel_w=3, pad_left=0, pad_right=0, tensors={"dst": kd.Storage(image=True)},
        )
        def subject(device, case, src, dst):
            device.build("k.cl", "k")((1,), None, src, dst)
        """
    record = hunt(write_target(tmp_path, python, k=source), tmp_path, cases=200)
    assert (record.findings, record.tally.closeness > 0.5) == ({}, True)


def test_a_library_can_make_a_sub_buffer_of_a_tensor(compiling_device, tmp_path, monkeypatch):
    """Without guard pages, as on a GPU, a tensor is itself a sub-buffer."""
    import dataclasses

    monkeypatch.setattr(Executor, "info", dataclasses.replace(compiling_device, guard_pages=False))
    python = f"""
        @kd.target({COPYING}, {SMALL})
        def subject(device, case, src, dst):
            import pyopencl as cl

            cl.enqueue_copy(device.queue, dst.buffer.get_sub_region(0, dst.nbytes), src.buffer, byte_count=src.nbytes)
        """
    record = hunt(write_target(tmp_path, python), tmp_path, cases=50)
    assert (record.findings, record.tally.cases >= 50) == ({}, True)


@pytest.mark.parametrize(
    ("body", "verdicts"),
    [
        ("for (int j = 0; j < n; j++) x = sin(x + src[j]);", ["steep", "slow"]),
        ("for (int j = 0; j < 5000; j++) x = sin(x + src[i]);", ["slow", "steep"]),
        ("while (n > 65535) x += ((global volatile float *)src)[0];", [None]),
    ],
)
def test_a_slow_kernel_is_told_from_one_that_hangs_on_a_long_axis(guarded_device, tmp_path, body, verdicts):
    """A busy machine may blur how fast time grows, but not that it does."""
    ref = copier(tmp_path, f"float x = 0; {body} dst[i] = x == 7 ? 0 : src[i];")
    trial = saved.parse({"case": {"width": 70_000}}, tmp_path, ref).reproducer.trial
    assert foretold(Executor(ref), trial, waited=1.0) in verdicts
