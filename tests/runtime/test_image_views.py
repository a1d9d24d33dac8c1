"""An image over a tensor's buffer has the tensor's bytes, and its checks."""

import dataclasses
import re
import textwrap

import pytest
from hunting import COPYING, hunt, only_finding, text_of, write_target

import kerneldiff as kd
from kerneldiff.model.trial import Conditions, Trial
from kerneldiff.runtime.arguments import LONE_IMAGE
from kerneldiff.workers.executor import Executor

SOURCE = """
#define I ((int)get_global_id(0))
#define IN read_only image1d_buffer_t
#define OUT write_only image1d_buffer_t
#ifndef SHIFT
#define SHIFT 0
#endif
kernel void load(IN s, global float *d) { vstore4(read_imagef(s, I + SHIFT), I, d); }
kernel void store(global float *s, OUT d) { write_imagef(d, I, vload4(I, s)); }
kernel void both(IN s, global float *same, global float *d)
{ vstore4((float4)(read_imagef(s, I).xy, vload4(I, same).zw), I, d); }
kernel void spoil(global float *d, OUT s) { write_imagef(s, I, (float4)77); }
kernel void clear(OUT d) { write_imagef(d, I, (float4)0); }
kernel void rows(read_only image2d_t s, global float *d)
{ vstore4(read_imagef(s, (int2)(I % get_image_width(s), I / get_image_width(s))), I, d); }
kernel void copy_f(IN s, OUT d) { write_imagef(d, I, read_imagef(s, I)); }
kernel void copy_i(IN s, OUT d) { write_imagei(d, I, read_imagei(s, I)); }
kernel void copy_u(IN s, OUT d) { write_imageui(d, I, read_imageui(s, I)); }
kernel void widen_f(IN s, global float *d) { vstore4(read_imagef(s, I), I, d); }
kernel void widen_i(IN s, global int *d) { vstore4(read_imagei(s, I), I, d); }
kernel void widen_u(IN s, global uint *d) { vstore4(read_imageui(s, I), I, d); }
"""
LAUNCHER = """
KEPT = []

@kd.target({copying}, {options})
def subject(device, case, src, dst):
    def run(name, *arguments, items=src.size // 4, **defines):
        device.build("k.cl", name, defines)((items,), None, *arguments)
{body}
"""
# One launcher for all, so that they share a worker and a build. It runs the Python in a file.
FROM_FILE = (
    "import pathlib\nnames = globals() | locals()\n"
    "exec(pathlib.Path(__file__).with_name('body.txt').read_text(), names)\nreturn names.get('configured')"
)


def target(folder, body, options=""):
    python = LAUNCHER.format(copying=COPYING, options=options, body=textwrap.indent(body, "    "))
    return write_target(folder, python, k=SOURCE)


class Subject:
    def __init__(self, folder, info, device=None):
        self.folder, self.info = folder, info
        self.executor = Executor(target(folder, FROM_FILE, "dtype=['f32', 'f16']"), device)

    def run(self, body, *, edge="start", align=128, **fields):
        (self.folder / "body.txt").write_text(textwrap.dedent(body))
        case = self.executor.target.space.parse({"width": 3, "channels": 4} | fields)
        return self.executor.run(Trial(case, "uniform", edge=edge, align=align), Conditions(30, detail=True))

    def verdict(self, body, **options):
        outcome = self.run(body, **options)
        self.text = text_of(outcome)
        assert outcome.untestable == (outcome.status == "unsupported")
        return ", ".join(outcome.kinds) or outcome.reason or outcome.status


@pytest.fixture(scope="module", params=[None, "oclgrind"])
def subject(request, tmp_path_factory):
    info = request.getfixturevalue(request.param or "device")
    return Subject(tmp_path_factory.mktemp("views"), info, request.param)


