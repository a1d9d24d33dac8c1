import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import kerneldiff
import kerneldiff.oracles

ROOT = Path(__file__).parents[2]
PACKAGES = {
    "harness": "kerneldiff",
    **{name: f"kerneldiff.{name}" for name in ("kernels", "oracles", "strategies")},
}


def imports(folder):
    """Every import in a folder, as (module, name). The standard library and the folder itself are left out."""
    for path in (ROOT / folder).rglob("*.py"):
        package = [*PACKAGES[folder].split("."), *path.relative_to(ROOT / folder).parts[:-1]]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = package[: len(package) + 1 - node.level] if getattr(node, "level", 0) else []
                for alias in node.names:
                    own = [alias.name] if isinstance(node, ast.Import) else [node.module] * bool(node.module)
                    module = ".".join(base + own)
                    inside = folder != "harness" and module.startswith(PACKAGES[folder])
                    if module.split(".")[0] not in sys.stdlib_module_names and not inside:
                        yield module, alias.name


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [("oracles", ("numpy", "ml_dtypes")), ("strategies", ("numpy", "hypothesis", "kerneldiff.oracles"))],
)
def test_a_lower_layer_imports_only_what_lies_below_it(folder, allowed):
    modules = {".".join(pair) for pair in imports(folder)}
    assert "numpy.numpy" in modules
    assert {module for module in modules if not module.startswith(allowed)} == set()


def test_the_harness_does_not_import_the_kernels():
    assert [pair for pair in imports("harness") if ".".join(pair).startswith("kerneldiff.kernels")] == []


def test_the_kernels_use_only_the_public_api_and_no_oracle():
    cases = {("kerneldiff.oracles", name) for name in kerneldiff.oracles.__all__ if name.endswith("Case")}
    assert set(imports("kernels")) - cases == {("numpy", "numpy"), ("kerneldiff", "kerneldiff")}


def test_every_public_name_loads():
    assert all(getattr(kerneldiff, name).__name__ == name for name in kerneldiff.__all__)


def test_the_wheel_lacks_no_file_and_installs_only_kerneldiff(tmp_path):
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = {
        f"{package.replace('.', '/')}/{path.relative_to(tmp_path / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files
