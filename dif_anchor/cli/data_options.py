"""The options that describe the data. They mirror the keywords of `read_responses`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import click

from dif_anchor.cli.declaring import listed, single, together

if TYPE_CHECKING:
    from dif_anchor.data.responses import Responses

data = together(
    click.argument("files", nargs=-1, required=True, metavar="FILE"),
    single(
        "--group",
        "To cross several columns, write them with commas, as in --group sex,country.",
        metavar="COLUMN",
        help="The group column, or several with commas to cross them. With a file per group, write LABEL=FILE instead.",
    ),
    listed("--groups", help="The groups to compare, the reference first.  [default: all]"),
    click.option("--booklets", is_flag=True, help="Form the groups from the sets of items answered."),
    single("--covariate", metavar="COLUMN", help="A numeric column such as age, in place of --group."),
    single("--origin", type=float, help="The covariate's reference value.  [default: its mean]"),
    single("--step", type=float, help="The distance that results refer to.  [default: the covariate's SD]"),
    click.option(
        "--curved/--straight",
        default=None,
        help="Whether the trend over the covariate is a parabola.  [default: link and anchor decide; else straight]",
    ),
    listed(
        "--items", help="Item columns: names, patterns such as 'M1*' or ranges such as q1-q8.  [default: all others]"
    ),
    listed("--long", metavar="ID,ITEM,RESPONSE", help="The three columns of a file with a row per response."),
    listed("--waves", metavar="LABEL=COLUMNS,...", help="Waves side by side, such as 'pre=*_t1,post=*_t2'."),
    single("--id", metavar="COLUMN", help="The column that labels the persons' scores."),
    single("--study", metavar="pisa|timss|piaac|neps", help="Set that study's codes, weights and replicates."),
    listed("--missing", metavar="CODE,...", help="Codes that mean 'no response'; COLUMN=CODE for some columns only."),
    listed(
        "--recode",
        metavar="OLD=NEW,...",
        help="Codes to translate, such as 7=0; '2?=2' by the first digit; ITEMS=OLD=NEW for some items only.",
    ),
    listed(
        "--key",
        metavar="ITEM=ANSWER,...",
        help="The right answers of unscored items; B|C for several. Also just the answers in order, a file, "
        "'first row', the label of the key's row, or 'labels' for a * in the value labels.",
    ),
    listed("--reverse", help="Items whose scores run the other way."),
    listed("--domains", metavar="ITEM=LABEL,...", help="The items' content domains; ITEM may be a pattern."),
    listed("--guessing", metavar="ITEM=CHANCE,...", help="Fixed chances of guessing, such as 'MC*=0.25'."),
    click.option("--continuous", is_flag=True, help="The answers are real numbers, not categories."),
    single("--frequencies", metavar="COLUMN", help="How many persons each row stands for."),
    single("--weights", metavar="COLUMN", help="The sampling weights."),
    listed("--unit", metavar="COLUMN,...", help="The sampling unit: the school, or the person if measured twice."),
    listed("--strata", metavar="COLUMN,...", help="The strata within which the units were drawn."),
    listed("--replicate-weights", help="Replicate weight columns: names or patterns."),
    listed("--jackknife", metavar="ZONE,HALF", help="Two columns to build replicate weights from."),
    single(
        "--replicate-multiplier",
        type=float,
        help="The study's factor for replicate variances, such as 0.05.  [default with --jackknife: 0.5]",
    ),
    listed("--header", metavar="none|ROW,...", help="The rows of names; with none, the columns are 1, 2, ..."),
    listed("--positions", metavar="NAME=FROM-TO,...", help="The columns of text without separators."),
    single("--sheet", metavar="NAME", help="The sheet of a workbook, or the data frame in an RData file."),
    single("--encoding", metavar="NAME", help="The file's encoding.  [default: its own, or utf-8 for text]"),
)


def take_responses(options: dict[str, Any]) -> "Responses":
    """Read the data that the `data` options describe, and remove those options."""
    from dif_anchor.reading.read import read_responses

    source, keywords = take_reading(options)
    return read_responses(source, **keywords)


def take_reading(options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The source and the keywords of `read_responses`, removed from the options."""
    from dif_anchor.reading.read import read_responses

    source = source_of(options.pop("files"))
    keywords = {name: options.pop(name) for name in list(signature(read_responses).parameters)[1:]}
    parsed = {name: parse(keywords[name]) for name, parse in _PARSERS.items() if keywords[name]}
    return source, keywords | parsed


