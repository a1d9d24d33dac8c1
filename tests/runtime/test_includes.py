"""An include means what the device's compiler says."""

from pathlib import PurePath

import pytest
from building import KERNEL, RIGHT, WRONG, Build

from kerneldiff.runtime import options

ODD = 'my "pró" jéct\'s -DX=1'
# By the header that each must reach. Every folder has one of that name, and all but the right one are an #error.
LITERAL = {
    "own/quoted.h": '#include "quoted.h"',
    "lib/angled.h": "#include <angled.h>",
    "opt/by_option.h": "#include <by_option.h>",
    "own/in_prelude.h": "",
    "own/present.h": '#if __has_include("present.h")\n#include "present.h"\n#endif',
    "own/again.h": '#ifndef AGAIN\n#define AGAIN\n#include "k.cl"\n#else\n#include "again.h"\n#endif',
}
COMPUTED = {
    "own/taken.h": '#ifdef A\n#define H "taken.h"\n#else\n#define H "other.h"\n#endif\n#include H',
    "own/given.h": '#ifndef GIVEN\n#define GIVEN "default.h"\n#endif\n#include GIVEN',
    "own/spelt.h": "#define S(x) #x\n#include S(spelt.h)",
    "opt/angled.h": "#include ANGLED",
    "own/quoted.h": "#include QUOTED",
}


@pytest.fixture(params=[None, "oclgrind"])
def chosen(request):
    request.getfixturevalue(request.param or "device")
    return request.param


@pytest.mark.parametrize(
    ("includes", "arguments"),
    [
        (LITERAL, "include='lib', options=['-I opt'], prelude='#include \"in_prelude.h\"'"),
        (
            COMPUTED,
            "{'A': 1, 'GIVEN': '\"given.h\"'}, "
            "options=['-I', 'opt', '-DANGLED=<angled.h>', '-DQUOTED=\"quoted.h\"']",
        ),
    ],
    ids=["literal", "computed"],
)
def test_the_compiler_chooses_the_header(tmp_path, chosen, includes, arguments):
    """A build is costly, so each tries many ways to include. The log names the one that went wrong."""
    files, macros = {"own/other.h": "#error", "own/default.h": "#error"}, []
    for path in map(PurePath, includes):
        macros.append(f"SAW_{path.stem}")
        files |= {f"{folder}/{path.name}": "#error" for folder in ("own", "opt")}
        files |= {f"lib/{path.name}": "#error"} if path.parent.name == "own" else {}
        files[str(path)] = f"#define {macros[-1]} 1\n"
    kernel = f"#ifndef GAIN\n#define GAIN ({' * '.join(macros)})\n{KERNEL}#endif\n"
    files["own/k.cl"] = "\n".join([*includes.values(), kernel])
    build = Build(tmp_path, files, f"'own/k.cl', 'k', {arguments}", device=chosen)
    assert build.verdict() == "pass", build.text


def test_an_include_folder_in_the_environment_comes_before_the_sources_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"k.cl": f"#include <gain.h>\n{KERNEL}", "gain.h": WRONG, "lib/gain.h": RIGHT}
    before = "import os; os.environ['PYOPENCL_BUILD_OPTIONS'] = '-I p/lib'"
    assert Build(tmp_path / "p", files, before=before).verdict() == "pass"


def test_the_working_directory_never_supplies_a_header(tmp_path):
    files = {"k.cl": f"#include <gain.h>\n{KERNEL}", "lib/gain.h": RIGHT, "elsewhere/gain.h": WRONG}
    move = f"import os; os.chdir({str(tmp_path / 'elsewhere')!r})"
    build = Build(tmp_path, files, "'k.cl', 'k', include='lib'", before=move)
    assert build.verdict() == "pass"
    (tmp_path / "lib/gain.h").unlink()
    assert build.verdict() == "build-error"


def test_forty_diamonds_in_a_row_are_read_once_each(tmp_path):
    files = {f"h{n}.h": f'#pragma once\n#include "h{n + 1}.h"\n#include "./h{n + 1}.h"\n' for n in range(40)}
    build = Build(tmp_path, files | {"h40.h": RIGHT, "k.cl": f'#include "h0.h"\n{KERNEL}'})
    assert build.verdict() == "pass"


