"""One campaign over several targets, workers and devices."""

from projects import CORRECT, TINY, WRONG

# Stands in for a driver's fault: only Oclgrind's compiler takes the wrong branch.
ONLY_ON_OCLGRIND = f"\n#ifdef SIMULATED\n{WRONG}\n#else\n{CORRECT}\n#endif"


def test_two_workers_see_one_fault_and_give_one_finding(project, quick_device):
    project.target(WRONG, sizes=TINY)
    project.target(CORRECT, "sound")
    assert project.fuzz("test_copy.py", "test_sound.py", "--workers=2").status == 1
    assert [(len(target["findings"]), target["cases"] >= 60) for target in project.summary["targets"]] == [
        (1, True),
        (0, True),
    ]


def test_max_findings_ends_the_run(project, quick_device):
    project.target(WRONG, sizes=TINY)
    project.target(WRONG, "other", sizes=TINY)
    assert (
        project.fuzz("test_copy.py", "test_other.py", "--max-findings=1", "--for=1h", cases=10**9).status == 1
    )
    assert len(project.findings) == 1


def test_finding_says_on_which_devices_it_shows(project, compiling_device, oclgrind):
    path = project.target(ONLY_ON_OCLGRIND, "drivers", sizes=TINY)
    defines = "defines={'SIMULATED': 'Oclgrind' in device.queue.device.name}"
    path.write_text(path.read_text().replace('"copy")', f'"copy", {defines})'))
    both = (f"--device={compiling_device.label}", f"--device={oclgrind.label}")
    assert project.fuzz("test_drivers.py", *both, cases=20).status == 1
    assert [finding["devices"] for finding in project.findings] == [
        {compiling_device.label: "passes", oclgrind.label: "fails"},
    ]
    assert f"On {compiling_device.label}: passes" in project.findings[0]["message"]
