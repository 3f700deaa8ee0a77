"""What `compare` returns."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from antehoc.comparison.columns import COLUMNS, Figure
from antehoc.comparison.rows import Row
from antehoc.config import Settings

if TYPE_CHECKING:
    import pandas as pd

NOT_APPLICABLE = "n/a"


@dataclass(frozen=True)
class Line:
    """A row with its results."""

    row: Row
    figures: dict[str, Figure]  # by column; those that do not apply are absent
    report: str | None  # the first seed's, relative to the comparison's folder


@dataclass(frozen=True)
class Setup:
    """The conditions that all rows share."""

    title: str
    settings: Settings
    seeds: int
    classes: int
    attributes: int
    images: dict[str, int]  # by split

    devices: tuple[str, ...]  # several if it was resumed on other hardware
    warnings: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Methods side by side. A spread is the standard deviation over the seeds."""

    lines: tuple[Line, ...]
    setup: Setup

    def __repr__(self) -> str:
        return self._shown().to_string(index=False)

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows of `compare.csv`. Shares are of 1, times in seconds; what does not apply is None."""
        records = []
        for line in self.lines:
            row = line.row
            record: dict[str, Any] = {"method": row.method, "supervision": row.supervision}
            record["seeds"] = self.setup.seeds if row.reason is None else 0
            for key in (column.key for column in COLUMNS):
                record[key], record[f"{key}_spread"] = line.figures.get(key, (None, None))
            records.append(record | {"reason": row.reason, "report": line.report})
        return records

    def to_cells(self) -> list[list[str]]:
        """The main columns as text, under a header. `remarks` goes below them."""
        main = [column for column in COLUMNS if column.short]
        cells = [["method", "supervision", *(column.short for column in main)]]
        for line in self.lines:
            shown = [
                NOT_APPLICABLE if line.row.reason else each.cell(line.figures.get(each.key)) for each in main
            ]
            cells.append([line.row.method, line.row.supervision, *shown])
        return cells

    def remarks(self) -> list[str]:
        """How to read the cells, and why rows do not apply."""
        seeds = self.setup.seeds
        basis = f"Mean ± standard deviation over {seeds} seeds" if seeds > 1 else "One seed"
        reasons = [
            f"{NOT_APPLICABLE} for {row.method}, {row.supervision}: {row.reason}"
            for row in (line.row for line in self.lines)
            if row.reason
        ]
        return [f"{basis}; shares are in percent.", *reasons]

    def to_frame(self) -> "pd.DataFrame":
        """`to_dicts` as a table."""
        import pandas as pd

        return pd.DataFrame(self.to_dicts())

    def _repr_html_(self) -> str:
        return self._shown().to_html(index=False) + "".join(f"<p>{escape(x)}</p>" for x in self.remarks())

    def _shown(self) -> "pd.DataFrame":
        import pandas as pd

        header, *cells = self.to_cells()
        return pd.DataFrame(cells, columns=header)
