"""What a case says of each of its tensors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TensorSpec:
    """The shape and type of one tensor, in NumPy order.

    `axes` gives each axis a letter. `degree` is 2 for a tensor that is added to products of two others,
    so that its values scale with them. Integer values lie about `zero_point`, most within `spread`.
    """

    shape: tuple[int, ...]
    dtype: str = "f32"
    axes: str = ""
    degree: int = 1
    zero_point: int = 0
    spread: int = 255
