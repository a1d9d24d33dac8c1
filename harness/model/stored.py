"""The stored form of any of the model's dataclasses: JSON that follows its annotations.

A key that is missing takes the field's default, and one that is unknown is passed over. So a new field needs
a default, and nothing more.

msgspec converts and validates. The text is left to `json`, which keeps NaN, integers of any size, and the lone
surrogates that stand for a path's or a compiler's undecodable bytes. msgspec's own JSON does not.
"""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection
from typing import Any, TypeVar, get_origin

import msgspec

T = TypeVar("T")


def dumps(value: Any, *, without: Collection[str] = (), **extra: object) -> str:
    kept = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.name not in without}
    return json.dumps(msgspec.to_builtins(kept | extra, enc_hook=_plain))


def loads(text: str, kind: type[T]) -> T:
    """Raises ValueError, with the place, if the text holds no such value."""
    try:
        return msgspec.convert(_frozen(json.loads(text)), kind, dec_hook=_counter)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _plain(value: object) -> object:
    """A case's field may be of a subclass, such as NumPy's float64."""
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(f"{value!r} cannot be stored")


def _frozen(data: Any) -> Any:
    """Where no annotation asks for a list, an array was a tuple: the values of a case's fields are hashable."""
    if isinstance(data, dict):
        return {key: _frozen(each) for key, each in data.items()}
    return tuple(map(_frozen, data)) if isinstance(data, list) else data


def _counter(kind: Any, data: object) -> object:
    if get_origin(kind) is not Counter:
        raise NotImplementedError(kind)
    return Counter(msgspec.convert(data, dict[str, int]))
