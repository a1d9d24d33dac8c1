"""The builds that one batch can use, and what it learns of each new one: which fields choose it."""

from collections.abc import Callable

from ..model.trial import Outcome
from ..oracles.fields import Fields
from ..strategies.space import Space
from .builds import FIRST_HITS, MOST_BUILDS, Build, Builds
from .pairs import Pairs
from .points import Point

# The neighbours of a case are run, to learn what chooses its build, up to this much work.
LEARNING_WORK = 1 << 21

# Runs a point's neighbour, with no new build allowed. None if there is no time for that.
Neighbour = Callable[[Point, Fields], Outcome | None]


class Stock:
    """`keys` and `variants` are by whether the builds have probes. `pin_names` are the fields that choose any build."""

    def __init__(self, builds: Builds, space: Space, neighbour: Neighbour, *, probed: bool):
        self._builds, self._space, self._neighbour, self._probed = builds, space, neighbour, probed
        self._index()

    def _index(self) -> None:
        builds = self._builds
        forms = {probed: builds.in_form(probed) for probed in (False, True)}
        self.keys = {p: builds.broken.union(*(build.keys for build in each)) for p, each in forms.items()}
        self.variants = {p: {v for build in each for v in build.variants} for p, each in forms.items()}
        self.pairs = Pairs(self.variants[self._probed])
        self.pin_names = sorted({name for build in builds.table.values() for name in build.pins})

    def note(self, point: Point, *, learn: bool) -> None:
        """The point has run on its build. `learn` adds a new one to the table."""
        builds, outcome, probed = self._builds, point.outcome, point.trial.probes == "all"
        if build := builds.table.get((*outcome.builds, *outcome.kernels)):
            build.hits += 1
            if point.work < build.least_work:
                build.smallest, build.least_work = point.fields, point.work
            if outcome.lifted and point.work <= LEARNING_WORK:
                # The pins wander over all that leads to the build.
                build.pins = {name: point.fields[name] for name in build.pins}
            if probed not in build.forms:
                build.forms |= {probed}
                self._index()
            return
        if "build-error" in outcome.kinds and len(builds.broken) < 4 * MOST_BUILDS:
            builds.broken |= frozenset(outcome.builds)
        if learn and outcome.kernels:
            builds.add(self._studied(point))
            self._index()

    def _studied(self, point: Point) -> Build:
        space, outcome, names, cheap = self._space, point.outcome, self.pin_names, point.work <= LEARNING_WORK
        if cheap and not self._builds.compiles_most_of(space):
            names = [name for name in space.free if self._chooses(name, point)]
        build = Build(
            {name: point.fields[name] for name in names}, outcome.builds, outcome.kernels, outcome.variants
        )
        build.smallest, build.least_work = point.fields, point.work
        build.forms = frozenset({point.trial.probes == "all"})
        build.roomy = bool(outcome.lifted) and any(
            n in space.free and n not in names for n in space.roles.axes
        )
        build.owed = FIRST_HITS * (build.roomy and cheap)
        return build

    def _chooses(self, name: str, point: Point) -> bool:
        """Whether the field leads to the point's build."""
        fields, signature = point.fields, (*point.outcome.builds, *point.outcome.kernels)
        domain, value = self._space.domain(fields, name), fields[name]
        others = list((domain.values or (domain.floor,))[:4])
        if domain.ordered and domain.values:
            at = domain.place(value)
            others = [*domain.values[at + 1 : at + 2], *domain.values[:1]]
        for other in others:
            # A change that drags other fields along cannot tell which of them matters.
            neighbour = self._space.changed(fields, {name: other}) if other != value else None
            dragged = neighbour and any(
                neighbour[n] != fields[n] for n in self.pin_names if self._space.leaders[n] != name
            )
            if neighbour and not (dragged and name not in self.pin_names):
                if (outcome := self._neighbour(point, neighbour)) is None:
                    return name in self.pin_names
                if outcome.status == "deferred" or (
                    outcome.kernels and (*outcome.builds, *outcome.kernels) != signature
                ):
                    return True
        return False
