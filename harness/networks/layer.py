"""What a model asks of a kernel, whatever the format of its file."""

from collections import Counter
from dataclasses import dataclass, field

from ..oracles.fields import Fields
from ..strategies import Operator


class Unreadable(Exception):
    """Why a node gives no layer."""


@dataclass(frozen=True)
class Form:
    """One way to run a layer: `fields` replace the layer's own. `changes` say how that differs from the node."""

    fields: Fields = field(default_factory=dict)
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layer:
    """A target must take `fields` as they are. Every field that is not mentioned here is the target's choice.

    `dtype` is the model's. `fused` lists the ways to say what follows the node, best first, and `unfused` is the
    node alone. `preferred` values are used where the target allows them, and do not change what the layer is.
    `adaptable` ones are too, but another value is a change that is shown. `dtypes` has the tensors whose type may
    not be `dtype`. `forms` are best first. `covers` names the outputs of the other nodes that the layer stands for.
    """

    operator: Operator
    fields: Fields
    dtype: str
    fused: tuple[Fields, ...] = ()
    unfused: Fields = field(default_factory=dict)
    preferred: Fields = field(default_factory=dict)
    adaptable: Fields = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)
    forms: tuple[Form, ...] = (Form(),)
    covers: tuple[str, ...] = field(default=(), compare=False)


@dataclass
class Network:
    """`layers` are distinct, each with the names of its nodes. `unread` gives the names of nodes by reason.

    `foreign` counts the nodes of each type that kerneldiff has no operator for, and `unwanted` those whose
    operator was not asked for.
    """

    layers: list[tuple[Layer, list[str]]] = field(default_factory=list)
    unread: dict[str, list[str]] = field(default_factory=dict)
    foreign: Counter[str] = field(default_factory=Counter)
    unwanted: Counter[str] = field(default_factory=Counter)

    def add(self, layer: Layer, name: str) -> None:
        if names := next((names for known, names in self.layers if known == layer), None):
            names.append(name)
        else:
            self.layers.append((layer, [name]))
