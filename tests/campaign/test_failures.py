"""The way of a failure through a campaign: its queue, its verdict, its devices and later nights."""

from contextlib import closing

import pytest
from simulation import EXPLANATION, Kernel, Simulation, info, raising

from kerneldiff.campaign import triage
from kerneldiff.campaign.settings import MOST_FINDINGS_A_TARGET
from kerneldiff.campaign.store import Store
from kerneldiff.errors import Stopped
from kerneldiff.findings.alterations import Dismissed
from kerneldiff.findings.triage import Duplicate
from kerneldiff.model.regions import Region
from kerneldiff.model.signature import Signature
from kerneldiff.model.trial import Trial
from kerneldiff.search.batch import BatchResult


def statuses(record):
    return [
        (finding.reproducer.trial.case["channels"], finding.status) for finding in record.findings.values()
    ]


def as_known(sighting, known, limit):
    """What triage says of a failure that was queued before its finding was made."""
    return Dismissed("known") if any(each.trial.case == sighting.trial.case for each in known) else None


def test_target_waits_for_its_triage_while_the_others_go_on(project):
    faulty = Kernel([3], seconds={"triage": 5, "diagnose": 2}, answers={"triage": as_known})
    pool = Simulation(project, 2, faulty=faulty, sound=Kernel())
    pool.run(20)
    start, end = pool.made("triage")[0].start, pool.made("diagnose")[0].end
    assert {call.target for call in pool.made("search") if start <= call.start < end} == {"sound"}
    assert pool.made("search", "faulty")[-1].start > end


def test_slots_that_see_one_fault_give_one_finding(project):
    pool = Simulation(project, 4, copy=Kernel([3], seconds={"triage": 1}, answers={"triage": as_known}))
    record = pool.run(10)["copy"]
    assert [call.start for call in pool.made("triage")] == [1, 2, 3, 4]
    assert (statuses(record), record.pending, len(project.regressions)) == ([(3, "failing")], [], 1)


def test_max_findings_waits_only_for_the_explanation(project):
    one, other = Kernel([3], seconds={"diagnose": 2}), Kernel([4], seconds={"triage": 50})
    pool = Simulation(project, 3, one=one, other=other, sound=Kernel(seconds={"search": 50}))
    records = pool.run(3600, max_findings=1)
    assert [finding.explanation for record in records.values() for finding in record.failing] == [
        [EXPLANATION]
    ]
    assert pool.now() == 3 and records["other"].pending


def test_target_stops_at_its_most_findings(project):
    record = Simulation(project, copy=Kernel(list(range(1, 15)))).run(3600)["copy"]
    assert len(record.failing) == len(project.regressions) == MOST_FINDINGS_A_TARGET
    assert record.notes == ["The search stopped early: mend these findings first."]


def test_failures_that_never_make_a_finding_end_in_an_error(project, monkeypatch):
    monkeypatch.setattr(triage, "MOST_TRIAGES", 5)
    pool = Simulation(project, copy=Kernel([3], answers={"triage": lambda *_: Dismissed("slow")}))
    assert "stopped early" in pool.run(3600)["copy"].error
    assert (len(pool.made("triage")), pool.state.exit_status()) == (5, 2)


def test_duplicate_widens_its_finding_and_the_regression_file(project):
    def duplicate(sighting, known, limit):
        return known and Duplicate(known[0].id, ["crash"], Region({"channels": 7}), Signature())

    pool = Simulation(project, copy=Kernel([3, 7, 9], answers={"triage": duplicate}))
    (finding,) = pool.run(10)["copy"].failing
    assert (finding.kinds, len(finding.regions), len(pool.made("triage"))) == (["crash", "wrong-value"], 2, 2)
    assert "'crash'" in project.regressions[0].read_text()


@pytest.mark.parametrize(
    ("why", "note", "setting"),
    [
        ("needs alignment", "aligned buffers", lambda call: call.arguments[0].feedback.align),
        ("slow", "kept smaller", lambda call: call.arguments[0].feedback.reach_limit),
        ("our settings", "driver settings", lambda call: call.executor.untuned),
    ],
)
def test_dismissed_failure_changes_the_later_batches(project, why, note, setting):
    kernel = Kernel([3], answers={"triage": lambda *_: kernel.faults.clear() or Dismissed(why)})
    pool = Simulation(project, copy=kernel)
    record = pool.run(2)["copy"]
    before, after = map(setting, pool.made("search"))
    assert before != after and note in record.notes[0] and not record.findings


def failing(pool, text, *probes):
    """The first batches each give a failure, with those probes."""

    def search(batch):
        if len(pool.made("search")) <= len(probes):
            trial = Trial(
                pool.targets[0].ref.load().space.parse({}), probes=probes[len(pool.made("search")) - 1]
            )
            return BatchResult(batch.feedback, trial, ["hang" if text else "wrong-value"], text=text)

    pool.kernels["copy"].answers["search"] = search
    return pool.run(5)["copy"]


