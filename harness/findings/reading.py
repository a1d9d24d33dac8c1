"""Reads the data of a case file or a regression file. The limits keep any file to about a second."""

import ast
import json
import os
import re
import textwrap
from itertools import chain
from pathlib import Path
from typing import Any

from ..strategies import UsageError

MAX_FILE_BYTES = 16 << 20
# Launches in "before", each of which is checked against the target's limits.
MAX_BEFORE = 4096
# Room for those launches. Only the numbers of tensors come in larger quantities, and they are quicker to read.
MAX_VALUES, MAX_WORDS, MAX_LISTS, MAX_OBJECTS = 1_500_000, 400_000, 300_000, 20_000
# Far above what a tensor needs, and far below where copying or printing overflows the stack.
MAX_DEPTH = 40
# As long as a path can be.
MAX_STRING = 4096
# Python's parser takes seconds for each megabyte, so a longer regression file is read as JSON would be.
MAX_PARSED = 64 << 10

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_TOO_WORDY = f"it holds more than {MAX_WORDS:,} keys, strings and other words"
_ASSIGNMENT = re.compile(r"^REGRESSION *= *", re.MULTILINE)
# Every token that Python and JSON spell differently. An open string is taken too, so that it is scanned only once.
_WORD = re.compile(r"""'(?:[^'\\\n]++|\\.)*+'?|"(?:[^"\\\n]++|\\.)*+"?|#.*|True|False|None""")
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_LAST_COMMA = re.compile(r",(?=\s*+[\]}])")
_ESCAPED = str.maketrans({c: f"\\u{ord(c):04x}" for c in ',"\\' + "".join(map(chr, range(32)))})


def read(path: Path) -> dict[str, Any]:
    """The file's data. A regression file is parsed, never run."""
    try:
        text = _text(path)
        if sum(map(text.count, ",[{")) > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES:,} values")
        if text.count("[") > MAX_LISTS:
            raise ValueError(f"it holds more than {MAX_LISTS:,} lists")
        if text.count('"') + text.count("'") > 2 * MAX_WORDS:
            raise ValueError(_TOO_WORDY)
        data = _literal(text) if path.suffix == ".py" else json.loads(text)
        _check_size(data)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (RecursionError, MemoryError):  # Python's parser reports a full stack as the latter
        raise UsageError(f"{path} is damaged: {_TOO_DEEP}") from None
    except (ValueError, TypeError, SyntaxError, OverflowError) as error:
        raise UsageError(f"{path} is damaged: {textwrap.shorten(str(error)[:400], 300)}") from None
    if not isinstance(data, dict):
        raise UsageError(f'{path} is damaged: it must hold an object with "target" and "case".')
    if isinstance(before := data.get("before"), list) and len(before) > MAX_BEFORE:
        raise UsageError(f"{path} has {len(before):,} launches in 'before', and the limit is {MAX_BEFORE:,}.")
    return data


def _text(path: Path) -> str:
    # Opening a pipe would otherwise wait for a writer that may never come.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, so it is no case file.")
    if not content:
        raise ValueError("it is empty")
    return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def _literal(text: str) -> Any:
    if len(text) <= MAX_PARSED:
        for node in ast.parse(text).body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "REGRESSION":
                return ast.literal_eval(node.value)
    elif start := _ASSIGNMENT.search(text):
        try:
            return json.JSONDecoder().raw_decode(_as_json(text[start.end() :]))[0]
        except json.JSONDecodeError as error:
            line = text.count("\n", 0, start.end()) + error.lineno
            raise ValueError(
                f"line {line} is not plain data. Above {MAX_PARSED >> 10} KB, REGRESSION may hold only dicts, "
                "lists, strings, decimal numbers, True, False and None"
            ) from None
    raise ValueError("it assigns no REGRESSION")


def _as_json(source: str) -> str:
    spellings, parsed = dict(_CONSTANTS), 0

    def respell(match: re.Match[str]) -> str:
        nonlocal parsed
        if (word := match[0]) in spellings:
            return spellings[word]
        if word[0] == "#":
            return ""
        # A file has few different strings, so Python can read each of them.
        if (parsed := parsed + len(word)) > MAX_PARSED:
            raise ValueError(f"its different strings add up to more than {MAX_PARSED >> 10} KB")
        try:
            spellings[word] = f'"{ast.literal_eval(word).translate(_ESCAPED)}"'
        except SyntaxError:
            spellings[word] = "?"  # for JSON to refuse, if it lies inside the data
        return spellings[word]

    text, words = _WORD.subn(respell, source, count=MAX_WORDS + 1)
    if words > MAX_WORDS:
        raise ValueError(_TOO_WORDY)
    return _LAST_COMMA.sub("", text)


def _check_size(data: Any) -> None:
    level, objects = [data], 0
    for _ in range(MAX_DEPTH + 1):
        level = [value for value in level if type(value) is not float and type(value) is not int]
        if any(len(value) > MAX_STRING for value in level if type(value) is str):
            raise ValueError(f"it holds a string of more than {MAX_STRING:,} characters")
        level = [value for value in level if type(value) in (list, dict, tuple, set)]
        dicts = [value for value in level if type(value) is dict]
        if (objects := objects + len(dicts)) > MAX_OBJECTS:
            raise ValueError(f"it holds more than {MAX_OBJECTS:,} objects")
        if not (level := list(chain(*map(dict.values, dicts), chain.from_iterable(level)))):
            return
    raise ValueError(_TOO_DEEP)
