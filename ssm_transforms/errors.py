"""Faults that the user can mend. The command line prints them without a traceback."""


class BakeoffError(ValueError):
    """Bad usage or input: what is wrong, where it is, and what to do about it."""

    def __init__(
        self,
        problem: str,
        remedy: str | None = None,
        file: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(problem, remedy, file, row, column)
        self.problem, self.remedy = problem, remedy
        self.file, self.row, self.column = file, row, column

    def __str__(self) -> str:
        parts = (self.file, self.row and f"row {self.row}", self.column and f"column {self.column}")
        place = ", ".join(part for part in parts if part)
        text = f"{place}: {self.problem}" if place else self.problem
        return f"{text}; {self.remedy}" if self.remedy else text
