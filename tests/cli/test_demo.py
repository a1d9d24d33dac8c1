from kerneldiff.targets.defects import defects_named


def test_a_defect_outside_the_default_set_is_planted_by_name_and_replays(project, quick_device):
    result = project.run("demo", "N2", "--workers", "1", "--seed", "1", "--regressions", "saved")
    assert result.status == 0, result.output
    assert "Found 1 of 1" in result.output
    (saved,) = (project.root / "saved").glob("test_N2_*.py")
    assert project.run("replay", saved, "--defect", "N2").status == 1
    assert project.run("replay", saved).status == 0


def test_an_unknown_defect_is_refused(project):
    result = project.run("demo", "H1", "nothing")
    assert result.status == 2
    assert f"Choose from: {', '.join(f'H{number}' for number in range(1, 14))}." in result.output


def test_named_defects_come_once_each_in_their_own_order():
    assert [defect.name for defect in defects_named(["H10", "H2", "H10"])] == ["H2", "H10"]
