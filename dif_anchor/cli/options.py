"""The options that several commands share. They mirror the keywords of the Python calls."""

import click

from dif_anchor.cli.data_options import data as data
from dif_anchor.cli.data_options import take_reading as take_reading
from dif_anchor.cli.data_options import take_responses as take_responses
from dif_anchor.cli.declaring import Decorator as Decorator
from dif_anchor.cli.declaring import listed as listed
from dif_anchor.cli.declaring import together as together
from dif_anchor.method import defaults

SHAPES = "The shape of each group's trait: normal, floor (some give the lowest answer to everything) or flexible."
model = together(
    click.option(
        "--model",
        default="2pl",
        show_default=True,
        metavar="NAME",
        help="The item model: 2pl, rasch, 3pl, grm, gpcm, pcm or linear.",
    ),
    click.option("--trait", metavar="SHAPE", help=f"{SHAPES}  [default: normal]"),
)
tie_all_slopes = click.option("--tie-all-slopes", is_flag=True, help="Tie every item's slope, not only the anchor's.")
chosen_model = together(
    click.option("--model", metavar="NAME", help="The item model.  [default: chosen from the data]"),
    click.option("--trait", metavar="SHAPE", help=f"{SHAPES}  [default: chosen from the data]"),
)
backend = click.option(
    "--backend",
    default="native",
    show_default=True,
    metavar="NAME",
    help="The estimator; see `dif-anchor backends`.",
)
criteria = together(
    click.option(
        "--slope-threshold",
        type=float,
        help=f"Widest range of log slope ratios in a cluster.  [default: {defaults.SLOPE_THRESHOLD}]",
    ),
    click.option(
        "--intercept-threshold",
        type=float,
        help="Widest range of intercept DIF in a cluster.  "
        f"[default: {defaults.INTERCEPT_THRESHOLD} logits; under the linear model half of that, in item SDs]",
    ),
    click.option("--n-slope-clusters", type=int, help="A number of slope clusters, in place of their threshold."),
    click.option(
        "--n-intercept-clusters",
        type=int,
        help="A number of clusters per slope cluster, in place of their threshold.",
    ),
    click.option(
        "--significance",
        type=float,
        metavar="LEVEL",
        help="Each step that has no threshold or number splits until no cluster's test rejects at this level.",
    ),
)
intercept_rule = click.option(
    "--intercept-rule",
    type=click.Choice(defaults.INTERCEPT_RULES, case_sensitive=False),
    default="paper",
    show_default=True,
    help="What step 2 clusters. The last two repeat R results.",
)
rule = together(
    intercept_rule,
    listed("--tied-items", help="Items whose intercept step 2 ties, at most one per slope cluster."),
    tie_all_slopes,
)
