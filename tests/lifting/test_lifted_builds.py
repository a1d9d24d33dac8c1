"""A lifted build computes what the true one does, through the shared page and through a parameter."""

import pytest
from hunting import COPYING, text_of, write_target

from kerneldiff.model.trial import Conditions, Trial
from kerneldiff.workers.executor import Executor

HEAD = "kernel void k(global const float *s, global float *d, int w)"
# A device without a shared page is one whose worker cannot map it.
WITHOUT_PAGE = "import kerneldiff.runtime.values\nkerneldiff.runtime.values.mapped_values = lambda: None\n"
SCALED = "d[get_global_id(0)] = s[get_global_id(0)] * (W - w + 1);"


class Subject:
    """`arguments` follow the kernel's name in `device.build`. There and in the kernel, `w` is the case's width."""

    def __init__(
        self, folder, source, arguments="{'W': w}", *, page=True, env=(), launch="kernel(*launch, w)"
    ):
        python = (
            f"{WITHOUT_PAGE * (not page)}@kd.target({COPYING}, env={dict(env)!r})\n"
            "def subject(device, case, src, dst):\n"
            "    w, launch = case.width, ((src.size,), None, src, dst)\n"
            f"    kernel = device.build('k.cl', 'k', {arguments})\n"
            f"    {launch}\n"
        )
        self.executor = Executor(write_target(folder, python, k=source))

    def run(self, width, builds="any", lifting=True, rough="no", **more):
        trial = Trial(self.executor.target.space.parse({"width": width}), "uniform", lifting=lifting, **more)
        return self.executor.run(trial, Conditions(30, builds, rough=rough))

    def shares(self, first, *others, **more):
        """The lifted names, if all the widths pass on the first one's build."""
        outcomes = [self.run(first, **more)]
        outcomes += [self.run(width, frozenset(outcomes[0].builds), **more) for width in others]
        assert [(each.status, text_of(each)) for each in outcomes] == [("judged", "")] * len(outcomes)
        return set(outcomes[0].lifted)


@pytest.fixture(params=[True, False], ids=["page", "parameter"])
def page(request, guarded_device):
    return request.param


def test_each_define_keeps_its_type_and_its_value(tmp_path, page):
    truths = [
        "W == w && sizeof(W) == 4 && -W < 0",
        "U == w && -U > 0 && sizeof(U) == 4",
        "L == -w && sizeof(L) == 8 && L * 0x40000000 * 8 == -8L * w * 0x40000000",
        "UL == -(ulong)w && UL > 0",
        "HEX == w + 16 && OCT == w + 8",
        "F == w * 0.25f && sizeof(F) == 4 && NEGATIVE == -F",
        "LOOSE * 2 == w + 2",
        "AT(3) == 3 * w - 1",
        "BIG == 4294967296L && D == 0.5f",
    ]
    defines = (
        "{'W': w, 'U': f'{w}u', 'L': f'(-{w}L)', 'UL': f'-{w}UL', 'HEX': hex(w + 16), 'OCT': f'0{w + 8:o}', 'F': w / 4, "
        "'NEGATIVE': -w / 4, 'LOOSE': f'{w} + 1', 'AT(y)': f'((y) * {w} - 1)', 'BIG': 2**32, 'D': '0.5'}"
    )
    wrong = " + ".join(f"{2**n} * !({truth})" for n, truth in enumerate(truths))
    subject = Subject(
        tmp_path, f"{HEAD} {{ d[get_global_id(0)] = s[get_global_id(0)] + {wrong}; }}", defines, page=page
    )
    assert subject.shares(3, 1, 77) == {"W", "U", "L", "UL", "HEX", "OCT", "F", "NEGATIVE", "LOOSE", "AT"}
    assert not subject.run(3, lifting=False).symptoms


def test_a_define_in_an_if_has_its_value_there_and_in_the_code(tmp_path, page):
    source = f"""
        #define WIDE (W > 8)
        {HEAD} {{
        #if WIDE
            d[get_global_id(0)] = s[get_global_id(0)] * (W - w + 1) * (w > 8) * WIDE;
        #else
            d[get_global_id(0)] = s[get_global_id(0)] * (W - w + 1) * (w <= 8);
        #endif
        }}"""
    subject = Subject(tmp_path, source, page=page)
    assert subject.shares(9, 20, probes="all") == subject.shares(8, 1) == {"W"}
    assert subject.run(5, frozenset(subject.run(9, probes="all").builds)).status == "deferred"


@pytest.mark.parametrize(
    "arguments", ["[f'-DW={w}']", "options=f'-D W={w} -w'", "prelude=f'#define W ({w})'"]
)
def test_every_way_of_giving_a_define(tmp_path, guarded_device, arguments):
    assert Subject(tmp_path, f"{HEAD} {{ {SCALED} }}", arguments).shares(2, 9)


