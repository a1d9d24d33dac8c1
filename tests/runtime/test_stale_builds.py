"""Whatever could change a program makes it build again, in a running worker and in the next."""

import hashlib
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from building import KERNEL, RIGHT, WRONG, Build

from kerneldiff.runtime import options, watch
from kerneldiff.runtime.sources import prepare
from kerneldiff.workers.devices import driver_env
from kerneldiff.workers.worker import Worker

COMPUTED = "#define S_(x) #x\n#define S(x) S_(x)\n#define JOIN(a, b) a##b\n"


def stored(cache):
    return sorted(Path(cache["KERNELDIFF_CACHE"], "programs").iterdir())


def source_of(folder, text, files, **arguments):
    Build(folder, {"cl/k.cl": text, "lib/other": ""} | files)
    given = options.parse(arguments.get("options", ()))
    return prepare(folder / "cl/k.cl", [folder / "lib"], arguments.get("defines", ()), "", given)


@pytest.mark.parametrize("include", ['#include "gain.h"', f"{COMPUTED}#include S(JOIN(ga, in).h)"])
def test_an_edit_that_keeps_size_and_time_takes_effect(tmp_path, cache, include):
    build = Build(tmp_path, {"k.cl": f"{include}\n{KERNEL}", "gain.h": RIGHT}, env=cache)
    header = tmp_path / "gain.h"
    times = (header.stat().st_atime_ns, header.stat().st_mtime_ns)
    assert build.verdict() == "pass"
    for text, restart, verdict in [(WRONG, False, "wrong-value"), (RIGHT, True, "pass")]:
        header.write_text(text)
        os.utime(header, ns=times)
        if restart:
            build.restart()
        assert build.verdict() == verdict


def test_a_new_header_that_shadows_and_a_link_that_is_turned_take_effect(tmp_path, cache):
    files = {"k.cl": f'#include "gain.h"\n{KERNEL}', "right/gain.h": RIGHT, "wrong/gain.h": WRONG}
    build = Build(tmp_path, files, "'k.cl', 'k', include='lib'", env=cache)
    (tmp_path / "lib").symlink_to("right")
    assert build.verdict() == "pass"
    (tmp_path / "lib").unlink()
    (tmp_path / "lib").symlink_to("wrong")
    assert build.verdict() == "wrong-value"
    build.write({"gain.h": RIGHT})
    assert build.verdict() == "pass"


def test_options_that_a_launcher_puts_in_the_environment_take_effect(tmp_path, cache, device):
    for variable in options.option_variables(device)[: 1 + device.is_pocl]:
        before = f"import os; os.environ[{variable!r}] = f'-DGAIN={{case.channels}}'"
        build = Build(tmp_path / variable, {"k.cl": KERNEL}, before=before, env=cache)
        assert [build.verdict(channels=n) for n in (1, 2, 1)] == ["pass", "wrong-value", "pass"]


def test_a_copy_shares_a_binary_but_another_driver_does_not(tmp_path, cache):
    files = {"k.cl": f'#include "gain.h"\n{KERNEL}', "gain.h": RIGHT}
    assert Build(tmp_path / "a", files, env=cache).verdict() == "pass"
    assert Build(tmp_path / "b c", files, env=cache).verdict(builds="cached") == "pass"
    upgraded = Build(tmp_path / "d", files, env=cache)
    with (tmp_path / "d/subject.py").open("a") as file:
        file.write("import pyopencl\npyopencl.Device.version = 'the next'\n")
    assert upgraded.verdict(builds="cached") == "deferred"


def test_a_binary_that_the_driver_refuses_is_built_again(tmp_path, cache):
    build = Build(tmp_path / "p", {"k.cl": RIGHT + KERNEL}, env=cache)
    assert build.verdict() == "pass"
    refused = b"made by another driver" * 20
    for entry in stored(cache):
        entry.write_bytes(hashlib.sha256(refused).digest() + refused)
    build.restart()
    assert build.verdict() == "pass", build.text
    assert {refused in entry.read_bytes() for entry in stored(cache)} == {False}


