"""Turns what a launcher passes into what the kernel declares, and refuses what cannot be meant."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl

from ..errors import Untestable
from ..lifting.numbers import POINTER
from .tensor import Tensor
from .views import ImageView

Converter = Callable[[Any], Any]
# Programs.ask, for the kernel's own program.
Ask = Callable[[str, str, Callable[[cl.Program | None], Any]], Any]

# The codes that `struct` has for OpenCL's scalar types.
_CODES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "long": "q", "ulong": "Q",
    "half": "e", "float": "f", "double": "d",
}  # fmt: skip
_FLOATING = "efd"
_BUILT_IN = re.compile(rf"({'|'.join(_CODES)})\d+|struct .*|union .*|sampler_t|queue_t")
_NULL = struct.pack("P", 0)
_IMAGE = re.compile(r"image\w+_t")
_FLAT_IMAGE = "image1d_buffer_t"
LONE_IMAGE = "this PoCL crashes on a kernel whose only memory is an image over a buffer"
_QUESTION = "kerneldiff_type_of"
# A driver names a typedef and not what it stands for, but it does report this attribute, which needs no launch.
# Adding a long keeps a narrow float narrow, and adding a float keeps a double wide. A vector or a struct fails.
_TYPE_OF = """
__attribute__((reqd_work_group_size(sizeof({0}), sizeof(({0})0 + 0L), sizeof(({0})0 + 0.0f))))
kernel void {1}(void) {{ {0} scalar = 0; (void)(long)(float)scalar; }}
"""


class Parameter(NamedTuple):
    name: str
    type: str
    kind: Literal["value", "buffer", "local", "image", "unknown"]


def _declared(kernel: cl.Kernel) -> list[Parameter] | None:
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier

    get: Callable[[int, Any], Any] = kernel.get_arg_info

    def parameter(index: int) -> Parameter:
        name, spelt, space, access = (
            get(index, what)
            for what in (info.NAME, info.TYPE_NAME, info.ADDRESS_QUALIFIER, info.ACCESS_QUALIFIER)
        )
        opaque = space == spaces.GLOBAL and "*" not in spelt and access != cl.kernel_arg_access_qualifier.NONE
        if opaque or _IMAGE.fullmatch(spelt):
            return Parameter(name, spelt, "image")
        if space == spaces.LOCAL:
            return Parameter(name, f"local {spelt}", "local")
        by_value = space == spaces.PRIVATE and not spelt.endswith("*")
        return Parameter(name, spelt, "value" if by_value else "buffer")

    with suppress(cl.Error):
        return [parameter(index) for index in range(kernel.num_args)]
    return None


def _code_in(built: cl.Program | None) -> str:
    """An integer's sign is not asked for, as no one expression for it is constant for every type."""
    if built is None:
        return ""
    wanted = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    answer: Any = cl.Kernel(built, _QUESTION).get_work_group_info(wanted, built.devices[0])
    size, with_long, with_float = answer
    floating = with_long < 8 or with_float == 8
    return next((c for c in (_FLOATING if floating else "bhiq") if struct.calcsize(c) == size), "")


def _integer(code: str, *, either_sign: bool) -> Converter:
    """With `either_sign`, any number that these bits can stand for will do."""
    pack, bits = struct.Struct(code.upper()).pack, 8 * struct.calcsize(code)
    low = -(1 << bits - 1) if either_sign or code.islower() else 0
    high = (1 << bits - (code.islower() and not either_sign)) - 1
    mask = (1 << bits) - 1

    def convert(number: int) -> bytes:
        if not low <= number <= high:
            raise OverflowError(f"it must lie in {low}..{high}")
        return pack(number & mask)

    return convert


def _whole(convert: Converter) -> Converter:
    def checked(number: float) -> Any:
        if not number.is_integer():
            raise ValueError("it is no whole number")
        return convert(int(number))

    return checked


def _memory(*, image: bool | None) -> Converter:
    def convert(tensor: Tensor) -> Any:
        if image is not None and tensor._storage.image != image:
            raise ValueError(f"it is stored as {'a buffer' if image else 'an image'}")
        return tensor._block.memory

    return convert


def _flat_image(tensor: Tensor) -> Any:
    if tensor._storage.image:
        raise ValueError("it is stored as an image2d_t")
    return tensor.image()._over(tensor)


def _view(spelt: str, current: Callable[[Tensor], Tensor]) -> Converter:
    def convert(view: ImageView) -> Any:
        given = _FLAT_IMAGE if len(view.shape) == 1 else "image2d_t"
        # A typedef hides which sort the kernel takes.
        if spelt != given and _IMAGE.fullmatch(spelt):
            raise ValueError(f"it is an {given}. Only with width= does image() give an image2d_t")
        return view._over(current(view.tensor))

    return convert


def _same(argument: Any) -> Any:
    return argument


