"""The search gets to a fault behind each kind of narrow condition, and stays there."""

import pytest
from hunting import COPY, COPYING, copier, hunt, only_finding, raised, write_target

pytestmark = pytest.mark.usefixtures("unexplained")

CASES, SOON = 3000, 600
EQUALITIES = "narrow = c.channels == 24 and c.width == 144"
# The launcher's condition, the target's options, and what the minimal case must have.
PATHS = {
    "equalities": (EQUALITIES, "", {"channels": 24, "width": 144}),
    "residue and threshold": (
        "narrow = c.channels % 48 == 41 and c.width % 16 == 0 and c.width >= 200",
        "",
        {"channels": 41, "width": 208},
    ),
    "derived size": (
        "narrow = (c.width + 6) // 7 == 53 and 3 * c.height + 1 == 58",
        "",
        {"width": 365, "height": 19},
    ),
    "product": (
        "narrow = c.height * c.width == 1147 and 1 < c.height < c.width",
        "",
        {"height": 31, "width": 37},
    ),
    "coupled fields": (
        "narrow = c.height == c.width == c.channels and c.channels > 26",
        "",
        {"height": 27, "width": 27, "channels": 27},
    ),
    "flags": (
        "deep = c.channels == 56; wide = c.width == 75; narrow = bool(deep & wide)",
        "",
        {"channels": 56, "width": 75},
    ),
    "table": (
        "narrow = (c.height, c.width, c.channels) in {(14, 19, 40), (28, 38, 72)} and c.width < 30",
        "",
        {"height": 14, "width": 19, "channels": 40},
    ),
    "knob": (
        "narrow = c.tile == 44 and c.width == 3 * c.tile + 1",
        "knobs={'tile': list(range(4, 65, 4))}",
        {"tile": 44, "width": 133},
    ),
}


def launcher(folder, condition, options=""):
    python = f"""
        layers = {{}}

        @kd.target({COPYING}, tensors="numpy", values="integers", {options})
        def subject(device, c, src):
            {condition}
            if narrow:
                return src + 1
            return src
        """
    return write_target(folder, python)


def found(ref, folder, cases=CASES, **settings):
    return only_finding(hunt(ref, folder, cases=cases, findings=1, **settings))


@pytest.mark.parametrize("name", PATHS)
def test_in_the_launcher(tmp_path, name):
    condition, options, minimum = PATHS[name]
    ref = launcher(tmp_path, condition, options)
    assert raised(found(ref, tmp_path), ref) == minimum


def test_tied_fields_are_solved_together_and_at_once(tmp_path):
    side = "side = c.height if c.height == c.width else 0"
    knobs = "knobs={'tile': range(1, 65), 'unroll': range(1, 65)}"
    ref = launcher(
        tmp_path, f"{side}; narrow = side == c.tile and side == c.unroll and side % 19 == 0", knobs
    )
    assert found(ref, tmp_path, SOON, shrink_seconds=0.1).reproducer.trial.case["width"] % 19 == 0


def test_a_path_is_taken_to_a_limit_that_other_code_tests(tmp_path):
    """No branch tests both, so neither's coverage leads there."""
    condition = "short = c.width + c.height <= 1024; narrow = c.channels == 56 and c.batch == 3"
    fault = "narrow = bool(narrow * ((c.width + c.height) // 1024) * short)"
    ref = launcher(tmp_path, f"{condition}; {fault}")
    case = found(ref, tmp_path, shrink_seconds=0.1).reproducer.trial.case
    assert (case["channels"], case["batch"], case["width"] + case["height"]) == (56, 3, 1024)


def test_blind_search_does_not_get_there(tmp_path):
    record = hunt(launcher(tmp_path, EQUALITIES), tmp_path, cases=CASES, guided=False)
    assert (record.findings, record.tally.cases >= CASES) == ({}, True)
    assert (record.coverage.hits, record.coverage.method) == ({}, "guidance is off")