def test_the_probe_compiles_every_time(cache, device):
    with closing(Worker(cache, driver_env(device.library))) as worker:
        assert not worker.call("probe", device).problem
    assert not os.path.exists(cache["KERNELDIFF_CACHE"])


@pytest.mark.parametrize(
    "text",
    [
        '#if 0\n#include "sub/a.h"\n#endif',
        '#inc\\\nlude "sub/\\\r\na.h"',
        '/* one\n two */ # /* three\n */ include /**/ "sub/a.h"',
        "%:include <sub/a.h>",
        '#warning no /* comment\n#include "sub/a.h"\n/* */',
        '#if __has_include ( "sub/a.h" )\n#endif',
        '#if defined(__has_include)\n#include "../lib/sub/a.h"\n#endif',
        '// #include the other one\n#include "b.h"',
    ],
)
def test_a_literal_include_is_followed_however_it_is_spelt(tmp_path, text):
    files = {
        "lib/sub/a.h": '#include "../sub/a.h"\n',
        "cl/b.h": "#include_next <b.h>",
        "lib/b.h": "#import <sub/a.h>",
    }
    before = source_of(tmp_path, text, files)
    assert not before.edited()
    after = source_of(tmp_path, text, files | {"lib/sub/a.h": "int edited;"})
    assert before.edited()
    assert None is not before.digest != after.digest is not None
    assert before.text != after.text


@pytest.mark.parametrize(
    ("text", "arguments", "header"),
    [
        ("#include H", {"defines": [("H", '"my é/a b.h"')]}, "lib/my é/a b.h"),
        ("#include H", {"options": ["-DH=<sub/a.h>"]}, "lib/sub/a.h"),
        (f"{COMPUTED}#include S(../far/JOIN(tile_, N).h)", {"options": ["-DN=8"]}, "far/tile_8.h"),
        ('#define HAS __has_include\n#if HAS("a.h")\n#endif', {}, "cl/a.h"),
        ("", {"options": ["-include", "a.h"]}, "lib/a.h"),
    ],
)
@pytest.mark.parametrize("existed", [True, False])
def test_a_computed_include_is_never_cached_and_is_watched(tmp_path, text, arguments, header, existed):
    files = {header: "int a;"} if existed else {}
    first, second = (source_of(tmp_path, text, files, **arguments) for _ in range(2))
    assert (first.digest, first.text == second.text) == (None, False)
    (tmp_path / "cl/report.log").write_text("no include can spell this name")
    assert not second.edited()
    source_of(tmp_path, text, {header: "int b;"}, **arguments)
    assert second.edited()


def test_an_old_file_is_not_read_again_and_its_edit_is_still_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "TICK_NS", 0)
    source = source_of(tmp_path, '#include "a.h"', {"cl/a.h": RIGHT})
    header = tmp_path / "cl/a.h"
    before = header.stat()
    with monkeypatch.context() as patch:
        patch.setattr(watch, "open", lambda *_: pytest.fail("a file was read"), raising=False)
        assert not source.edited()
    while header.stat().st_ctime_ns == before.st_ctime_ns:
        header.write_text(WRONG)
        os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert source.edited()


def test_a_copy_of_a_header_is_not_the_header(tmp_path):
    text, files = '#include "a.h"\n#include "b.h"', {"cl/a.h": "#pragma once\n"}
    source_of(tmp_path, text, files)
    shutil.copy(tmp_path / "cl/a.h", tmp_path / "cl/b.h")
    copied = source_of(tmp_path, text, files)
    (tmp_path / "cl/b.h").unlink()
    (tmp_path / "cl/b.h").symlink_to("a.h")
    assert source_of(tmp_path, text, files).digest != copied.digest
