"""Finds the defines that cannot be lifted, by trying."""

from collections.abc import Callable, Sequence


def culprits(names: Sequence[str], sound: Callable[[Sequence[str]], bool]) -> list[str]:
    """Those without which the rest can be lifted. It is known that lifting all is not `sound`, and lifting none is."""
    lifted: list[str] = []

    def among(some: Sequence[str], *, guilty: bool) -> list[str]:
        if not guilty and sound([*lifted, *some]):
            lifted.extend(some)
            return []
        if len(some) == 1:
            return list(some)
        first = among(some[: len(some) // 2], guilty=False)
        return first + among(some[len(some) // 2 :], guilty=not first)

    return among(names, guilty=True) if names else []
