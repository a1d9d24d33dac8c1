"""What is asked of a worker, and what it answers. Plain data only."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..oracles import Case, Numerics, TensorSpec
from ..oracles.dtypes import BLOCK_TYPES, DTYPES, Array
from ..oracles.fields import Fields
from ..strategies import UsageError
from ..strategies.values import make_values
from .coverage import Trace

# Most specific first: a case that shows several kinds is filed under the earliest.
KINDS = (
    "build-error",
    "launch-error",
    "crash",
    "hang",
    "out-of-bounds",
    "data-race",
    "undefined-behaviour",
    "input-modified",
    "wrong-shape",
    "unwritten-output",
    "wrong-value",
    "nondeterministic",
)
# These leave no output to judge.
FATAL_KINDS = frozenset(KINDS[:4])
VALUE_KINDS = frozenset({"unwritten-output", "wrong-value"})
# The base alignment, in bytes, that OpenCL promises a kernel: the size of long16.
FULL_ALIGNMENT = 128

# "oclgrind" runs on the simulator as a checker. "specialised" runs on the user's own build.
Mode = Literal["plain", "oclgrind", "specialised"]
# The code that is instrumented for coverage. A worker that runs the user's own build instruments none.
Probes = Literal["none", "launcher", "all"]
# Which programs are built without optimisation.
Roughness = Literal["no", "if new", "always"]
Variant = tuple[str, tuple[tuple[str, str], ...]]
# The key of a lifted build starts so.
LIFTED_KEY = "lifted-"


@dataclass(frozen=True)
class Trial:
    """A case with everything else that a run depends on.

    values, seed: the recipe for the inputs. `tensors` holds inputs given as numbers instead.
    spacing: seeds the pitches and offsets, where the target allows any. 0 is dense.
    edge: which end of each buffer touches a guard page. It also chooses the poison.
    align: the base alignment in bytes, which at the "end" edge may leave a gap before the guard.
    negative: float poison has its sign set, so that the huge number wins a minimum.
    choices: those from which a user's strategy makes the case, for another process to shrink it from.
    probes, lifting: a failure is shrunk on the code that showed it, whose builds exist. No regression file keeps
        these. With `lifting`, the numbers in defines may be run-time values, but for the macros that are `held`.
    """

    case: Fields
    values: str = "integers"
    seed: int = 0
    spacing: int = 0
    edge: Literal["start", "end"] = "start"
    align: int = FULL_ALIGNMENT
    mode: Mode = "plain"
    tensors: Mapping[str, Any] | None = None
    negative: bool = False
    choices: str = dataclasses.field(default="", compare=False)
    probes: Probes = dataclasses.field(default="none", compare=False)
    lifting: bool = dataclasses.field(default=False, compare=False)
    held: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    def but(self, **changes: Any) -> "Trial":
        """Numbers stand for one case and one recipe, so a change of either drops them."""
        if self.tensors and not changes.keys().isdisjoint(("case", "values", "seed")):
            changes.setdefault("tensors", None)
        return dataclasses.replace(self, **changes)

    @property
    def unaltered(self) -> "Trial":
        """On the user's own source and defines."""
        return self.but(probes="none", lifting=False, held=())

    @property
    def misaligned(self) -> bool:
        return self.edge == "end" and self.align < FULL_ALIGNMENT


@dataclass(frozen=True)
class Conditions:
    """timeout: seconds for one launch. builds: which programs may be built: any, cached ones or those listed."""

    timeout: float
    builds: Literal["any", "cached"] | frozenset[str] = "any"
    detail: bool = False
    # What a library's first call may take on top of the timeout: it may compile all that it has.
    warm_up: float = 120.0
    # Asks for the output to be compared with the case's other readings, but for these.
    refuted: frozenset[str] | None = None
    # Asks for the outcome's trace.
    traced: bool = False
    # A shorter limit for the kernels that `device.build` gave, which no compiling can hold up.
    kernel_timeout: float = math.inf
    rough: Roughness = "no"
    # Without launches, the outcome says only what was built.
    launches: bool = True


@dataclass(frozen=True)
class Symptom:
    kind: str
    text: str
    # The share of wrong elements in each cell of some two-dimensional views of the output: (title, rows).
    pictures: tuple[tuple[str, list[list[float]]], ...] = ()
    at_guard: bool = False
    wrote: bool = False
    # What it says, in words that do not change with the case, to tell it from others of its kind.
    marks: Sequence[str] = ()


