"""Case types whose tensors can each have a type of their own."""

from dataclasses import dataclass
from typing import Any

from .case import Case
from .fields import When, feature

FLOAT_TYPES = ("f32", "f16", "bf16")


def own_type(*others: str, when: When | None = None) -> Any:
    """Declare the field NAME_dtype. With None, that tensor has the case's `dtype`."""
    return feature(None, *FLOAT_TYPES, *others, when=when)


@dataclass(frozen=True, kw_only=True)
class TypedCase(Case):
    dtype: str = feature(*FLOAT_TYPES)

    def dtype_of(self, tensor: str) -> str:
        own: str | None = getattr(self, f"{tensor}_dtype")
        return own or self.dtype

    def _words(self, *flags: str) -> list[str]:
        """The types, and the fields among `flags` that are not at their defaults."""
        own = [f"{n[:-6]} {value}" for n, value in self.fields().items() if n.endswith("_dtype") and value]
        changed = {n: getattr(self, n) for n in flags if getattr(self, n) != getattr(type(self), n)}
        return [self.dtype, *own, *(n if value is True else f"{n} {value}" for n, value in changed.items())]
