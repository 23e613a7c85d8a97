import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

from dif_anchor.fitting.newton import maximize, solver
from dif_anchor.model.likelihood import Point


def valley(x, _):
    return Point(-rosen(x), -rosen_der(x), rosen_hess(x))


@pytest.mark.parametrize("guide", [None, np.eye(2), 1e4 * np.eye(2)], ids=["none", "too flat", "too steep"])
def test_finds_the_end_of_a_bent_valley_whatever_the_guide(guide):
    start = np.array([-1.2, 1.0])
    maximum = maximize(valley, start, guide=solver(guide), information=False)
    assert maximum.converged
    np.testing.assert_allclose(maximum.location, [1, 1], atol=1e-4)


def test_leaves_a_saddle():
    def saddle(x, _):
        return Point(
            -(x[0] ** 2) - (x[1] ** 2 - 1) ** 2,
            np.array([-2 * x[0], -4 * x[1] * (x[1] ** 2 - 1)]),
            np.diag([2, 12 * x[1] ** 2 - 4]),
        )

    maximum = maximize(saddle, np.zeros(2))
    assert maximum.converged
    np.testing.assert_allclose(np.abs(maximum.location), [0, 1], atol=1e-5)


def test_a_ridge_is_no_maximum():
    def ridge(x, _):
        return Point(-(x[0] ** 2), np.array([-2 * x[0], 0]), np.diag([2.0, 0]))

    assert not maximize(ridge, np.ones(2)).converged


def test_an_endless_slope_ends_unconverged():
    assert not maximize(lambda x, _: Point(x[0], np.ones(1), np.zeros((1, 1))), np.zeros(1)).converged


def test_a_maximum_on_a_seam_is_found():
    def seamed(x, _):
        peak = -np.copysign(0.002, x)
        return Point(-1e4 - float((x - peak) @ (x - peak)) / 2, peak - x, np.eye(1))

    maximum = maximize(seamed, np.ones(1))
    assert maximum.converged
    assert abs(maximum.location[0]) < 0.0021


def test_a_maximum_just_beyond_a_drop_is_found():
    def dropping(x, _):
        return Point(-1e4 - float(x @ x) / 2 - 2e-4 * (x[0] < 0.005), -x, np.eye(1) * 1.5)

    maximum = maximize(dropping, np.ones(1))
    assert maximum.converged
    assert abs(maximum.location[0]) < 0.001


def test_the_value_holds_at_the_end_of_a_flat_and_bent_valley():
    def valley(x, _):
        across, rise = x[1] - x[0] ** 2, np.array([-2 * x[0], 1])
        information = 1e7 * (np.outer(rise, rise) - np.diag([2 * across, 0])) + np.diag([1e-3, 0])
        return Point(-5e6 * across**2 - 5e-4 * x[0] ** 2, -1e7 * across * rise - [1e-3 * x[0], 0], information)

    maximum = maximize(valley, np.array([0.015, 0.015**2]))
    assert maximum.converged
    assert maximum.value == pytest.approx(valley(maximum.location, False).value, abs=1e-6)