def source_of(files: Sequence[str]) -> str | dict[str, str]:
    hint = "Give one FILE with --group, or LABEL=FILE for each group; put patterns such as 'M1*' in quotes"
    return files[0] if len(files) == 1 else _pairs(files, hint)


def _missing_codes(entries: list[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for items, _, code in (entry.rpartition("=") for entry in entries):
        codes.setdefault(items or "*", []).append(code)
    return codes


def _recode(entries: list[str]) -> dict[str, Any]:
    hint = "Write --recode as OLD=NEW, such as 7=0, or as ITEMS=OLD=NEW"
    general, own = [], dict[str, list[str]]()
    for entry in _with_commas(entries):
        if entry.count("=") > 1:
            items, _, pair = entry.partition("=")
            own.setdefault(items, []).append(pair)
        else:
            general.append(entry)
    return _pairs(general, hint, at_last=True) | {
        items: _pairs(pairs, hint, at_last=True) for items, pairs in own.items()
    }


def _with_commas(entries: list[str]) -> list[str]:
    """Words without an = sign belong to the next entry: the list was split at the comma of 'Yes, often=2'."""
    joined, pending = [], []
    for entry in entries:
        pending.append(entry)
        if "=" in entry or entry.lstrip("-").isdigit():
            joined.append(", ".join(pending))
            pending = []
    return joined + pending


def _key(entries: list[str]) -> Any:
    if not any("=" in entry for entry in entries):
        return entries[0] if len(entries) == 1 else entries
    pairs = _pairs(entries, "Write --key as ITEM=ANSWER, such as M01=B or 'M02=B|C'")
    return {item: answers.split("|") for item, answers in pairs.items()}


def _waves(entries: list[str]) -> dict[str, list[str]]:
    """Entries without a label are further columns of the wave before."""
    starts = [at for at, entry in enumerate(entries) if "=" in entry or not at]
    firsts = _pairs([entries[at] for at in starts], "Write --waves as LABEL=COLUMNS, such as 'pre=*_t1,post=*_t2'")
    spans = zip(firsts.items(), starts, [*starts[1:], None], strict=True)
    return {label: [first, *entries[start + 1 : end]] for (label, first), start, end in spans}


def _guessing(entries: list[str]) -> dict[str, str]:
    hint = "Write --guessing as ITEM=CHANCE, such as 'MC*=0.25', or as one chance for all items"
    return _pairs([entry if "=" in entry else f"*={entry}" for entry in entries], hint)


def _header(entries: list[str]) -> Any:
    if entries[0].lower() in ("none", "no", "false"):
        return False
    spans = [re.fullmatch(r"(\d{1,3})-(\d{1,3})", entry) or entry for entry in entries]
    return [row for own in spans for row in ([own] if isinstance(own, str) else range(int(own[1]), int(own[2]) + 1))]


def _pairs(entries: Sequence[str], hint: str, *, at_last: bool = False) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for entry in entries:
        name, sign, value = entry.rpartition("=") if at_last else entry.partition("=")
        if not sign:
            raise click.UsageError(f"{hint}. {entry!r} has no = sign.")
        if name in pairs:
            raise click.UsageError(f"{hint}. {name!r} is given twice.")
        pairs[name] = value
    return pairs


_PARSERS: dict[str, Callable[[list[str]], Any]] = {
    "missing": _missing_codes,
    "recode": _recode,
    "key": _key,
    "waves": _waves,
    "guessing": _guessing,
    "header": _header,
    "domains": partial(_pairs, hint="Write --domains as ITEM=LABEL, such as 'M1*=algebra'"),
    "positions": partial(_pairs, hint="Write --positions as NAME=FROM-TO, such as sex=7,answers=9-16"),
}
