"""`kerneldiff onnx`."""

import dataclasses
import textwrap
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from ..campaign.record import State
from ..campaign.settings import FuzzTarget
from ..errors import Untestable
from ..networks.layer import Layer, Network
from ..networks.matching import Match, Objection, implements, match
from ..oracles.fields import Fields
from ..reports.text import number_of
from ..strategies import Operator, UsageError
from ..targets.target import Target
from .fuzzing import WIDTH, fuzz, fuzz_targets

# ONNX holds a length in an int64.
LONGEST = (1 << 63) - 1


@dataclass
class Share:
    """What one target gets. `matches` are by the layer's place in the network."""

    chosen: FuzzTarget
    target: Target
    matches: dict[int, list[Match]] = field(default_factory=dict)

    @property
    def address(self) -> str:
        ref = self.chosen.ref
        return ref.relative_to(Path.cwd()) if ref.is_file else ref.name

    @property
    def cases(self) -> list[Fields]:
        """Two layers may come to one case, as when they differ only in an activation that is not fused."""
        cases = (each.case for matches in self.matches.values() for each in matches)
        return list({repr(case): case for case in cases}.values())

    def implements(self, operator: Operator) -> bool:
        return implements(self.target.operator, operator)


def _say(text: str, indent: str = "") -> None:
    later = f"{indent}  "
    lines = textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
    click.echo("\n".join(lines))


def _lengths(dims: Sequence[str]) -> dict[str, int]:
    lengths = {}
    for text in dims:
        name, _, digits = text.rpartition("=")
        if not (name and digits.isdecimal() and len(digits) < 20 and 0 < int(digits) <= LONGEST):
            raise UsageError(
                f"--dim takes NAME=N with N from 1 to 2**63 - 1, as in --dim height=224, not {text!r}."
            )
        lengths[name] = int(digits)
    return lengths


def _read(model: Path, lengths: Mapping[str, int], shares: Sequence[Share]) -> Network:
    try:
        from ..networks.onnx_layers import read
    except ImportError as error:
        raise UsageError(
            f"Reading a model needs the onnx package ({error}). Install kerneldiff's `onnx` extra."
        ) from None
    return read(model, lengths, lambda operator: any(share.implements(operator) for share in shares))


def _shares(targets: Sequence[str]) -> list[Share]:
    shares = []
    for chosen in fuzz_targets(targets):
        try:
            shares.append(Share(chosen, chosen.ref.load()))
        except Untestable as reason:
            click.echo(f"{chosen.label}: skipped: {reason}")
    return shares


def _match(share: Share, layer: Layer) -> list[Match] | Objection:
    try:
        return match(share.target.space, layer)
    except Exception:
        # It runs the user's where=.
        raise UsageError(f"Offering a layer to {share.address} raised:\n{traceback.format_exc()}") from None


def _distribute(network: Network, shares: Sequence[Share]) -> dict[str, list[str]]:
    """Give each layer to the targets that accept it. Returns the names of the other nodes, by reason."""
    refused = {reason: list(names) for reason, names in network.unread.items()}
    for place, (layer, names) in enumerate(network.layers):
        objections = []
        for share in shares:
            if share.implements(layer.operator):
                if isinstance(result := _match(share, layer), Objection):
                    objections.append((result.distance, f"{share.chosen.label}: {result.text}"))
                else:
                    share.matches[place] = result
        if not any(place in share.matches for share in shares):
            absent = (0, f"there is no {layer.operator.name} target")
            refused.setdefault(min(objections, key=lambda o: o[0], default=absent)[1], []).extend(names)
    return refused


def _show_share(share: Share) -> None:
    changes = Counter(
        change
        for matches in share.matches.values()
        for change in dict.fromkeys(change for each in matches for change in each.changes)
    )
    notes = "".join(f"; {count} with {change}" for change, count in changes.items())
    _say(f"{share.address} accepts {number_of(len(share.matches), 'layer')}{notes}")


def _show_examples(share: Share, network: Network) -> None:
    """As Python. A field is left out where `examples=` would give it the same value."""
    space, lines = share.target.space, []
    for case in share.cases:
        for place, matches in share.matches.items():
            for each in (each for each in matches if each.case == case):
                lines.append(f"    # {'; '.join([', '.join(network.layers[place][1]), *each.changes])}")
        own = {name: value for name, value in case.items() if space.leaders[name] == name}
        lines.append(f"    { {name: v for name, v in own.items() if v != space.domains[name].floor}!r},")
    click.echo("\n".join(["examples=[", *lines, "]", ""]))


def _show_refused(network: Network, refused: Mapping[str, list[str]]) -> None:
    if refused:
        click.echo(f"\nNo target accepts {number_of(sum(map(len, refused.values())), 'node')}:")
    for reason, names in refused.items():
        _say(", ".join(names), "  ")
        _say(reason, "      ")
    for subject, counts in (("The targets have", network.unwanted), ("kerneldiff has", network.foreign)):
        if counts:
            click.echo(f"\n{subject} no operator for {number_of(counts.total(), 'node')}:")
            _say(", ".join(f"{name} ({count:,})" for name, count in counts.most_common()), "  ")
    click.echo()


def _outcome(network: Network, shares: Sequence[Share], state: State, out: Path) -> str:
    """A layer fails if any of its cases does. Each target on which it did not pass is named."""
    records = {record.relative: record for record in state.current}
    results: dict[int, set[str]] = {}
    troubles: dict[tuple[str, str], list[str]] = {}
    for share in shares:
        cases, known = share.cases, dict(enumerate(records[share.chosen.ref.relative_to(out)].examples))
        for place, matches in share.matches.items():
            seen = {known.get(cases.index(each.case), "not run") for each in matches}
            results.setdefault(place, set()).update(seen)
            for result in sorted(seen - {"passed"}):
                troubles.setdefault((share.chosen.label, result), []).extend(network.layers[place][1])
    failed = sum("failed" in seen for seen in results.values())
    passed = sum("passed" in seen and "failed" not in seen for seen in results.values())
    lines = [
        f"\n{number_of(len(results), 'layer')} accepted: {passed} passed, {failed} failed, "
        f"{len(results) - passed - failed} not judged."
    ]
    lines += [f"  {target}: {result}: {', '.join(names)}" for (target, result), names in troubles.items()]
    return "\n".join(lines)


def onnx(model: Path, targets: Sequence[str], dims: Sequence[str], only_list: bool, **options: Any) -> int:
    lengths, shares = _lengths(dims), _shares(targets)
    network = _read(model, lengths, shares)
    refused = _distribute(network, shares)
    nodes = sum(len(names) for _, names in network.layers)
    unread = sum(map(len, network.unread.values()))
    layers = f"{number_of(len(network.layers), 'distinct layer')} in {number_of(nodes, 'node')}"
    rest = f"; {number_of(unread, 'node')} could not be read as a layer" * bool(unread)
    click.echo(f"{model}: {layers}{rest}.\n")
    idle, shares = [s.address for s in shares if not s.matches], [s for s in shares if s.matches]
    for share in shares:
        _show_share(share)
        if only_list:
            _show_examples(share, network)
    if idle:
        _say(f"No layer for: {', '.join(idle)}")
    _show_refused(network, refused)
    if not shares:
        raise UsageError(f"No target accepts any layer of {model}.")
    if only_list:
        return 0
    return fuzz(
        targets,
        chosen=[dataclasses.replace(share.chosen, examples=tuple(share.cases)) for share in shares],
        epilogue=lambda state: click.echo(_outcome(network, shares, state, options["out"])),
        **options,
    )
