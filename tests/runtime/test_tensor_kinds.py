"""Tensors that are read and written, outputs in place, and the types that NumPy lacks."""

import runpy
from pathlib import Path

import pytest
from hunting import examine, hunt, only_finding, text_of, write_target

import kerneldiff as kd

pytestmark = pytest.mark.usefixtures("quick_device")

OUTER_PRODUCT = """
    kernel void outer(global const float *a, global const float *b, global float *dst, float beta)
    {
        const int i = get_global_id(0);
        dst[i] = a[0] * b[i] + (OLD);
    }"""


@pytest.mark.parametrize(
    ("old", "beta", "kinds"),
    [
        ("beta != 0 ? beta * dst[i] : 0", 0.0, []),
        ("beta != 0 ? beta * dst[i] : 0", 0.5, []),
        ("0", 0.5, ["wrong-value"]),
        ("beta * dst[i]", 0.0, ["wrong-value"]),
    ],
)
def test_dst_is_an_input_only_with_a_beta(tmp_path, old, beta, kinds):
    python = """
        @kd.target("matmul", batch=1, m=1, k=1, beta=[0.0, 0.5])
        def subject(device, case, a, b, bias, dst):
            device.build("outer.cl", "outer")((case.n,), None, a, b, dst, case.beta)
        """
    ref = write_target(tmp_path, python, outer=OUTER_PRODUCT.replace("OLD", old))
    found = examine(ref, n=5, beta=beta).kinds
    assert [kind for kind in found if kind != "undefined-behaviour"] == kinds


RMS = """
    kernel void rms(global const float *src, global float *dst, int length)
    {
        float squares = 0;
        for (int i = 0; i < length; i++) {
            if (i == 0 || AGAIN) {
                squares = 0;
                for (int j = 0; j < length; j++)
                    squares += src[j] * src[j];
            }
            dst[i] = src[i] * rsqrt(squares / length + 1e-5f);
        }
    }"""


def rms(folder, tensors, again=0, returns=""):
    python = f"""
        @kd.target("norm", rows=1, mode="rms", gain=[False, True], tensors={tensors})
        def subject(device, case, src, gain, bias, dst):
            {returns}device.build("rms.cl", "rms", {{"AGAIN": {again}}})((1,), None, src, dst, case.length)
        """
    return write_target(folder, python, rms=RMS)


IN_PLACE = "{'dst': kd.Storage(in_place='src')}"


@pytest.mark.parametrize(
    ("tensors", "again", "returns", "kinds"),
    [
        (IN_PLACE, 0, "", []),
        (IN_PLACE, 0, "return lambda: ", []),
        (None, 1, "", []),
        (IN_PLACE, 1, "", ["wrong-value"]),
    ],
)
def test_a_kernel_that_reads_what_it_wrote_fails_only_in_place(tmp_path, tensors, again, returns, kinds):
    assert examine(rms(tmp_path, tensors, again, returns), length=6).kinds == kinds


@pytest.mark.parametrize(
    ("tensors", "words"),
    [
        ("{'dst': kd.Storage(in_place='bias')}", "names no input of this case, which has src, gain"),
        ("{'dst': kd.Storage(in_place='gain')}", "must be alike"),
        ("kd.Storage(in_place='src')", "'src' is an input"),
        ("{'dst': kd.Storage(in_place='src', pitch=True)}", "stored as its input is"),
    ],
)
def test_a_wrong_in_place_is_refused(tmp_path, tensors, words):
    with pytest.raises(kd.UsageError, match=words):
        examine(rms(tmp_path, tensors), length=6, gain=True)


Q4 = """
    typedef struct { ushort d; uchar qs[16]; } block;
    kernel void matvec(global const float *a, global const block *b, int pitch, int offset, global float *dst, int count)
    {
        b += offset + get_global_id(0) * pitch;
        float sum = 0;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < 32; j++)
                sum += vload_half(0, (global half *)&b[BLOCK]) * (((b[i].qs[j % 16] >> (SHIFT)) & 15) - 8) * a[32 * i + j];
        dst[get_global_id(0)] = sum;
    }"""


def q4(folder, block="i", shift="j / 16 * 4"):
    python = """
        @kd.target("matmul", batch=1, m=1, n=range(1, 4), k=range(32, 129), transpose_b=True, b_dtype="q4_0",
                   tensors={"b": kd.Storage(pitch=True, offset=True)})
        def subject(device, case, a, b, bias, dst):
            device.build("q4.cl", "matvec")((case.n,), None, a, b, b.strides[1], b.offset, dst, b.shape[2])
        """
    return write_target(folder, python, q4=Q4.replace("BLOCK", block).replace("SHIFT", shift))


def test_blocks_of_weights_take_pitches(tmp_path):
    assert [examine(q4(tmp_path), n=3, k=96, spacing=spacing).kinds for spacing in (0, 1, 2)] == [[]] * 3


def test_blocks_of_weights_are_guarded(tmp_path, guarded_device):
    assert "out-of-bounds" in examine(q4(tmp_path, block="i + 1"), n=3, k=96).kinds


def fails_again(finding, words):
    path = Path(finding.regression)
    with pytest.raises(kd.KernelFailure, match=words):
        runpy.run_path(str(path))[path.stem]()


def test_swapped_nibbles_shrink_to_one_block_and_replay(tmp_path, unexplained):
    finding = only_finding(hunt(q4(tmp_path, shift="4 - j / 16 * 4"), tmp_path, findings=1))
    fails_again(finding, "n 1, k 32, f32, b q4_0")


GATHER = """
    from dataclasses import dataclass

    @dataclass(frozen=True)
    class Gather(kd.Case):
        rows: int = kd.axis(maximum=9)

        def inputs(self):
            index = kd.TensorSpec((3,), "i64", range=(0, self.rows - 1))
            return {"table": kd.TensorSpec((self.rows,), "bf16", range=(2, 50)), "index": index}

        def outputs(self):
            return {"dst": kd.TensorSpec((3,), "bf16")}

    @kd.target(kd.Operator("gather", Gather, kd.cases(Gather), lambda case, numerics, x, at: kd.exact(x[at])))
    def subject(device, case, table, index, dst):
        device.build("gather.cl", "gather")((3,), None, table, index, dst)
    """


def gather(folder, body):
    source = f"""
        kernel void gather(global const ushort *table, global const long *index, global ushort *dst)
        {{
            const int i = get_global_id(0);
            {body}
        }}"""
    return write_target(folder, GATHER, gather=source)


def test_bf16_outputs_are_poisoned(tmp_path):
    assert not hunt(gather(tmp_path, "dst[i] = table[index[i]];"), tmp_path, cases=40).findings
    result = examine(gather(tmp_path, "if (i) dst[i] = table[index[i]];"), rows=2)
    assert "dst: 1 of 3 elements were never written" in text_of(result)


def test_shrunk_values_keep_to_their_ranges(tmp_path, unexplained):
    finding = only_finding(hunt(gather(tmp_path, "dst[i] = table[index[i] & 3];"), tmp_path, findings=1))
    assert finding.reproducer.trial.case == {"rows": 5}
    assert list(finding.reproducer.trial.tensors) == ["index"]
    fails_again(finding, "rows=5")