@pytest.mark.parametrize("place", [{}, {"edge": "end"}, {"edge": "end", "align": 4}], ids=str)
@pytest.mark.parametrize(
    "body",
    [
        "run('load', src.image(), dst)",
        "run('store', src, dst.image())",
        "run('copy_f', src, dst)",
        "run('both', src.image(), src, dst)",
        "run('load', src.image().buffer, dst)",
        "run('load', device.constant(src.read()).image(), dst)",
        "t = device.scratch(src.size); run('store', src, t.image()); run('store', t, dst)",
        "t = device.scratch(src.size); view = t.image(); run('load', src, t); run('load', view, dst)",
    ],
)
def test_image_and_buffer_have_the_same_bytes(subject, body, place):
    assert subject.verdict(body, **place) == "judged"


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i1", "i2", "i4", "f2", "f4"])
def test_every_format_is_read_and_written_or_untestable(subject, dtype, channels):
    body = f"""
        dtype, channels = np.dtype({dtype!r}), {channels}
        values = (np.arange(5 * channels) * 6 - 9).astype(dtype)
        given, copy = device.constant(values.view(np.uint8)), device.scratch(values.nbytes, np.uint8)
        wide = device.scratch((5, 4), dtype.kind + "4")
        run("widen_" + dtype.kind, given.image(channels, dtype), wide, items=5)
        run("copy_" + dtype.kind, given.image(channels, dtype), copy.image(channels, dtype), items=5)
        np.testing.assert_array_equal(wide.read()[:, :channels].ravel(), values)
        np.testing.assert_array_equal(copy.read().view(dtype), values)
        run("load", src, dst)
    """
    verdict = subject.verdict(body)
    if subject.info.is_pocl and (channels == 2 or (dtype, channels) == ("f2", 1)) and verdict != "judged":
        assert re.fullmatch(r"no images of format RG?/\w+ on this device", verdict)
    else:
        assert verdict == "judged"


def test_a_tensor_of_halves_has_half_channels(subject):
    assert subject.verdict("run('copy_f', src, dst.image(dtype='f16'))", dtype="f16") == "judged"


@pytest.mark.parametrize("dtype", ["bf16", "q4_0", "q8_0"])
def test_a_type_that_no_image_has_is_read_as_words(subject, dtype):
    body = f"""
        values = np.zeros(8, device.scratch(1, {dtype!r}).dtype)
        values.view(np.uint8)[:] = np.arange(values.nbytes) % 251
        words = device.scratch(values.nbytes // 4, np.uint32)
        run("widen_u", device.constant(values).image(4, np.uint32), words, items=values.nbytes // 16)
        assert words.read().tobytes() == values.tobytes()
        run("load", src, dst)
    """
    assert subject.verdict(body, edge="end", align=4) == "judged"
    with pytest.raises(kd.UsageError, match="Say how to read its bytes"):
        subject.run(f"device.scratch(8, {dtype!r}).image()")


def test_a_configured_target_sees_new_values_through_one_image(subject):
    outcome = subject.run("views = src.image(), dst.image()\nconfigured = lambda: run('copy_f', *views)")
    assert (outcome.status, outcome.kinds, outcome.runs) == ("judged", [], 3)


def test_an_image_that_is_kept_follows_its_scratch_into_later_cases(subject):
    body = """
        KEPT[:] = KEPT or [(t := device.scratch(64)), t.image()]
        device.constant(np.zeros(64, np.float32))
        run('store', src, KEPT[1])
        run('store', KEPT[0], dst)
    """
    assert [subject.verdict(body, width=width) for width in (1, 2, 3)] == ["judged"] * 3


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("run('store', src, dst.image(), items=2)", "unwritten-output"),
        ("run('load', src, dst); run('spoil', dst, src.image())", "input-modified"),
    ],
)
def test_the_usual_checks_see_through_an_image(subject, body, kind):
    assert subject.verdict(body) == kind


def test_unwritten_scratch_is_poison_through_an_image(subject):
    body = "run('load', device.scratch(src.size).image(), dst); assert np.all(dst.read() > 1e38)"
    assert subject.verdict(body) == "unwritten-output"  # the output's poison is the same


