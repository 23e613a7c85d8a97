"""The significance criterion: a cluster stands unless the Wald test of its items' equality rejects."""

import math
from dataclasses import dataclass, field

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import Covariance
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.clustering import Arrangement, Cluster
from dif_anchor.method.comparison import p_value
from dif_anchor.method.record import WaldTest

INSTEAD_OF_TESTS = "Use thresholds in place of significance= (--significance)."


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Estimates, as focal groups x anything, with their covariance."""

    values: Floats
    covariance: Covariance
    design_df: float | None

    def test_equal(self, columns: list[int]) -> WaldTest:
        """That in every focal group these values are all the same."""
        steps = np.diff(np.eye(self.values.shape[1])[columns], axis=0)
        statistic = self.covariance.transformed(steps).distance(self.values @ steps.T)
        df = len(self.values) * len(steps)
        return WaldTest(statistic, df, p_value(statistic, df, self.design_df))


@dataclass(frozen=True, eq=False)
class Tester:
    """Tests clusters of the arranged items, each once. `contrasts` has the items in the same order."""

    arrangement: Arrangement
    contrasts: Contrasts
    _tests: dict[Cluster, WaldTest] = field(default_factory=dict)

    def count(self, level: float) -> int:
        """The fewest clusters of which none is rejected."""
        n_clusters = 1
        while any(test.p_value < level for test in map(self.test, self.arrangement.into(n_clusters)) if test):
            n_clusters += 1
        return n_clusters

    def test(self, cluster: Cluster) -> WaldTest | None:
        """None for a single item."""
        if len(cluster) > 1 and cluster not in self._tests:
            test = self.contrasts.test_equal(self.arrangement.rows(cluster))
            if math.isnan(test.p_value):
                raise DifAnchorError(
                    f"A cluster of {len(cluster)} items cannot be tested: its {test.df} constraints are more than "
                    f"the sampling units or replicates can tell apart. {INSTEAD_OF_TESTS}"
                )
            self._tests[cluster] = test
        return self._tests.get(cluster)