@dataclass(frozen=True)
class Damage:
    """Which elements of one output are wrong, and how.

    spans: for each axis, the first wrong index, one past the last, and the axis's length.
    pairs: some of the wrong elements that were written, as (got, expected).
    peak: the largest magnitude that was expected.
    """

    spans: dict[str, tuple[int, int, int]]
    pairs: list[tuple[float, float]]
    peak: float


@dataclass
class Outcome:
    """`deferred` needed a build that the conditions forbid. `unjudged` had too wide a bound.

    An `untestable` case was not declined by the target: it cannot be tested here.
    """

    status: Literal["judged", "failed", "unsupported", "deferred", "unjudged"]
    symptoms: list[Symptom] = dataclasses.field(default_factory=list)
    reason: str = ""
    kernels: tuple[str, ...] = ()
    builds: tuple[str, ...] = ()
    # Each kernel that was asked for, with its defines. A deferred one is the last.
    variants: tuple[Variant, ...] = ()
    # The macros that were lifted.
    lifted: tuple[str, ...] = ()
    launched: bool = True
    runs: int = 1
    work_items: int = 0  # of all the launches that went through `device.build`'s kernels
    seconds: float = 0.0  # in the target, builds apart
    closeness: float = 0.0  # the largest error, as a share of its bound
    notes: list[str] = dataclasses.field(default_factory=list)
    damage: list[Damage] = dataclasses.field(default_factory=list)
    untestable: bool = False
    # A build error that the launcher caught.
    caught: str = ""
    # The worker has grown so much that it should be replaced.
    bloated: bool = False
    # Some element would have passed with any value.
    unspecified: bool = False
    # Notes for the summary, on how its bounds were widened.
    caveats: set[str] = dataclasses.field(default_factory=set)
    # A right output would have gone unjudged. Known only in a detailed run.
    vacuous: bool = False
    # For other readings of the case: True if one gives the wrong elements, False if it differs, None if neither.
    readings: dict[str, bool | None] = dataclasses.field(default_factory=dict)
    trace: Trace | None = None

    @property
    def kinds(self) -> list[str]:
        return sorted({symptom.kind for symptom in self.symptoms}, key=KINDS.index)


def _numbers(given: Any, dtype: np.dtype[Any]) -> Array:
    """bf16 cannot read "nan" or "inf" by itself."""
    return np.array(given, object).astype(np.float32 if dtype == DTYPES["bf16"] else dtype).astype(dtype)


def _array(given: Any, spec: TensorSpec) -> Array:
    """From nested lists, or from one number to `fill` it with and others `at` some indices."""
    dtype = DTYPES[spec.dtype]
    if spec.dtype in BLOCK_TYPES:
        raise ValueError("blocks can only come from a style and a seed")
    if not isinstance(given, Mapping):
        return _numbers(given, dtype).reshape(spec.shape)
    if given.keys() - {"at"} != {"fill"}:
        raise ValueError("an object must have 'fill', and may have 'at'")
    array = np.full(spec.shape, _numbers(given["fill"], dtype))
    for index, value in given.get("at", ()):
        array.flat[np.ravel_multi_index(index, spec.shape)] = _numbers(value, dtype)
    return array


def make_inputs(case: Case, numerics: Numerics, trial: Trial, run: int = 0) -> dict[str, Array | None]:
    """The inputs of a trial. A configured target's later runs get new values."""
    given = trial.tensors if trial.tensors and not run else {}
    peak, specs = case.peak(numerics), case.inputs()
    for name in given:
        if not specs.get(name):
            raise UsageError(f"The case has no input {name!r}.")
    inputs: dict[str, Array | None] = {}
    for position, (name, spec) in enumerate(specs.items()):
        if spec and name in given:
            try:
                inputs[name] = array = _array(given[name], spec)
            except (ValueError, TypeError, OverflowError, IndexError) as error:
                raise UsageError(
                    f"The values of {name!r} are not {spec.dtype} of shape {spec.shape}: {error}"
                ) from None
            if spec.range and not ((spec.range[0] <= array) & (array <= spec.range[1])).all():
                raise UsageError(f"The values of {name!r} must lie in its range {spec.range}.")
        else:
            seed = trial.seed + 1000 * run
            inputs[name] = make_values(spec, trial.values, seed, position, peak) if spec else None
    return inputs
