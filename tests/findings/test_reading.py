"""A huge or deeply nested file is read, or refused in a few words that name the limit."""

import json
import os
import pprint
import threading
from pathlib import Path

import pytest

from kerneldiff.findings import saved
from kerneldiff.oracles import Conv2dCase
from kerneldiff.strategies import UsageError

CASE = {"target": "conv_nhwc", "case": {}}
PADDING = "\n" * 200_000


def refusal(path):
    with pytest.raises(UsageError) as caught:
        saved.parse(saved.read(path), path)
    assert len(str(caught.value)) < 1000
    return str(caught.value)


@pytest.mark.parametrize("suffix", [".json", ".py"])
@pytest.mark.parametrize(
    ("key", "value", "phrase"),
    [
        ("case", lambda: "[" * 100 + "]" * 100, "more than 40 levels"),
        ("case", lambda: "[" * 200_000 + "]" * 200_000, "more than 40 levels"),
        ("case", lambda: " " * (17 << 20), "larger than 16 MB"),
        ("case", lambda: '{"channels": ' + "9" * 1_000_000 + "}", "4300 digits"),
        ("case", lambda: '{"channels": ' + "9" * 4000 + "}", "at most 1,000 bits"),
        ("case", lambda: '{"' + "x" * 50_000 + '": 1}', "more than 4,096 characters"),
        ("case", lambda: '{"' + "x" * 4000 + '": 1}', "Unknown field"),
        ("case", lambda: '{"channels": ' + str([1] * 100_000) + "}", "must be a number"),
        ("tensors", lambda: '{"src": [' + "1," * 5_000_000 + "1]}", "more than 1,500,000 values"),
        ("tensors", lambda: json.dumps({"src": ["nan"] * 500_000}), "more than 400,000 keys, strings"),
        ("tensors", lambda: json.dumps({"src": [[1]] * 400_000}), "more than 300,000 lists"),
        ("before", lambda: json.dumps([{"case": {}}] * 5000), "the limit is 4,096"),
        ("before", lambda: json.dumps([[1] * 100_000]), "Expected object"),
        ("covers", lambda: json.dumps({"regions": [{}] * 50_000}), "more than 20,000 objects"),
    ],
)
def test_an_oversized_file_is_refused_by_its_limit(tmp_path, suffix, key, value, phrase):
    path = tmp_path / f"case{suffix}"
    path.write_text("REGRESSION = " * (suffix == ".py") + f'{json.dumps(CASE)[:-1]}, "{key}": {value()}}}')
    assert phrase in refusal(path)


@pytest.mark.parametrize(
    "source", ["-" * 60_000 + "1", "1" + "+1" * 30_000, "a" + ".b" * 30_000], ids=["sign", "sum", "dots"]
)
def test_a_deep_expression_is_refused(tmp_path, source):
    (path := tmp_path / "case.py").write_text(f"REGRESSION = {source}")
    assert "is damaged" in refusal(path)


def test_a_file_without_a_size_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    assert "it is empty" in refusal(tmp_path / "pipe.json")
    assert "larger than 16 MB" in refusal(Path("/dev/zero"))


def test_a_case_can_come_through_a_pipe():
    reader, writer = os.pipe()
    sender = threading.Timer(0.05, lambda: (os.write(writer, json.dumps(CASE).encode()), os.close(writer)))
    sender.start()
    assert saved.read(Path(f"/dev/fd/{reader}")) == CASE
    os.close(reader)


def test_the_longest_history_is_read(tmp_path):
    before = [{"case": Conv2dCase(width=n + 1).fields(), "values": "uniform", "seed": n} for n in range(4096)]
    data = CASE | {"before": before}
    (path := tmp_path / "case.py").write_text(f"REGRESSION = {data!r}\n".replace(", ", ",\n        "))
    assert saved.read(path) == data


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_long_regression_means_what_a_short_one_does(tmp_path, newline):
    odd = {"it's": ['"True", ]', "# None", "é\\\n\U0001f600", "", -1e-05, True, False, None, [], {}]}
    sources = [path.read_text() for path in Path(__file__).parents[1].glob("regressions/*.py")]
    sources.append(f"REGRESSION = {pprint.pformat(odd)[:-1]},  # isn't it\n}}\n'''Don't.\n'''\n")
    assert len(sources) > 10
    for source in sources:
        (short := tmp_path / "short.py").write_text(source, encoding="utf-8", newline=newline)
        (long := tmp_path / "long.py").write_text(source + PADDING, encoding="utf-8", newline=newline)
        assert repr(saved.read(long)) == repr(saved.read(short))


def test_a_long_regression_that_is_not_plain_data_says_where(tmp_path):
    (path := tmp_path / "case.py").write_text("import os\nREGRESSION = {\n'seed': os.getpid()}" + PADDING)
    assert "line 3 is not plain data. Above 64 KB" in refusal(path)