@pytest.mark.parametrize(("limit", "hurried"), [("1.5", True), ("10", False)])
def test_slow_case_limits_work_only_if_it_had_the_whole_timeout(project, limit, hurried):
    pool = Simulation(project, copy=Kernel(answers={"triage": lambda *_: Dismissed("slow")}))
    record = failing(pool, f"No end to kernel copy within {limit} s.", "none")
    before, after = (call.arguments[0] for call in pool.made("search")[:2])
    assert (before.hasty, after.hasty, bool(record.notes)) == (True, not hurried, not hurried)
    assert (after.feedback.reach_limit == before.feedback.reach_limit) == hurried


@pytest.mark.parametrize("probes", [("all", "all"), ("all", "launcher"), ("launcher", "all")], ids=str)
def test_failure_that_cannot_be_brought_back_counts_only_if_seen_without_kernel_probes(project, probes):
    pool = Simulation(project, copy=Kernel(answers={"triage": lambda *_: Dismissed("unconfirmed")}))
    record = failing(pool, "", *probes)
    assert (len(record.findings), len(record.unconfirmed)) == ((1, 0) if "launcher" in probes else (0, 2))


@pytest.mark.parametrize(("times", "findings", "unconfirmed"), [(1, [], 1), (2, [0.0], 0), (3, [0.0], 0)])
def test_failure_that_cannot_be_brought_back_is_a_finding_the_second_time(
    project, times, findings, unconfirmed
):
    def dismiss(*_):
        kernel.faults.pop()
        return Dismissed("unconfirmed")

    kernel = Kernel([3] * times, answers={"triage": dismiss})
    record = Simulation(project, copy=kernel).run(10)["copy"]
    assert ([finding.rate for finding in record.failing], len(record.unconfirmed)) == (findings, unconfirmed)


def test_finding_is_tried_on_every_device_and_only_its_own_can_mend_it(project):
    pool = Simulation(project, kernels=Kernel([3]), drivers=Kernel([3], only_on="b"))
    a, b = info("a").label, info("b").label
    assert [record.failing[0].devices for record in pool.run(10, devices="ab").values()] == [
        {a: "fails", b: "fails"},
        {a: "passes", b: "fails"},
    ]
    assert statuses(pool.run(2, devices="a")["drivers"]) == [(3, "failing")]
    pool.kernels["drivers"].faults.clear()
    assert statuses(pool.run(2, devices="b")["drivers"]) == [(3, "fixed")]


def test_finding_is_still_failing_then_fixed_then_back(project):
    pool = Simulation(project, copy=(kernel := Kernel()))
    for night, (faults, status) in enumerate(
        [([3], "failing"), ([3], "failing"), ([], "fixed"), ([3], "failing")], 1
    ):
        kernel.faults = faults
        record = pool.run(2)["copy"]
        assert (statuses(record), pool.state.exit_status()) == ([(3, status)], len(faults))
        assert (record.tally.cases, record.cases_in_last_run) == (200 * night, 200)
    assert [finding.regression for finding in record.failing] == list(map(str, project.regressions))


def test_failure_is_stored_before_it_is_shrunk(project):
    def power_cut(*_):
        kept.append(path.read_bytes())
        raise RuntimeError("the lights went out")

    kept, path = [], project.out / "campaign.sqlite"
    pool = Simulation(project, copy=(kernel := Kernel([3], answers={"triage": power_cut})))
    with pytest.raises(RuntimeError):
        pool.run()
    assert pool.state.problems() == ["The run ended early. the lights went out"]
    path.write_bytes(kept[0])
    assert project.run("report").status == 0
    assert [seen["kind"] for seen in project.summary["targets"][0]["pending"]] == ["wrong-value"]
    kernel.answers.clear()
    assert [finding.seed for finding in pool.run(2, seed=2)["copy"].failing] == [1]


def test_counts_are_stored_as_the_run_goes(project):
    def look(batch):
        with closing(Store(project.out)) as store:
            lost.append(pool.now() - store.state.records[0].tally.cases / 100)

    lost, pool = [], Simulation(project, copy=Kernel(answers={"search": look}))
    pool.run(40)
    assert 0 < max(lost) <= 16


@pytest.mark.parametrize("edit", ["", "# Seen on the build machine too.\n"], ids=["untouched", "edited"])
def test_regression_is_saved_before_its_explanation_and_gets_it_unless_edited(project, edit):
    pool = Simulation(project, copy=(kernel := Kernel([3], answers={"diagnose": raising(Stopped)})))
    assert [finding.explanation for finding in pool.run()["copy"].failing] == [[]]
    (path,) = project.regressions
    path.write_text(unexplained := path.read_text() + edit)
    kernel.answers.clear()
    assert [finding.explanation for finding in pool.run(2)["copy"].failing] == [[EXPLANATION]]
    later = path.read_text()
    assert EXPLANATION not in unexplained
    if not edit:
        path.unlink()
        (project.out / "campaign.sqlite").unlink()
        pool.run(2)
        assert EXPLANATION in later
    assert later == (unexplained if edit else path.read_text())
