"""A build error shows the diagnostics, and not what a driver prints around them."""

import pytest
from hunting import COPYING, copier, examine, text_of, write_target

from kerneldiff.runtime.diagnostics import MOST_SHOWN, digest

POCL = """\
warning: k.cl:2:9: unused variable 'n'
error: k.cl:7:13 <Spelling=<scratch space>:29:1>: unknown type name 'float5'
error: k.cl:7:13 <Spelling=<scratch space>:36:1>: unknown type name 'float5'
error: k.cl:7:13 <Spelling=k.h:18:29>: use of undeclared identifier 'val'
Device pthread failed to build the program"""
CLANG = """\
k.cl:2:9: warning: unused variable 'n'
    int n;
        ^
k.h:1:1: note: about that warning
k.cl:7:5: error: no matching function for call to 'dot'
    dot(1);
    ^~~
opencl-c.h:10:14: note: candidate function not viable: requires 2 arguments
k.h:3:1: note: expanded from macro 'SUM'
1 warning and 1 error generated."""


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            POCL,
            "k.cl:7:13: error: unknown type name 'float5'\n"
            "k.cl:7:13: error: use of undeclared identifier 'val' (in a macro at k.h:18)\n"
            "    7 | of k.cl",
        ),
        (
            CLANG,
            "k.cl:7:5: error: no matching function for call to 'dot'\n    7 | of k.cl\n"
            "k.h:3:1: note: expanded from macro 'SUM'\n    3 | of k.h",
        ),
        ("Something odd\nwent wrong", "Something odd\nwent wrong"),
    ],
    ids=["pocl", "clang", "unknown"],
)
def test_a_log_is_cut_to_its_errors(log, expected):
    assert digest(log, lambda file, number: f"of {file}") == expected


def test_a_flood_of_errors_is_counted():
    lines = digest("\n".join(f"k.cl:{n}:1: error: no" for n in range(1, MOST_SHOWN + 4))).split("\n")
    assert lines[MOST_SHOWN:] == ["... and 3 more"]


def test_a_real_error_comes_with_its_line(tmp_path):
    _, error, line = text_of(examine(copier(tmp_path, "dst[i] = oops;"))).split("\n")
    assert error.startswith("copy.cl:5:") and error.endswith("undeclared identifier 'oops'")
    assert line == "    5 | dst[i] = oops;"


def test_a_librarys_own_build_is_cut_too(tmp_path):
    python = f"""
        @kd.target({COPYING})
        def subject(device, case, src, dst):
            import pyopencl as cl

            cl.Program(device.queue.context, "kernel void k() {{ oops; }}").build(["-DN=4"])
        """
    first, error = text_of(examine(write_target(tmp_path, python))).split("\n")
    assert "-DN=4" in first and error.endswith("undeclared identifier 'oops'")
