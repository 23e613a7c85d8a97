"""What every result can do: save itself, and write a report and a folder of files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import pandas as pd

from dif_anchor.files import PathLike, write_text
from dif_anchor.method.record import Dataset, ModelCheck, Provenance
from dif_anchor.notes import code_of
from dif_anchor.presentation.checks import checks_table
from dif_anchor.presentation.document import Summarised
from dif_anchor.presentation.publication import Drawers, Publication
from dif_anchor.progress import working_on
from dif_anchor.saved.conversion import restored
from dif_anchor.saved.format import encode


class BaseResult(Summarised):
    """A kind of result is a frozen dataclass that has an entry in `saved.schema.KINDS` and in `loading.py`.

    Its summary, `_tables` and `_figures` make its report and its folder, unless `report.build` has a page for it.
    """

    kind: ClassVar[str]

    @working_on("Saving")
    def to_json(self) -> str:
        """The saved form, with tables for other programs. It holds no person's data."""
        return "".join(self._json_pieces())

    @working_on("Saving")
    def save(self, path: PathLike) -> None:
        """Write the saved form, which `load` opens without the data or a backend."""
        write_text(path, self._json_pieces, self._inputs)

    def report(self, path: PathLike) -> Path:
        """Write one HTML page that needs no other file, and return its path."""
        return self._publication().write_report(path)

    def export(self, folder: PathLike) -> list[Path]:
        """Write the report, the summary, the saved result, every figure and every table. Returns the files' paths."""
        return self._publication().write_folder(folder)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        """The files that the result was made from, which no output may overwrite."""
        return ()

    def _tables(self) -> dict[str, pd.DataFrame]:
        """By a name that does for a file and for a sheet."""
        return {}

    def _figures(self) -> Drawers:
        return {}

    def _views(self) -> dict[str, Any]:
        """The keys of the JSON that are there for other programs."""
        return dict(self._tables())

    def _json_pieces(self) -> Iterator[str]:
        notes = {"notes": self.notes, "note_codes": [code_of(note) for note in self.notes]}
        return encode(self.kind, self._contents(), self._views() | notes)

    def _contents(self) -> object:
        """The dataclass whose fields are saved."""
        return self

    @classmethod
    def _from_contents(cls, saved: object) -> Self:
        result: Self = restored(saved, cls)
        return result

    def _publication(self, companions: Mapping[str, Any] | None = None, cluster: int | None = None) -> Publication:
        # The one import that runs upwards: the report draws on all analyses.
        from dif_anchor.report.build import publication_of

        return publication_of(self, companions or {}, cluster)


class CheckedRecord(Protocol):
    @property
    def data(self) -> Dataset: ...
    @property
    def provenance(self) -> Provenance: ...
    @property
    def checks(self) -> Sequence[ModelCheck]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


class CheckedResult(BaseResult):
    """A result that rests on one calibration, and shows the checks of its model."""

    record: CheckedRecord

    @property
    def checks(self) -> pd.DataFrame:
        """A row per check of the model. Where one has `failed`, do not rely on the other tables."""
        return checks_table(self.record.checks)

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    @property
    def notes(self) -> tuple[str, ...]:
        return self.record.notes

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self.record.data.files
