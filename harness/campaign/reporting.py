"""What a run tells while it goes on."""

from ..model.finding import Finding
from .budget import Budget
from .record import Record, State


class Reporter:
    """This one shows nothing, and keeps the remarks."""

    def __init__(self) -> None:
        self.remarks: list[str] = []

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)
            self.show(text)

    def show(self, text: str) -> None:
        pass

    def found(self, record: Record, finding: Finding) -> None:
        pass

    def tick(self, state: State, budget: Budget) -> None:
        pass
