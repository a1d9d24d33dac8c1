"""Builds the changed programs that the search runs: with probes, with lifted defines, or without optimisation.

One that does not build gives way to a plainer one, and at last to the user's own.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyopencl as cl

from ..lifting.blame import culprits
from ..lifting.plan import Plan
from ..model.trial import Roughness
from . import builtins, diagnostics
from .instrumented import Instrumenter, instrumenter
from .programs import Deferred, Program, Programs, Request
from .readings import Readings, without_defines
from .sources import Source
from .values import Values


class Form(NamedTuple):
    """A `rough` build is not optimised, and has no probes."""

    plan: Plan | None = None
    probed: bool = False
    rough: bool = False


def forms_of(plan: Plan | None, *, probed: bool, rough: Roughness) -> list[Form]:
    """Any of these will do. If none exists, the last is built."""
    return [Form(plan, probed)] * (rough != "always") + [Form(plan, rough=True)] * (rough != "no")


class Altered:
    def __init__(self, programs: Programs, readings: Readings, values: Values):
        self._programs, self._toolchain = programs, programs.toolchain
        self._readings, self._values = readings, values
        self._built: dict[object, Program] = {}

    def _key(self, request: Request, form: Form) -> object:
        what = (form.plan.key, request.folder, without_defines(request).include) if form.plan else request
        return what, self._toolchain.forced(), form.probed, form.rough

    def known(self, request: Request, forms: Sequence[Form]) -> Program | None:
        for form in forms:
            if not any(form):
                program = self._programs.known(request)
            elif (program := self._built.get(self._key(request, form))) and program.source.edited():
                program = None
            if program:
                return program
        return None

    def build(self, request: Request, forms: Sequence[Form], *, only_cached: bool) -> Program | None:
        """None if it has turned out that fewer defines can be lifted, so that the request needs a new plan."""
        for form in forms[:-1]:
            with suppress(Deferred):
                return self._keep(request, form, only_cached=True)
        return self._keep(request, forms[-1], only_cached)

    def _keep(self, request: Request, form: Form, only_cached: bool) -> Program | None:
        if not any(form):
            return self._programs.build(request, only_cached=only_cached)
        if form.plan and self._readings.hold(request):
            return None
        source, key = self._programs.source(request), self._key(request, form)
        self._built.pop(key, None)
        program = self._build(request, source, form, only_cached)
        if program and form.plan:
            program = dataclasses.replace(program, key=form.plan.key)
        # If a file was written meanwhile, there is no knowing which version the compiler read.
        if program and not source.dependencies.watch.touched():
            self._built[key] = program
        return program

    def _build(self, request: Request, source: Source, form: Form, only_cached: bool) -> Program | None:
        toolchain, plan = self._toolchain, form.plan
        probes = instrumenter(source, request.folder, toolchain) if form.probed else None
        own = None if plan else self._programs.known(request)
        while (plan or form.rough or (probes and probes.rewrite)) and not (own and own.failure):
            digest = self._digest(source, form, probes)
            if not (built := toolchain.load(source, digest)):
                if only_cached:
                    raise Deferred
                built, log = self._compile(request, source, form, probes)
                toolchain.store(source, digest, built)
            if built:
                # Its log speaks of code that the user never wrote.
                layout = probes.rewrite.layout if probes and probes.rewrite else None
                return Program(
                    request.key(), source, built, "", layout=layout, gap=probes.gap if probes else ""
                )
            if plan or not form.rough:
                own = own or self._programs.build(request, only_cached=False)
            if own and plan and (names := self._unliftable(request, source, form, own, log)):
                self._readings.hold(request, names)
                return None
            if form.rough:
                return self._programs.judged(request, source, None, log)
            if probes and probes.rewrite and not (own and own.failure):
                probes.retreat(log)
        own = own or self._programs.build(request, only_cached=only_cached)
        return dataclasses.replace(own, gap=probes.gap if probes and not own.failure else "")

    def _digest(self, source: Source, form: Form, probes: Instrumenter | None) -> str | None:
        """A lifted build's is the same for all of its cases."""
        what: object = source.digest
        if form.plan:
            what = source.dependencies.digest, self._toolchain.forced(), self._values.shared, form.plan.key
        parts = what, probes and probes.rewrite and probes.rewrite.digest, form.rough
        return source.digest and hashlib.sha256(ascii(parts).encode()).hexdigest()

    def _unliftable(self, request: Request, source: Source, form: Form, own: Program, log: str) -> list[str]:
        """The defines whose lifting makes the build go otherwise than the user's own. `log` is that of the form."""
        plan, wanted = form.plan, _complaints(own.log) if own.failure else None
        assert plan

        def sound(names: Sequence[str]) -> bool:
            built, log = self._compile(request, source, Form(plan), None, names)
            return (None if built else _complaints(log)) == wanted

        if _complaints(log) == wanted or (form != Form(plan) and sound(plan.names)):
            return []
        return culprits(plan.names, sound)

    def _compile(
        self,
        request: Request,
        own: Source,
        form: Form,
        probes: Instrumenter | None,
        names: Sequence[str] | None = None,
    ) -> tuple[cl.Program | None, str]:
        """With `names`, only those of the plan's are lifted."""
        source = own
        try:
            if plan := form.plan:
                names = plan.names if names is None else names
                lifted = dataclasses.replace(without_defines(request), defines=plan.spelt(names))
                source = self._values.reaching(self._programs.source(lifted), plan, names)
            if probes and probes.rewrite:
                source = probes.source(source)
        except OSError as error:
            if probes:
                probes.give_up(error)
            return None, str(error)
        if form.rough:
            source = dataclasses.replace(source, options=("-cl-opt-disable", *source.options))
        if self._builtins and own.dependencies.certain:
            built, log = self._toolchain.compile(self._builtins.before(source, own))
            if built or not self._builtins.to_blame(log):
                return built, log
        built, log = self._toolchain.compile(source)
        if built and own.dependencies.certain:
            self._builtins = None
        return built, log

    @functools.cached_property
    def _builtins(self) -> builtins.Builtins | None:
        return builtins.of_pocl() if self._toolchain.info.is_pocl else None


def _complaints(log: str) -> list[str]:
    """The first errors. The user's own log is cut short."""
    return [error.message for error in diagnostics.errors_in(log)[:3]]
