"""Prints pyproject.toml's requirements, and those of the extras named, each pinned to its lower bound."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
requirements = [*settings["build-system"]["requires"], *settings["project"]["dependencies"]]
for extra in sys.argv[1:]:
    requirements += settings["project"]["optional-dependencies"][extra]
for requirement in requirements:
    package, separator, marker = requirement.partition(";")
    print(package.replace(">=", "=="), separator, marker, sep="")
