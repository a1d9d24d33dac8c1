"""What a failure's message tells of its values and of other conventions."""

import pytest
from hunting import write_target

from kerneldiff.findings.message import failure_message
from kerneldiff.findings.replay import replay
from kerneldiff.model.finding import Reproducer
from kerneldiff.model.trial import Trial
from kerneldiff.workers.executor import Executor

# Average pooling along a row whose first window starts in the padding.
TARGETS = """
    def row(name, divisor):
        @kd.target("pool2d", name=name, mode="avg", tensors="numpy", batch=1, height=1, channels=1, kernel_h=1,
                   stride_h=1, stride_w=1, pad_top=0, pad_bottom=0, pad_left=1, pad_right=0)
        def average(device, case, src):
            windows = [src.ravel()[max(x - 1, 0) : x - 1 + case.kernel_w] for x in range(case.out_w)]
            return np.reshape([taps.sum() / divisor(case, taps) for taps in windows], (1, 1, -1, 1))

    row("excludes", lambda case, taps: len(taps))
    row("by_chance", lambda case, taps: case.kernel_w - 1)

    @kd.target("pool2d", tensors="numpy", values=["+nan"], kernel_h=1, kernel_w=1, stride_h=1, stride_w=1)
    def loses_nan(device, case, src):
        return np.nan_to_num(src, nan=7)
    """


@pytest.fixture(scope="module")
def message(tmp_path_factory):
    ref = write_target(tmp_path_factory.mktemp("messages"), TARGETS)

    def of(name, values="integers", tensors=None, **fields):
        executor = Executor(type(ref)(ref.source, name))
        trial = Trial(executor.target.space.parse(fields), values, tensors=tensors)
        return failure_message(name, replay(executor, Reproducer(trial)))

    return of


def test_a_small_case_is_printed_with_the_convention_that_the_kernel_follows(message):
    text = message("excludes", tensors={"src": [4, 2]}, width=2, kernel_w=2)
    for line in ("src (1x1x2x1) = [4, 2]", "got dst (1x1x2x1) = [4, 3]", "expected dst (1x1x2x1) = [2, 3]"):
        assert f"\n  {line}\n" in text
    assert "The output matches the convention exclude_padding=True" in text


def test_a_convention_that_fits_only_this_case_is_not_offered(message):
    assert "matches" not in message("by_chance", width=1, kernel_w=2)


def test_nor_is_one_that_would_accept_any_value(message):
    assert "matches" not in message("loses_nan", "nan")
