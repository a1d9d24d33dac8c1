"""A batch of given cases: examples, a stored corpus, or what another search has found."""

from ..model.trial import Outcome
from .batch import FAILED, PASSED, STOPPED_BY_KNOWN
from .corpus import EXAMPLE, Entry
from .fuzzer import Fuzzer


class Replay(Fuzzer):
    def _search(self) -> None:
        trials, verdicts = self._trials, self._result.verdicts
        for seed in self._batch.seeds:
            self._space.recall(seed.trial.choices)
            verdicts.append(FAILED)
            trial, credit = trials.like(seed.trial, seed.trial.case), self._builds.credit
            point = trials.run(trial, may_build=True, learn=trial.mode == "plain")
            # These builds were not the search's choice.
            self._builds.credit = credit
            verdict = _verdict(point.outcome)
            if seed.example is not None and point.outcome.lifted and point.outcome.status != "unsupported":
                # An example's verdict is the user's own build's.
                verdict = _verdict(trials.on_true_build(trial))
            verdicts[-1] = verdict
            if seed.example is not None and verdicts[-1] == PASSED and point.features:
                entry = Entry(
                    point.trial, point.work, judged=True, pins=dict.fromkeys(self._space.free, True)
                )
                self._feedback.corpus.entries[f"{EXAMPLE}{seed.example}"] = entry
            self._sample()
            if trials.late:
                break


def _verdict(outcome: Outcome) -> str:
    if outcome.symptoms:
        return FAILED
    return PASSED if outcome.status == "judged" else outcome.reason or STOPPED_BY_KNOWN