def test_functions_reach_the_values(tmp_path, page):
    source = """
        #define GAIN(w) (width() - (w) + 1)
        int width(void);
        inline float scaled(float x, int w) { return x * GAIN(w); }
        int width(void) { return W; }
        float unrelated() { return 0; }
        #define KERNEL(name) kernel void name
        KERNEL(k)(global const float *s, global float *d, int w)
        { d[get_global_id(0)] = scaled(s[get_global_id(0)], w) + unrelated(); }"""
    assert Subject(tmp_path, source, page=page).shares(2, 9) == {"W"}


def test_two_programs_of_one_case_each_get_their_own_values(tmp_path, page):
    launch = "other = device.build('k.cl', 'k', {'W': w + 5}); other(*launch, w + 5); kernel(*launch, w)"
    assert Subject(tmp_path, f"{HEAD} {{ {SCALED} }}", page=page, launch=launch).shares(2, 9) == {"W"}


def test_a_wrong_number_of_arguments_is_told_in_the_users_terms(tmp_path, page):
    with pytest.raises(Exception, match=r"k takes 3 arguments \(s, d, w\), but got 2"):
        Subject(tmp_path, f"{HEAD} {{ {SCALED} }}", page=page, launch="kernel(*launch)").run(2)


# No reading of the source without expanding it shows that N is an array's size.
HIDDEN = f"#define ARRAY(n) float a[n]\n#define CALL(m, n) m(n)\n{HEAD} {{ CALL(ARRAY, N); {SCALED} }}"


def test_the_compiler_names_a_constant_that_the_source_hides_and_that_is_remembered(tmp_path, page, cache):
    subject = Subject(tmp_path, HIDDEN, "{'W': w, 'N': 2}", page=page, env=cache)
    assert subject.shares(2, 9) == {"W"}
    subject.executor.worker().close()
    outcome = subject.run(5, "cached")
    assert (outcome.status, outcome.lifted, outcome.symptoms) == ("judged", ("W",), [])


def test_a_build_error_is_the_users_own(tmp_path, guarded_device):
    subject = Subject(tmp_path, f'#if W > 8\n#error "too wide"\n#endif\n{HEAD} {{ {SCALED} }}')
    outcome = subject.run(9, probes="all")
    assert (outcome.kinds, "k.cl:2:2: error: " in text_of(outcome)) == (["build-error"], True)
    assert subject.run(30, frozenset(outcome.builds), probes="all").kinds == ["build-error"]
    assert subject.shares(8, 2) == {"W"}


def test_one_values_build_error_is_not_put_on_the_others(tmp_path, guarded_device):
    subject = Subject(tmp_path, HIDDEN, "{'W': w, 'N': 5 - w}")
    assert subject.run(9).kinds == ["build-error"]
    assert not subject.run(2).symptoms


def test_an_edit_is_seen(tmp_path, guarded_device):
    subject = Subject(tmp_path, f"{HEAD} {{ {SCALED} }}")
    assert subject.shares(2, 3)
    (tmp_path / "k.cl").write_text(f"{HEAD} {{ {SCALED.replace('1', '2')} }}")
    assert subject.run(4).kinds == ["wrong-value"]


def test_the_users_own_build_lifts_nothing(tmp_path, guarded_device):
    subject = Subject(
        tmp_path, f"{HEAD} {{ d[get_global_id(0)] = s[get_global_id(0)] * __builtin_constant_p(W); }}"
    )
    assert subject.run(2).kinds == ["wrong-value"]
    subject.executor = subject.executor.faithful
    assert (subject.run(2).kinds, subject.run(2).lifted) == ([], ())


def test_a_changed_build_has_the_built_in_functions_that_macros_paste(tmp_path, guarded_device):
    source = f"""
        #define CAT(a, b, c) a##b##c
        {HEAD} {{
            const float8 v = CAT(convert_, float, 8)(CAT(conv, ert_int8, _rtz)((float8)(1.5f)));
            barrier(CLK_GLOBAL_MEM_FENCE);
            d[get_global_id(0)] = fmax(s[get_global_id(0)], -MAXFLOAT) * v.s7 * (W - w + 1) * (FP_ILOGB0 == ilogb(0.0f));
        }}"""
    subject = Subject(tmp_path, source, "{'W': w}, options='-Werror'")
    assert subject.shares(2, 9) == subject.shares(2, 9, rough="always") == {"W"}


def test_a_rough_build_is_not_optimised_and_is_made_only_if_there_is_no_other(
    tmp_path, guarded_device, cache
):
    subject = Subject(tmp_path, f"{HEAD} {{\n#ifdef __OPTIMIZE__\n{SCALED}\n#endif\n}}", env=cache)
    assert subject.run(2, rough="if new").symptoms
    assert not subject.run(2).symptoms and not subject.run(2, rough="if new").symptoms
    assert subject.run(2, rough="always").symptoms
