"""Writing outputs whole or not at all, and never over an input."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from dif_anchor.errors import DifAnchorError
from dif_anchor.progress import tracked

PathLike: TypeAlias = str | os.PathLike[str]
Writer: TypeAlias = Callable[[Path], object]
"""Writes one file to the path that it is given, which has that file's ending."""
TextMaker: TypeAlias = Callable[[], str | Iterator[str]]
"""Gives a text whole, or piece by piece."""


def as_path(path: PathLike) -> Path:
    """With ~ spelled out. Refused if the system could not even look for it."""
    try:
        expanded = Path(path).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            expanded.stat()
    except (TypeError, ValueError, RuntimeError, OSError) as error:
        reason = str(getattr(error, "strerror", error)).rstrip(".")
        raise DifAnchorError(f"Cannot use {str(path)!r:.200} as a path: {reason}. Check the path.") from error
    return expanded


def check_target(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """The real path of an output, refused if it could not or must not be written."""
    target = as_path(path).resolve()
    if not target.parent.is_dir():
        raise DifAnchorError(f"Cannot write {path}: its folder does not exist. Create the folder first.")
    if target.exists() and not target.is_file():
        raise DifAnchorError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    if not os.access(target.parent, os.W_OK):
        raise DifAnchorError(f"Cannot write {path}: its folder may not be written to. Choose another.")
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise DifAnchorError(
            f"{path} holds the responses or parameters read, so it will not be overwritten. Choose another name."
        )
    return target


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DifAnchorError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    return folder


@contextmanager
def replacing(path: PathLike, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft path that takes the place of `path` only if the block finishes."""
    with _replacing_all([check_target(path, inputs)], path) as (draft,):
        yield draft


@contextmanager
def _replacing_all(targets: Sequence[Path], name: PathLike) -> Iterator[list[Path]]:
    drafts = [target.with_name(f".{uuid.uuid4().hex}{target.suffix}") for target in targets]
    try:
        yield drafts
        try:
            _move(drafts, targets)
        except (KeyboardInterrupt, SystemExit):
            # Told to stop halfway: finishing takes a moment, and leaves no mixture of old and new files.
            _move(drafts, targets)
            raise
    except OSError as error:
        raise DifAnchorError(f"Cannot write {name}: {error.strerror or error}. Nothing was changed.") from error
    finally:
        for draft in filter(Path.exists, drafts):
            draft.unlink()


def _move(drafts: Sequence[Path], targets: Sequence[Path]) -> None:
    for draft, target in zip(drafts, targets, strict=True):
        if draft.exists():
            draft.replace(target)


def write_text(path: PathLike, make: TextMaker, inputs: Iterable[Path] = ()) -> None:
    """The text is made only once the path has been found fit to write to."""
    with replacing(path, inputs) as draft:
        text_writer(make)(draft)


def text_writer(make: TextMaker) -> Writer:
    def write(path: Path) -> None:
        text = make()
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines([text] if isinstance(text, str) else text)

    return write


def check_folder(folder: PathLike) -> Path:
    """The real path of an output folder, which need not exist yet."""
    target = as_path(folder).resolve()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir():
        raise DifAnchorError(f"Cannot write into {folder}: a file is in the way. Give the name of a folder.")
    if not os.access(nearest, os.W_OK):
        raise DifAnchorError(f"Cannot write into {folder}: {nearest} may not be written to. Choose another.")
    return target


def write_folder(folder: PathLike, writers: Mapping[str, Writer], inputs: Iterable[Path] = ()) -> list[Path]:
    """No file takes its place until all are written, and other files are left alone. A name may hold a subfolder."""
    target = check_folder(folder)
    inputs = tuple(inputs)
    subfolders = sorted({(target / name).parent for name in writers} - {target})
    new_folders = [path for path in (*subfolders, target, *target.parents) if not path.exists()]
    try:
        for each in (target, *subfolders):
            make_folder(each)
        with _replacing_all([check_target(target / name, inputs) for name in writers], folder) as drafts:
            for write, draft in zip(tracked(writers.values(), "files"), drafts, strict=True):
                write(draft)
    except BaseException:
        for path in new_folders:
            with suppress(OSError):
                path.rmdir()
        raise
    return [target / name for name in writers]