class Parameters:
    """One kernel's. All that depends only on the types of the arguments is worked out once.

    `current` gives the tensor that stands in for one from an earlier case.
    """

    def __init__(
        self, kernel: cl.Kernel, name: str, current: Callable[[Tensor], Tensor], *, lone_images: bool
    ):
        self._kernel, self._name, self._current, self._lone_images = kernel, name, current, lone_images
        self._declared: list[Parameter] = []
        self._codes = dict(_CODES)
        self._converters: dict[tuple[type, ...], list[Converter]] = {}

    def converters(self, arguments: tuple[Any, ...], ask: Ask) -> list[Converter]:
        types = tuple(map(type, arguments))
        if types not in self._converters:
            self._declared = self._declared or self._learn(ask)
            if len(arguments) != len(self._declared):
                names = ", ".join(each.name for each in self._declared if each.name)
                raise TypeError(
                    f"{self._name} takes {len(self._declared)} arguments{f' ({names})' * bool(names)}, "
                    f"but got {len(arguments)}."
                )
            converters = [self._converter(*each, ask) for each in enumerate(arguments)]
            if not self._lone_images and self._has_lone_image(arguments):
                raise Untestable(LONE_IMAGE)
            self._converters[types] = converters
        return self._converters[types]

    def _has_lone_image(self, arguments: tuple[Any, ...]) -> bool:
        over_buffers = [
            isinstance(argument, ImageView) or spelt == _FLAT_IMAGE
            for argument, (_, spelt, kind) in zip(arguments, self._declared, strict=True)
            if isinstance(argument, Tensor | ImageView | cl.MemoryObjectHolder)
            or (kind in ("buffer", "image") and argument is not None)
        ]
        return over_buffers == [True]

    @property
    def added(self) -> int | None:
        """The index of the parameter for lifted values, if the kernel has that."""
        return len(self._declared) if self._kernel.num_args > len(self._declared) else None

    def refusal(self, index: int, argument: Any, why: str) -> str:
        name, spelt, _ = self._declared[index]
        given = f"the tensor {argument.name!r}" if isinstance(argument, Tensor) else repr(argument)[:80]
        return (
            f"Argument {index} of {self._name}{f' ({spelt} {name})' * bool(spelt)} cannot be {given}: {why}."
        )

    def _learn(self, ask: Ask) -> list[Parameter]:
        """OpenCL promises this information only for a program that was built from its source."""
        rows = _declared(self._kernel)
        if rows is None:
            rows = ask("", self._name, lambda built: built and _declared(cl.Kernel(built, self._name)))
        return [
            Parameter(*row)
            for row in rows or [("", "", "unknown")] * self._kernel.num_args
            if row[0] != POINTER
        ]

    def _code(self, spelt: str, ask: Ask) -> str:
        """Empty for a type that is no scalar."""
        if spelt not in self._codes:
            known = not spelt or _BUILT_IN.fullmatch(spelt)
            self._codes[spelt] = "" if known else ask(_TYPE_OF.format(spelt, _QUESTION), "", _code_in)
        return self._codes[spelt]

    def _converter(self, index: int, argument: Any, ask: Ask) -> Converter:
        _, spelt, kind = self._declared[index]
        wanted = {
            "buffer": "a tensor or None",
            "image": "tensor.image(), or a tensor that is stored as an image",
            "local": "device.local(nbytes)",
        }.get(kind, "a number, or a NumPy value of that type")
        if kind in ("image", "unknown") and isinstance(argument, ImageView):
            return _view(spelt, self._current)
        if kind in ("buffer", "image", "unknown"):
            if isinstance(argument, Tensor) and spelt == _FLAT_IMAGE:
                return _flat_image
            if isinstance(argument, Tensor):
                return _memory(image=None if kind == "unknown" else kind == "image")
            if argument is None and kind != "image":
                return lambda _: _NULL  # some releases of pyopencl refuse None
            # The last two may hold a raw cl_mem.
            if isinstance(argument, cl.MemoryObjectHolder | bytes | np.uintp):
                return _same
        if kind in ("local", "unknown") and isinstance(argument, cl.LocalMemory):
            return _same
        if kind in ("value", "unknown"):
            if isinstance(argument, np.number | np.bool_):
                # PoCL takes any size for a typedef.
                code = self._code(spelt, ask)
                if not code or struct.calcsize(code) == argument.nbytes:
                    return _same
                wanted = f"{struct.calcsize(code)} bytes, not {argument.nbytes}. Pass a Python number"
            elif isinstance(argument, int | float):
                return self._number(argument, spelt, self._code(spelt, ask))
            elif isinstance(argument, np.generic | np.ndarray | bytes | cl.Sampler):
                return _same
        raise TypeError(self.refusal(index, argument, f"it takes {wanted}"))

    @staticmethod
    def _number(argument: float, spelt: str, code: str) -> Converter:
        code = code or ("f" if isinstance(argument, float) else "i")
        if code in _FLOATING:
            return struct.Struct(code).pack
        # A launcher may spell a uint as the int with the same bits, as with -1 for a mask.
        convert = _integer(code, either_sign=spelt == "uint" or (bool(spelt) and spelt not in _CODES))
        return _whole(convert) if isinstance(argument, float) else convert