@pytest.mark.parametrize("name", ["k.cl", 'ä "k".cl'])
def test_odd_paths_and_encodings_build_and_are_named_in_the_log(tmp_path, chosen, name):
    files = {
        f"cl/{name}": f'\ufeff#include "../up é/one.h"\r\n#include <two.h>\r\n{KERNEL}',
        "up é/one.h": "// größe\n#define ONE 1\n".encode("latin-1"),
        "in clude/two.h": "#define GAIN ONE\n",
    }
    build = Build(tmp_path / ODD, files, f"{f'cl/{name}'!r}, 'k', options=['-Iin clude']", device=chosen)
    assert build.verdict() == "pass", build.text
    build.write(
        {"in clude/two.h": "#define GAIN 1\n\nconstant int x = nonsense; // größe\n".encode("latin-1")}
    )
    assert build.verdict() == "build-error"
    assert "../in clude/two.h:3:" in build.text
    assert "/proc" not in build.text


def test_errors_in_the_prelude_and_at_the_end_of_the_file_have_their_lines(tmp_path, chosen):
    arguments = "'k.cl', 'k', {'A': 1}, prelude='\\nconstant int x = nonsense;'"
    build = Build(tmp_path, {"k.cl": "\n\nkernel void k() {\n  int i;\n"}, arguments, device=chosen)
    assert build.verdict() == "build-error"
    assert "prelude:2:" in build.text
    assert " k.cl:4:" in build.text.replace("\n", " ")


@pytest.mark.parametrize("folder", ["plain", ODD])
def test_oclgrind_names_the_header_and_shows_its_line(oclgrind, tmp_path, folder):
    files = {
        "cl/k.cl": '#include "../put.h"\nkernel void k(global float *s, global float *d) { put(d); }',
        "put.h": "void put(global float *d)\n{ d[1000] = 1; }\n",
    }
    build = Build(tmp_path / folder, files, "'cl/k.cl', 'k'")
    assert build.verdict(mode="oclgrind") == "out-of-bounds"
    assert "  ../put.h:2: { d[1000] = 1; }" in build.text


def test_each_error_of_a_build_comes_with_its_line_of_source(tmp_path):
    before = (
        "from kerneldiff.runtime.programs import BuildError\n"
        "errors = []\n"
        "for file, name in [('k.cl', 'k'), ('fine.cl', 'other')]:\n"
        "    try: device.build(file, name)\n"
        "    except BuildError as error: errors += error.errors\n"
        "raise kd.Unsupported(repr(errors))"
    )
    files = {"k.cl": 'kernel void k() {\n  one; // x.cl:1:1: error: no\n#include "a.h"\n}', "a.h": "\ttwo;\n"}
    assert Build(tmp_path, files | {"fine.cl": "kernel void k() {}"}, before=before).verdict() == repr(
        [
            ("use of undeclared identifier 'one'", "one; // x.cl:1:1: error: no"),
            ("use of undeclared identifier 'two'", "two;"),
            ("There is no kernel 'other'", ""),
        ]
    )


@pytest.mark.parametrize(
    ("entries", "words", "folders", "defines"),
    [
        (["-DA=1 -D B -cl-mad-enable -w"], ("-DA=1", "-DB", "-cl-mad-enable", "-w"), (), ()),
        (["-DT=unsigned int", "-D", "U=a -b"], (), (), (("T", "unsigned int"), ("U", "a -b"))),
        (['-DT="unsigned int"', '-DF="float"'], ("-DF=float",), (), (("T", "unsigned int"),)),
        (['-DH="a b.h"', r"-DS=\"x\"", "-DC='c'"], (), (), (("H", '"a b.h"'), ("S", '"x"'), ("C", "'c'"))),
        (["-DF(x)=f(x, -ID) -w"], ("-w",), (), (("F(x)", "f(x, -ID)"),)),
        (["-DL=(float) -INFINITY"], (), (), (("L", "(float) -INFINITY"),)),
        (["-DF(x)=(x)", "-DF=1"], ("-DF=1",), (), ()),
        (["-Ia  b", "-I", "c d", '-I "e f" -Werror'], ("-Werror",), ("a  b", "c d", "e f"), ()),
    ],
)
def test_options_keep_their_meaning(entries, words, folders, defines):
    assert options.parse(entries) == options.Options(words, folders, defines)


def test_a_define_may_have_spaces_and_several_lines(tmp_path):
    defines = {"GAIN": "(3.0f\n - TWO\r\n * ONE)", "ONE": "1 \\\n * 1"}
    arguments = f"'k.cl', 'k', {defines!r}, options=['-DTWO=(5 - 3)']"
    assert Build(tmp_path, {"k.cl": KERNEL}, arguments).verdict() == "pass"
