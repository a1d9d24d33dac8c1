"""Code that is instrumented for coverage never causes a finding."""

import functools
import itertools

import pytest
from fakes import Fake, needs, target_of
from hunting import copier

from kerneldiff.findings import regression
from kerneldiff.findings.alterations import Dismissed
from kerneldiff.findings.triage import triage
from kerneldiff.model.finding import Finding, Reproducer, Sighting
from kerneldiff.model.trial import Trial

# A target at the top level would be collected.
target = functools.cache(lambda: target_of("pool2d"))


class Probing(Fake):
    """`fails` is also told whether probes are in, and whether our driver settings are."""

    def judge(self, case, trial):
        tuned = self.is_tuned(trial.mode)
        return self.fails(case, tuned and trial.probes != "none", tuned)


def verdict_on(fails, kind="wrong-value", probes="all", **fields):
    trial = Trial(target().space.parse({"width": 20, "channels": 9} | fields), probes=probes)
    return triage(
        Probing(target(), fails=lambda *a: fails(*a) and kind), Sighting(trial, [kind], [], 0, 0), []
    )


@pytest.mark.parametrize("probes", ["launcher", "all"])
@pytest.mark.parametrize("kind", ["wrong-value", "crash", "hang", "build-error"])
def test_a_failure_that_needs_probes_is_dismissed(kind, probes):
    assert verdict_on(lambda c, probed, tuned: probed and c.width > 3, kind, probes) == Dismissed("probes")


def test_so_is_one_that_comes_and_goes():
    turns = itertools.cycle([True, False, False])
    assert verdict_on(lambda c, probed, tuned: probed and next(turns)) == Dismissed("probes")


@pytest.mark.parametrize("probes", ["none", "all"])
def test_one_that_never_comes_again_is_not_blamed_on_them(probes):
    assert verdict_on(lambda *_: False, probes=probes) == Dismissed("unconfirmed")


def test_our_settings_and_slowness_keep_their_names():
    assert verdict_on(lambda c, probed, tuned: tuned) == Dismissed("our settings")
    slow = verdict_on(lambda c, probed, tuned: probed and c.width > 50_000, "hang", width=90_000)
    assert slow == Dismissed("slow")


def test_a_real_fault_beside_one_of_probes_is_shrunk_without_them():
    finding = verdict_on(lambda c, probed, tuned: probed or c.channels > 6)
    assert (finding.shrunk, needs(target(), finding)) == (True, {"channels": 7})


def test_a_regression_file_does_not_mention_them(tmp_path):
    ref = copier(tmp_path)
    first, last = (Trial(ref.load().space.parse({"width": width}), probes="all") for width in (2, 3))
    finding = Finding("crash", ["crash"], Reproducer(last, (first,)), "a case", "", id="it")
    text = regression.render(ref, finding, tmp_path)
    assert "'before'" in text
    assert "probes" not in text
