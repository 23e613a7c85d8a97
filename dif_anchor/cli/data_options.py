"""The options that describe the data. They mirror the keywords of `read_responses`."""

from typing import TYPE_CHECKING, Any

import click

from dif_anchor.cli.declaring import listed, together

if TYPE_CHECKING:
    from dif_anchor.data.responses import Responses

data = together(
    click.argument("files", nargs=-1, required=True, metavar="FILE"),
    click.option(
        "--group",
        metavar="COLUMN",
        help="The group column. With one file per group, write LABEL=FILE for each instead.",
    ),
    listed("--groups", help="The groups to compare, the reference first.  [default: all, sorted]"),
    click.option("--covariate", metavar="COLUMN", help="A numeric column such as age, in place of --group."),
    click.option("--origin", type=float, help="The covariate's reference value.  [default: its mean]"),
    click.option("--step", type=float, help="The distance that results refer to.  [default: the covariate's SD]"),
    listed("--items", help="Item columns: names or patterns such as 'M1*'.  [default: all others]"),
    listed("--long", metavar="ID,ITEM,RESPONSE", help="The three columns of a file with a row per response."),
    listed("--missing", metavar="CODE,...", help="Codes that mean 'no response'; COLUMN=CODE for some columns only."),
    listed("--recode", metavar="OLD=NEW,...", help="Codes to translate, such as 7=0."),
    listed("--key", metavar="ITEM=ANSWER,...", help="The right answers of unscored items; B|C for several."),
    listed("--reverse", help="Items whose scores run the other way."),
    listed("--domains", metavar="ITEM=LABEL,...", help="The items' content domains; ITEM may be a pattern."),
    click.option("--weights", metavar="COLUMN", help="The sampling weights."),
    listed("--unit", metavar="COLUMN,...", help="The sampling unit: the school, or the person if measured twice."),
    listed("--strata", metavar="COLUMN,...", help="The strata within which the units were drawn."),
    listed("--replicate-weights", help="Replicate weight columns: names or patterns."),
    listed("--jackknife", metavar="ZONE,HALF", help="Two columns to build replicate weights from."),
    click.option(
        "--replicate-multiplier",
        type=float,
        help="The study's factor for replicate variances, such as 0.05.  [default with --jackknife: 0.5]",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or the data frame in an RData file."),
    click.option("--encoding", metavar="NAME", help="The file's encoding.  [default: its own, or utf-8 for text]"),
)


def take_responses(options: dict[str, Any]) -> "Responses":
    """Read the data that the `data` options describe, and remove those options."""
    from dif_anchor.reading.read import read_responses

    files = options.pop("files")
    hint = "Give one FILE with --group, or LABEL=FILE for each group; put patterns such as 'M1*' in quotes"
    source = files[0] if len(files) == 1 else _pairs(files, hint)
    key = _pairs(options.pop("key") or (), "Write --key as ITEM=ANSWER, such as M01=B or 'M02=B|C'")
    plain = "group", "groups", "covariate", "origin", "step", "items", "long", "reverse", "sheet", "encoding"
    design = "weights", "unit", "strata", "replicate_weights", "jackknife", "replicate_multiplier"
    return read_responses(
        source,
        missing=_missing_codes(options.pop("missing") or ()),
        recode=_pairs(options.pop("recode") or (), "Write --recode as OLD=NEW, such as 7=0"),
        key={item: answers.split("|") for item, answers in key.items()},
        domains=_pairs(options.pop("domains") or (), "Write --domains as ITEM=LABEL, such as 'M1*=algebra'"),
        **{name: options.pop(name) for name in (*plain, *design)},
    )


def _missing_codes(entries: tuple[str, ...]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for items, _, code in (entry.rpartition("=") for entry in entries):
        codes.setdefault(items or "*", []).append(code)
    return codes


def _pairs(entries: tuple[str, ...], hint: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for entry in entries:
        name, sign, value = entry.partition("=")
        if not sign or name in pairs:
            raise click.UsageError(f"{hint}. {name!r} {'is given twice' if sign else 'has no = sign'}.")
        pairs[name] = value
    return pairs