def test_a_kept_object_is_given_an_input_of_another_size(tmp_path):
    kept = "c.channels == 88 and c.batch == 3 and layers.setdefault(c.channels, c.width) != c.width"
    reproducer = found(launcher(tmp_path, f"narrow = {kept}"), tmp_path, shrink_seconds=0.1).reproducer
    first, second = (trial.case for trial in (*reproducer.before, reproducer.trial))
    assert (first["channels"], second["channels"], first["width"] != second["width"]) == (88, 88, True)


def test_within_a_users_own_strategy(tmp_path):
    python = """
        from dataclasses import dataclass
        from hypothesis import strategies as st

        @dataclass(frozen=True)
        class Rows(kd.Case):
            rows: int = 1
            columns: int = 2

            def inputs(self):
                return {"src": kd.TensorSpec((self.rows, self.columns))}

            def outputs(self):
                return {"dst": kd.TensorSpec((self.rows, self.columns))}

        cases = st.builds(Rows, st.integers(1, 300), st.integers(1, 200).map(lambda half: 2 * half))
        copy = kd.Operator("copy", Rows, cases, lambda case, numerics, src: [kd.Expected(src)])

        @kd.target(copy, tensors="numpy", values="integers")
        def subject(device, case, src):
            assert case.columns % 2 == 0
            if case.rows + 5 == 178 and case.columns - 7 == 219:
                return src + 1
            return src
        """
    case = found(write_target(tmp_path, python), tmp_path).reproducer.trial.case
    assert case == {"rows": 173, "columns": 226}


def test_in_the_kernel(guarded_device, tmp_path):
    ref = copier(tmp_path, f"{COPY} if (channels == 24 && width == 144 && height % 4 == 3) dst[i] += 1;")
    assert raised(found(ref, tmp_path), ref) == {"channels": 24, "width": 144, "height": 3}


def test_round_a_kernel_that_the_launcher_prefers(guarded_device, tmp_path):
    """The simplest case of the narrow path goes to the other kernel."""
    source = """
        kernel void fast(global const float *src, global float *dst) { dst[get_global_id(0)] = src[get_global_id(0)]; }

        kernel void copy(global const float *src, global float *dst, int channels, int width)
        {
            const int i = get_global_id(0);
            dst[i] = src[i] + (channels == 56 && width == 144);
        }"""
    python = f"""
        @kd.target({COPYING}, values="integers")
        def subject(device, case, src, dst):
            if case.width >= 100 and not any([case.batch - 1]):
                device.build("copy.cl", "fast")((src.size,), None, src, dst)
            else:
                device.build("copy.cl", "copy")((src.size,), None, src, dst, case.channels, case.width)
        """
    ref = write_target(tmp_path, python, copy=source)
    assert raised(found(ref, tmp_path, SOON), ref) == {"batch": 2, "channels": 56, "width": 144}


@pytest.mark.parametrize(("lifting", "cases"), [(False, 100), (True, 500)])
def test_in_an_arm_that_compiled_in_sizes_choose(guarded_device, tmp_path, lifting, cases):
    """The arm fixes every field that can vary. With lifting, the solver's steps have a build, and so count as cases."""
    source = """
        kernel void copy(global const float *src, global float *dst)
        {
            const int i = get_global_id(0);
        #if CHANNELS == 24 && WIDTH == 144
            dst[i] = src[i] + 1;
        #else
            dst[i] = src[i];
        #endif
        }"""
    python = f"""
        @kd.target({COPYING}, batch=1, height=1, values="integers")
        def subject(device, case, src, dst):
            defines = {{"CHANNELS": case.channels, "WIDTH": case.width}}
            device.build("copy.cl", "copy", defines)((src.size,), None, src, dst)
        """
    ref = write_target(tmp_path, python, copy=source)
    record = hunt(ref, tmp_path, cases=cases, findings=1, shrink_seconds=0.1, lifting=lifting)
    case = only_finding(record).reproducer.trial.case
    assert (case["channels"], case["width"]) == (24, 144)
