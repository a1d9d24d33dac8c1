"""`kerneldiff init`."""

import shlex
from importlib import resources
from pathlib import Path

import click

from ..files import write_whole
from .options import CannotTest


def write_starter(operator: str, folder: Path) -> None:
    target = folder / f"test_{operator}.py"
    files = {target: f"{operator}.py.txt", folder / f"{operator}.cl": f"{operator}.cl"}
    if taken := [str(path) for path in files if path.exists()]:
        raise CannotTest(f"Nothing was written, because this exists already: {', '.join(taken)}.")
    for path, starter in files.items():
        try:
            write_whole(path, resources.files(__package__).joinpath("starters", starter).read_bytes())
        except OSError as error:
            raise CannotTest(f"Cannot write {path}: {error.strerror}.") from None
        click.echo(f"Wrote {path}")
    click.echo(f"Run it with `kerneldiff fuzz {shlex.quote(str(target))}` or with `pytest -n auto`.")
