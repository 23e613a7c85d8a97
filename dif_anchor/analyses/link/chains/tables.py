"""A chain's links and loops as tidy tables. They are empty where the groups were linked at once."""

import pandas as pd

from dif_anchor.analyses.link.record import Chain
from dif_anchor.analyses.link.tables import MEASURES, comparison_columns, with_endings


def links_table(chain: Chain | None) -> pd.DataFrame:
    return pd.DataFrame(
        {"assumption": answer.assumption, "group": link.groups[1], "reference": link.groups[0]}
        | {"n_shared": len(link.items), "n_items": answer.n_items[1], "n_sets": len(link.sets)}
        | {"scatter": link.scatter, "p_value": link.p_value}
        | {name: value.item() for name, value in comparison_columns(answer.comparisons[1]).items()}
        for link in (chain.links if chain else ())
        for answer in link.answers
    )


def link_items_table(chain: Chain | None) -> pd.DataFrame:
    return pd.DataFrame(
        {"group": link.groups[1], "reference": link.groups[0], "item": item, "set": link.cells.sets[1, place]}
        | {measure: getattr(link.cells, measure)[1, place] for measure in MEASURES}
        for link in (chain.links if chain else ())
        for place, item in enumerate(link.items)
    )


def loops_table(chain: Chain | None) -> pd.DataFrame:
    if chain is None:
        return pd.DataFrame()
    return pd.DataFrame(
        {"assumption": closure.assumption, "loop": " > ".join((*route, route[0])), "n_links": len(route)}
        | {name: value.item() for name, value in with_endings("mean_gap", closure.mean_gaps[place]).items()}
        | {name: value.item() for name, value in with_endings("log_sd_gap", closure.log_sd_gaps[place]).items()}
        | {"p_value": closure.p_values[place], "p_value_of_all": closure.p_value}
        for closure in chain.closures
        for place, route in enumerate(chain.loops)
    )
