"""The figure and files that the analysis of each group against the reference makes."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from dif_anchor.analyses.summarised import Summarised
from dif_anchor.files import PathLike, write_text
from dif_anchor.method.record import Analysis
from dif_anchor.presentation.tables import (
    audit_table,
    invariance_table,
    items_table,
    named_fits,
    parameters_table,
    relative_dif_table,
)
from dif_anchor.report.target import write_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PairsOutputs(Summarised):
    records: Mapping[str, Analysis]

    @property
    @abstractmethod
    def estimates(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def memberships(self) -> pd.DataFrame: ...

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw how far each group's standing moves with the anchor; with a path, also save it as PNG, PDF or SVG."""
        from dif_anchor.presentation.figures.standings import pairs_figure
        from dif_anchor.presentation.figures.style import save_figure

        figure = pairs_figure(self.records)
        if path is not None:
            save_figure(figure, path, self._inputs)
        return figure

    def save(self, path: PathLike) -> None:
        """Write `to_json`, for other programs. Only one pair's own result can be loaded again."""
        write_text(path, self.to_json, self._inputs)

    def report(self, path: PathLike) -> Path:
        """Write one HTML page on all pairs, and return its path. Each pair's own result has a fuller one."""
        return write_page(path, self._page, self._inputs)

    def export(self, folder: PathLike) -> list[Path]:
        """Write the report, the summary, the JSON, the figure, and all pairs' tables as CSV and in one workbook."""
        from dif_anchor.files import write_folder
        from dif_anchor.report.bundle import bundle

        stacked: dict[str, Callable[[Analysis], pd.DataFrame]] = {
            "items": items_table,
            "invariance": invariance_table,
            "parameters": lambda pair: parameters_table(pair.data, named_fits(pair)),
            "relative_dif": relative_dif_table,
            "audit": lambda pair: audit_table(pair.data),
        }
        found = {"estimates": self.estimates, "memberships": self.memberships}
        for name, table_of in stacked.items():
            table = pd.concat(map(table_of, self.records.values()), keys=list(self.records), names=["pair"])
            found[name] = table if table.index.names[1] else table.droplevel(1)
        texts = {"report.html": self._page, "summary.txt": lambda: f"{self.summary()}\n", "pairs.json": self.to_json}
        return write_folder(folder, bundle(found, self.notes, {"comparison": self.plot}, texts), self._inputs)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return next(iter(self.records.values())).data.files

    def _page(self) -> str:
        from dif_anchor.report.pairs_page import pairs_page
        from dif_anchor.report.render import render

        return render(pairs_page(self.records, self.notes))
