"""The figures and files that the result of an analysis makes. matplotlib is loaded only when one is asked for."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from dif_anchor.analyses.summarised import Summarised
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import PathLike
from dif_anchor.method.record import Analysis
from dif_anchor.report.companions import Companions, extras_of
from dif_anchor.report.target import write_page
from dif_anchor.text import listing, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dif_anchor.report.extras import Extras

_TABLES = (
    "estimates",
    "items",
    "invariance",
    "parameters",
    "relative_dif",
    "margins",
    "cluster_tests",
    "audit",
    "persons",
)


class Outputs(Summarised):
    record: Analysis

    def plot(
        self,
        path: PathLike | None = None,
        kind: str = "clusters",
        *,
        cluster: int | None = None,
        **companions: Unpack[Companions],
    ) -> "Figure":
        """Draw one figure; with a path, also save it as PNG, PDF or SVG.

        Args:
            path: Where to save it.
            kind: "clusters", "comparison", "item_pairs", "item_curves" or "test_curves"; with a covariate, "trend";
                and given the further results that `report` takes, "sweep", "bootstrap", "rivals" or "item_fit".
            cluster: The anchor of the curves. Default: the largest cluster that links the groups.
        """
        from dif_anchor.presentation.figures.style import save_figure
        from dif_anchor.report.catalogue import drawers

        known = drawers(self.record, extras_of(self.record, companions), self._known(cluster))
        if kind not in known:
            hint = suggestion(kind, known) if known else "No items could be clustered; see the notes."
            raise DifAnchorError(f"This result has no figure {kind!r}. {hint}")
        figure = known[kind]()
        if path is not None:
            save_figure(figure, path, self.record.data.files)
        return figure

    def figures(self, *, cluster: int | None = None, **companions: Unpack[Companions]) -> dict[str, "Figure"]:
        """Every figure that `plot` can draw, by its kind."""
        from dif_anchor.report.catalogue import drawers

        known = drawers(self.record, extras_of(self.record, companions), self._known(cluster))
        return {kind: draw() for kind, draw in known.items()}

    def report(self, path: PathLike, **companions: Unpack[Companions]) -> Path:
        """Write one HTML page that needs no other file, and return its path.

        A result holds no responses, so some sections need further results from the same data: `sweep=`, `bootstrap=`,
        `diagnosis=`, `rivals=` (from `compare_anchors`) and `anchored=` (from `fit_anchored`; one or a list).
        With `responses=`, those not given are computed, unless they would take long. The page says what it lacks.
        """
        inputs = _inputs(self.record, companions)
        return write_page(path, lambda: self._page(extras_of(self.record, companions)), inputs)

    def export(self, folder: PathLike, **companions: Unpack[Companions]) -> list[Path]:
        """Write the report, the summary, the saved result, every figure, and every table as CSV and in one workbook.

        Takes the keywords of `report`, and returns the files' paths.
        """
        from dif_anchor.files import check_folder, write_folder
        from dif_anchor.report.bundle import bundle
        from dif_anchor.report.catalogue import drawers

        check_folder(folder)
        extras = extras_of(self.record, companions)
        tables: dict[str, pd.DataFrame] = {name: getattr(self, name) for name in _TABLES}
        texts = {
            "report.html": lambda: self._page(extras),
            "summary.txt": lambda: f"{self.summary()}\n",
            "result.json": self.to_json,
        }
        files = bundle({**tables, **extras.tables}, [*self.notes, *extras.notes], drawers(self.record, extras), texts)
        return write_folder(folder, files, _inputs(self.record, companions))

    def _page(self, extras: "Extras") -> str:
        from dif_anchor.report.analysis_page import analysis_page
        from dif_anchor.report.render import render

        return render(analysis_page(self.record, extras, self.notes))

    def _known(self, cluster: int | None) -> int | None:
        numbers = range(1, len(self.record.anchors) + 1)
        if cluster is not None and cluster not in numbers:
            raise DifAnchorError(f"There is no cluster {cluster!r}. The clusters are {listing(numbers) or 'none'}.")
        return None if cluster is None else int(cluster)


def _inputs(record: Analysis, companions: Companions) -> tuple[Path, ...]:
    """A loaded result has forgotten its files."""
    return *record.data.files, *getattr(companions.get("responses"), "files", ())
