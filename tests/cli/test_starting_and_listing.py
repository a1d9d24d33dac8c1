import pytest

from kerneldiff.cli.main import STARTERS


@pytest.mark.parametrize("operator", STARTERS)
def test_init_writes_a_short_target_that_passes(project, quick_device, operator):
    assert project.run("init", operator, "new folder").status == 0
    target = project.root / "new folder" / f"test_{operator}.py"
    assert len(target.read_text().splitlines()) <= 12
    result = project.fuzz(target, cases=20)
    assert result.status == 0, result.output
    assert project.summary["targets"][0]["cases"] > 0


def test_init_overwrites_nothing(project):
    mine = project.write("pool2d.cl", "mine")
    result = project.run("init", "pool2d")
    assert result.status == 2
    assert "pool2d.cl" in result.output
    assert mine.read_text() == "mine"
    assert not (project.root / "test_pool2d.py").exists()


def test_list_shows_addresses_and_limits(project):
    project.target(options="mode=['max', 'avg'], pad_left=kd.same('pad_top')")
    address, operator, *limits = project.run("list", "test_copy.py").output.split()
    assert (address, operator) == ("test_copy.py::copy", "pool2d")
    assert {"kernel_h=1", "mode='max'|'avg'", "pad_left=pad_top"} <= set(limits)


def test_list_shows_the_bundled_targets_by_name(project):
    assert "conv_nhwc" in [line.split()[0] for line in project.run("list").output.splitlines()]


def test_devices_says_which_is_in_use(project, device):
    assert f"In use: {device.label}" in project.run("devices").output


def test_neighbouring_modules_of_one_name_stay_apart(project, quick_device):
    for folder in ("a", "b"):
        project.write(f"{folder}/sibling.py", f"NAME = '{folder}'")
        path = project.target(name=folder, python=f"import sibling; assert sibling.NAME == '{folder}'")
        path.rename(project.root / folder / path.name)
        (project.root / f"{folder}.cl").rename(project.root / folder / f"{folder}.cl")
    result = project.fuzz("a/test_a.py", "b/test_b.py", cases=10)
    assert result.status == 0, result.output
