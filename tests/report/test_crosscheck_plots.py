import numpy as np
import pytest
from matplotlib import pyplot

import nsmm_jax as nj
from tests.windows import checked


def test_one_figure_overlays_both_posteriors_and_both_values():
    sigma, _, values, differences = nj.plots.plot_crosscheck(checked()).axes
    np.testing.assert_array_equal(sigma.lines[0].get_ydata(), checked().window().fit.marginal("sigma"))
    x, y = sigma.collections[0].get_paths()[0].vertices.T
    assert -np.trapezoid(y, x) == pytest.approx(1)
    np.testing.assert_array_equal(values.lines[2].get_ydata(), checked().values["mcmc_mean"])
    np.testing.assert_array_equal(differences.lines[0].get_ydata(), checked().values["z"])


@pytest.mark.parametrize("plot", ["plot_trace", "plot_chain_ranks"])
def test_arviz_draws_the_chains_and_leaves_no_figure_open(plot):
    figure = getattr(nj.plots, plot)(checked())
    assert sum(axes.has_data() for axes in figure.axes) >= 2
    assert not pyplot.get_fignums()
