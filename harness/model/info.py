"""What is known about a device, in a form that processes without a driver can hold."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DeviceInfo:
    platform: str
    name: str
    version: str
    kind: Literal["gpu", "cpu", "simulator"]
    # Its place among devices of the same name.
    number: int = 0
    # The driver's library, if the ICD loader does not find it unaided.
    library: str = ""
    embedded: bool = False
    # The rest is what the probe proved.
    problem: str = ""
    half: bool = False
    guard_pages: bool = False
    # Ascending. Empty on a device without sub-groups.
    sub_group_sizes: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name}{f' #{self.number}' * bool(self.number)} ({self.platform}, {self.version})"

    @property
    def is_pocl(self) -> bool:
        return self.platform == "Portable Computing Language"
