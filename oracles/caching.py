"""Properties that are worked out once."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")


class _Unlocked(cached_property[T]):
    """Before Python 3.12, the library's takes a lock, which costs more than most of a case's properties do."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = instance.__dict__[self.attrname] = self.func(instance)
        return value


# Type checkers know the library's by its name.
if TYPE_CHECKING:
    cached = cached_property
else:
    cached = _Unlocked
