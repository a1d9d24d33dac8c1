"""Which defines are lifted, and which cases share a build. No driver takes part."""

import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kerneldiff.lifting.blame import culprits
from kerneldiff.lifting.numbers import as_written, define_of, hoisted
from kerneldiff.lifting.plan import Planner
from kerneldiff.probes.prediction import Predictor
from kerneldiff.probes.units import unit_of

USES = "\nvoid uses(int *p) { p[0] = A + B; }\n"
PASTING = "#define CAT_(a, b) a##b\n#define CAT(a, b) CAT_(a, b)\n"


def planner_of(text, certain=True, **headers):
    files = {"/p/k.cl": text + USES} | {f"/p/{name}.h": header for name, header in headers.items()}
    units = {path: unit_of(path, text.encode()) for path, text in files.items()}
    return Planner(Predictor(units, ["/p"]), certain=certain)


def plan_of(planner, prelude="", held=(), **values):
    prelude, numbers = hoisted(prelude)
    defines = [*(define_of(name, str(value)) for name, value in values.items()), *numbers]
    prediction = planner.predictor.predict([(each.name, each.value) for each in defines], prelude)
    return planner.plan(defines, prelude, prediction, frozenset(held), None)


def lifted(text, **more):
    plan = plan_of(planner_of(text), **{"A": 4, "B": 5} | more)
    return plan and plan.names


@pytest.mark.parametrize(
    "text",
    [
        "void f() { float a[A]; }",
        "void f() { float a[2][A + 1]; }",
        "#define SIZE (A * 2)\nvoid f() { local float a[SIZE]; }",
        "#define ARRAY(name, n) float name[n]\nvoid f() { ARRAY(a, A); }",
        "void f() { const int n = A; float a[n]; }",
        PASTING + "void f() { CAT(float, A) v; }",
        PASTING + "#define LOAD(n, i) CAT(vload, n)(i, p)\nvoid f() { x = LOAD(A, B); }",
        "__attribute__((reqd_work_group_size(A, 1, 1))) kernel void f() {}",
        "void f(int i) { switch (i) { case A: break; } }",
        "constant int table[] = {A, 2};",
        "enum { N = A };",
        "void f() {\n#pragma unroll A\nfor (int i = 0; i < B; ++i); }",
    ],
)
def test_a_define_that_must_be_constant_is_the_only_one_kept(text):
    assert lifted(text) == ("B",)


@pytest.mark.parametrize(
    "text",
    [
        "#if A > 3 && B != 1\n#endif",
        "#if A > 9\nvoid f() { float a[A]; }\n#endif",
        "#define UNUSED float a[A]",
        "#ifdef cl_khr_fp16\nvoid f() { half a[A]; }\n#endif",
        "#define MAX(a, b) ((a) > (b) ? (a) : (b))\nvoid f() { float a[MAX(1, 2)]; x = MAX(A, B); }",
        "#if defined(cl_khr_fp16) && defined(A)\n#endif",
        "#ifdef __OPENCL_VERSION__\n#define T 4\n#if A % T\n#endif\n#endif",
        "#define EITHER A == 1 || A == 2\n#if EITHER\n#endif",
    ],
)
def test_a_define_that_only_seems_to_need_that_is_lifted(text):
    assert lifted(text) == ("A", "B")


@pytest.mark.parametrize(
    "text",
    [
        "#if A > __OPENCL_VERSION__\n#endif",
        "#ifdef cl_khr_fp16\n#define T 8\n#else\n#define T 4\n#endif\n#if A % T\n#endif",
        "#define NEXT A + 1\n#if NEXT * 2 > 9\n#endif",
        "#define TWICE(x) (x * 2)\n#if TWICE(A + 1) > 9\n#endif",
        "#define EITHER A == 1 || A == 4\n#if 0 && EITHER\n#endif",
        "#if A - 5u > 3\n#endif",
        "#if A == 'x'\n#endif",
    ],
)
def test_a_condition_that_cannot_be_decided_keeps_its_defines_constant(text):
    assert lifted(text) == ("B",)


def test_a_name_that_a_condition_can_paste_together_is_constant_and_so_is_what_it_stands_for():
    text = PASTING + "#define IN_SIZE (A * 2)\n#if CAT(IN, _SIZE) > CAT(IN, _DIMS)\n#endif"
    assert lifted(text, IN_DIMS=3, IN_PITCH=7) == ("B", "IN_PITCH")


def test_a_divisor_that_the_defines_make_zero_is_foreseen():
    predictor = planner_of(
        "#define TAIL (A % 16)\nvoid f(int i) { i = i / TAIL + i % (B - 11) + i / i; }"
    ).predictor

    def zeros(a, b):
        return sum("zero divisor" in each for each in predictor.predict([("A", a), ("B", b)]).reached)

    assert [zeros("3", "3"), zeros("32", "3"), zeros("32", "11")] == [0, 1, 2]


