import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tvrepair.datasets import load_adult
from tvrepair.report.experiments.adult import adult_experiment
from tvrepair.report.experiments.adult_figures import plot_histograms, plot_privacy, plot_tradeoff

TV, CELLS, WOMEN = 0.253880263, 949, 16_192 / 48_842


@pytest.fixture(scope="module")
def experiment():
    return adult_experiment()


def test_the_optimal_curve_is_the_closed_form_for_two_groups(experiment):
    curve = experiment.optimal
    assert_allclose(curve["change"], WOMEN * (TV - curve["rho"]), atol=1e-7)


def test_each_method_is_priced_at_the_same_bound(experiment):
    table = experiment.comparison.set_index("method")
    assert (table["disparate_impact"] <= 0.1 + 1e-9).all()
    expected = np.log1p(CELLS * 0.1 / (TV - 0.1))
    assert table.loc["randomized_response", "epsilon"] == pytest.approx(expected, abs=1e-5)
    ranked = table.sort_values("utility_degradation").index.tolist()
    assert ranked == ["optimal", "fewest_moves", "randomized_response"]


def test_a_bound_that_the_table_meets_costs_nothing():
    assert not adult_experiment(columns=["education_num"], rho=0.5).comparison["moved"].any()


def test_figure_1_stays_under_the_bounds_for_the_worst_table(experiment):
    impact, utility = plot_privacy(experiment.private, CELLS).axes
    response, fewest, worst, any_kernel = (line.get_ydata() for line in impact.lines)
    assert_allclose(response, TV * worst, atol=1e-8)
    assert_allclose(any_kernel, np.tanh(impact.lines[0].get_xdata() / 2), atol=1e-12)
    assert (fewest <= any_kernel + 1e-12).all()
    assert (utility.lines[0].get_ydata() <= utility.lines[2].get_ydata()).all()


def test_figure_2_goes_from_the_real_histograms_to_equal_ones(experiment):
    panels = plot_histograms(experiment.repair, experiment.exact_parity).axes[:3]
    original, partial, equal = (np.array([b.datavalues for b in p.containers]) for p in panels)
    adult = load_adult("all")
    assert_allclose(original, pd.crosstab(adult["sex"], adult["education_num"], normalize="index"))
    assert_allclose(equal[0], equal[1], atol=1e-9)
    assert 0 < np.abs(partial[0] - partial[1]).sum() < np.abs(original[0] - original[1]).sum()


def test_figure_3_has_no_private_point_below_the_optimal_repair(experiment):
    (panel,) = plot_tradeoff(experiment.optimal, experiment.private, experiment.repair.plan_).axes
    *private, optimal, _ = (line.get_xydata().T for line in panel.lines)
    assert len(private) == 2
    for impact, utility in private:
        assert (utility >= np.interp(impact, *optimal) - 1e-9).all()
