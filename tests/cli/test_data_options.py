import click
import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.cli import options


def from_command_line(path, line, along="--group group"):
    @click.command()
    @options.data
    def command(**given):
        return options.take_responses(given), given

    responses, left = command.main([str(path), *along.split(), *line.split()], standalone_mode=False)
    assert left == {}
    return responses


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("--weights w --unit zone", {"weights": "w", "unit": "zone"}),
        ("--unit group,zone", {"unit": ["group", "zone"]}),
        ("--weights w --jackknife zone,half", {"weights": "w", "jackknife": ("zone", "half")}),
        (
            "--weights w --replicate-weights r* --replicate-multiplier 0.05",
            {"weights": "w", "replicate_weights": "r*", "replicate_multiplier": 0.05},
        ),
        (
            "--key item01=0 --domains item0*=a,item1*=b",
            {"key": {"item01": 0}, "domains": {"item0*": "a", "item1*": "b"}},
        ),
        ("--key item01=0|1", {"key": {"item01": [0, 1]}}),
        ("--missing 9,item02=0", {"missing": {"*": 9, "item02": 0}}),
    ],
)
def test_options_mirror_the_keywords(frame, csv_file, line, keywords):
    row = np.arange(len(frame))
    frame.assign(w=1 + row % 3, r1=1 + row % 4, r2=1 + row % 5, zone=row // 2 % 9, half=row % 2).to_csv(csv_file)
    got = from_command_line(csv_file, f"--items item* {line}")
    expected = da.read_responses(csv_file, "group", items="item*", **keywords)
    assert got.digest() == expected.digest() != da.read_responses(frame, "group").digest()
    assert (got.replication, got.domains, got.notes) == (expected.replication, expected.domains, expected.notes)


def test_long_and_sheet(frame, tmp_path):
    wide, path = frame.iloc[::40], tmp_path / "long.xlsx"
    wide.reset_index().melt(["index", "group"]).to_excel(path, sheet_name="answers", index=False)
    got = from_command_line(path, "--long index,variable,value --sheet answers")
    assert got.digest() == da.read_responses(wide, "group").digest()


def test_a_key_without_an_answer_is_a_usage_error(csv_file):
    with pytest.raises(click.UsageError, match="ITEM=ANSWER"):
        from_command_line(csv_file, "--key item02=1,item01")


def test_a_covariate_takes_the_place_of_the_group(frame, csv_file):
    frame.assign(age=np.arange(len(frame)) % 50).to_csv(csv_file)
    got = from_command_line(csv_file, "--items item* --origin 20 --step 10", "--covariate age")
    assert got.groups == ("age = 20", "age = 30")