def test_where_the_files_are_in_doubt_no_tested_define_is_lifted():
    assert plan_of(planner_of("#if A > 3\n#endif", certain=False), A=4, B=5).names == ("B",)


def test_a_guard_with_a_reserved_name_leaves_its_macros_sure():
    header = "#ifndef _TILE_H\n#define _TILE_H\n#define T 4\n#endif\n"
    planner = planner_of('#include "tile.h"\n#if A % T\n#endif', tile=header)
    assert plan_of(planner, A=4, B=5).names == ("A", "B")


def test_flags_alone_and_held_names_give_no_plan():
    planner = planner_of("#if FAST\n#endif")
    assert plan_of(planner, FAST=1, TYPE="float4") is None
    assert plan_of(planner, held=["A"], A=3) is None
    assert plan_of(planner, FAST=1, A=1).names == ("FAST", "A")


def test_a_build_is_shared_by_the_cases_with_its_arms_constants_and_types():
    planner = planner_of("#if A % 4 == 0\n#elif A > 16\n#endif\nvoid f() { float a[N]; }")

    def key(**changes):
        return plan_of(planner, **{"A": 8, "B": 1, "N": 2} | changes).key

    assert key() == key(A=400, B=-7) == key(B="0x10")
    others = [{"A": 5}, {"A": 17}, {"N": 3}, {"B": "1u"}, {"B": "1L"}, {"B": "1.0f"}, {"B": 2**31}, {"C": 1}]
    assert len({key(), *(key(**changes) for changes in others)}) == 1 + len(others)


def test_numbers_in_a_prelude_are_lifted():
    def plan(width, tile=2):
        prelude = f"#define A {width} // 3 wide\n#define AT(y) ((y) * {width} + \\\n 1)\n#define T {tile}\nint n[T];"
        return plan_of(planner_of("#if A > 8\n#endif"), prelude)

    assert (list(map(as_written, plan(9).names)), plan(9).values) == (["A", "AT", "AT"], (9, 9, 1))
    assert plan(9).key == plan(30).key and len({plan(9).key, plan(8).key, plan(9, 3).key}) == 3


@pytest.mark.parametrize(
    "value", ["float4", "v.s01", '"3.h"', "x ## 4", "0.5", "1e39f", "4294967296", "1.0h"]
)
def test_text_and_numbers_of_other_types_stay(value):
    assert not define_of("A", value).numbers


OPERATORS = st.sampled_from(["+", "-", "*", "<", "==", "&&", "||"])


def expressions(*leaves):
    def joined(parts):
        return st.builds(str.format, st.sampled_from(["{} {} {}", "({} {} {})"]), parts, OPERATORS, parts)

    return st.recursive(st.sampled_from(leaves), joined, max_leaves=4)


def value_of(tokens, weakest=0):
    """Of the text, by precedence climbing."""
    levels = {"||": 1, "&&": 2, "==": 3, "<": 4, "+": 5, "-": 5, "*": 6}
    first = tokens.pop(0)
    left = value_of(tokens) if first == "(" else int(first)
    tokens[: first == "("] = []
    while tokens and levels.get(word := tokens[0], 0) > weakest:
        right = value_of(tokens, levels[tokens.pop(0)])
        both = {"||": bool(left or right), "&&": bool(left and right), "==": left == right, "<": left < right}
        left = int((both | {"+": left + right, "-": left - right, "*": left * right})[word])
    return left


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(
    expressions("A", "B", "2"), expressions("x", "3"), expressions("A", "M"), expressions("A", "B", "M", "F")
)
def test_cases_with_one_key_take_one_arm_however_the_macros_are_bracketed(macro, body, argument, condition):
    call = condition.replace("F", f"F({argument})")
    planner = planner_of(f"#define M {macro}\n#define F(x) {body}\n#if {call}\n#endif")
    text, taken = condition.replace("F", body.replace("x", argument)).replace("M", macro), {}
    for a, b in ((a, b) for a in range(4) for b in range(4)):
        truth = bool(value_of(re.findall(r"\d+|[&|=]{2}|\S", text.replace("A", str(a)).replace("B", str(b)))))
        plan = plan_of(planner, A=a, B=b, C=7)
        assert taken.setdefault(plan.key, truth) == truth


@pytest.mark.parametrize("guilty", ["a", "p", "cm", "abcdefghijklmnop"])
def test_the_culprits_are_found_in_a_few_tries(guilty):
    tries = []
    found = culprits("abcdefghijklmnop", lambda names: tries.append(names) or set(guilty).isdisjoint(names))
    assert ("".join(found), len(tries) <= 8 * len(guilty)) == (guilty, True)


def test_of_two_that_fail_only_together_one_is_kept():
    assert culprits("abcd", lambda names: not {"a", "d"} <= set(names)) == ["d"]
