import numpy as np
import pandas as pd
import pytest

from nsmm_jax import InputError
from nsmm_jax.decomposition import decompose, simulate_quotes
from nsmm_jax.report.figures import decomposition as plots


@pytest.fixture(scope="module")
def result():
    return decompose(simulate_quotes(4096, seed=31))


def test_figure_2_draws_the_segment_asked_for(result):
    _, _, inventory = plots.plot_components(result, starts=[100], ticks=50).axes
    assert np.allclose(inventory.lines[0].get_ydata(), 1e4 * result.components["inventory"][100:150])
    assert len(plots.plot_components(result).axes) == 6
    with pytest.raises(InputError, match="start"):
        plots.plot_components(result, starts=[5000])


def test_figure_3_draws_each_series_means(result):
    found = result.autocorrelations(lags=10, replicates=3)
    drawn = [axes.lines[-1].get_ydata() for axes in plots.plot_autocorrelations(found).axes]
    assert np.array_equal(np.ravel(drawn), found.table["mean"])


def test_the_value_is_drawn_beside_the_regular_component(result):
    price = np.exp(result.components["log_price"])
    values = pd.DataFrame({"price": price, "smoothed": price + 1e-5, "smoothed_sd": 1e-5})
    _, value, regular = plots.plot_against_value(result, values, start=10, ticks=20).axes[0].lines
    assert np.array_equal(value.get_ydata(), values["smoothed"][10:30])
    assert np.array_equal(regular.get_ydata(), np.exp(result.components["regular"][10:30]))


def test_a_figure_shows_in_a_notebook(result):
    assert plots.plot_components(result)._repr_png_().startswith(b"\x89PNG")