def test_a_read_past_the_image_meets_the_guard_unless_the_runtime_gives_zero(subject):
    body = "run('load', src, device.scratch(src.size), SHIFT=1); run('load', src, dst)"
    unchecked = subject.info.platform.startswith("Intel") and subject.info.guard_pages
    assert subject.verdict(body, edge="end", align=4) == ("out-of-bounds" if unchecked else "judged")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("device.scratch(6).image()", r"24 bytes, which is no whole number of pixels of 4 x float32"),
        (
            "run('load', device.scratch(6), dst)",
            r"Argument 0 of load \(image1d_buffer_t s\).*no whole number",
        ),
        ("src.image(3)", "1, 2 or 4 channels, not 3"),
        ("src.image(True)", "1, 2 or 4 channels, not True"),
        ("src.image(dtype=np.float64)", "can be uint8, .* not .*float64"),
        ("src.image(dtype='u32')", "can be uint8, .* not 'u32'"),
        ("device.scratch(4, np.int64).image()", r"Say how to read its bytes, with image\(dtype="),
        ("src.image(width=2)", "3 pixels of 4 x float32, which is no whole number of rows of width 2"),
        ("src.image(width=0)", "1 pixel or more, not 0"),
        ("device.scratch((1, 1, 4), image=True).image()", "is stored as an image, so it has no buffer"),
        ("run('load', device.scratch((1, 1, 4), image=True), dst)", "it is stored as an image2d_t"),
        ("run('load', src, dst.image())", "cannot be the 1-D image over 'dst': it takes a tensor or None"),
        ("run('rows', src.image(), dst)", "it is an image1d_buffer_t. Only with width="),
    ],
)
def test_misuse_is_an_error_that_names_the_cause(subject, body, words):
    with pytest.raises(kd.UsageError, match=words):
        subject.run(body)


def test_a_2d_image_is_right_or_untestable(subject):
    body = """
        has = "cl_khr_image2d_from_buffer" in device.context.devices[0].extensions
        try:
            run('rows', src.image(width={}), dst)
        except kd.Unsupported as why:
            assert has != ("cl_khr_image2d_from_buffer" in str(why))
            raise
    """
    absent = "no 2-D images over a buffer (cl_khr_image2d_from_buffer) on this device"
    aligned = subject.verdict(body.format(256), height=2, width=16, channels=64, edge="end", align=4)
    assert aligned in ("judged", absent)
    ragged = subject.verdict(body.format(3), height=2)
    assert ragged == aligned or re.search(r"must be a multiple of \d+ pixels", ragged)


def test_an_image_beyond_the_devices_limit_is_untestable(tmp_path, oclgrind):
    subject = Subject(tmp_path, oclgrind, "oclgrind")
    body = "device.scratch({}, np.uint8).image(1); run('load', src, dst)"
    assert subject.verdict(body.format(65536)) == "judged"
    assert (
        subject.verdict(body.format(65537)) == "no image1d_buffer_t of more than 65536 pixels on this device"
    )


def test_a_kernel_with_only_an_image_is_no_crash(subject):
    expected = LONE_IMAGE if re.search("PoCL [1-6]", subject.info.version) else "judged"
    assert subject.verdict("run('clear', dst); run('load', src, dst)") == expected


def test_a_device_without_guard_pages_has_images_too(tmp_path, compiling_device, monkeypatch):
    monkeypatch.setattr(Executor, "info", dataclasses.replace(compiling_device, guard_pages=False))
    subject = Subject(tmp_path, compiling_device)
    assert subject.verdict("assert src._block.host.size % 4096; run('copy_f', src, dst)") == "judged"
    assert subject.verdict("run('copy_f', src, dst, items=2)") == "unwritten-output"


def test_the_search_passes_a_right_kernel_and_finds_a_wrong_one(tmp_path, compiling_device, unexplained):
    body = "run('load', src.image(), dst, SHIFT=int({}))"
    sizes = "channels=range(4, 17, 4)"
    for name in ("right", "wrong"):
        (tmp_path / name).mkdir()
    right = hunt(target(tmp_path / "right", body.format("0"), sizes), tmp_path, cases=150)
    assert not right.findings
    assert right.tally.cases >= 100
    wrong = hunt(target(tmp_path / "wrong", body.format("case.width > 2"), sizes), tmp_path, findings=1)
    assert only_finding(wrong).reproducer.trial.case["width"] == 3
