import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax.models.book.memory import Memory, recur


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(-9, 9)), min_size=1), st.floats(-9, 9))
def test_a_recursion_matches_its_loop(steps, start):
    expected = [start]
    for keep, add in steps:
        expected.append(keep * expected[-1] + add)
    np.testing.assert_allclose(recur(*np.transpose(steps), start), expected[1:], atol=1e-9)


@given(st.integers(1, 99))
def test_blocks_carry_on_as_one(cut):
    x = np.random.default_rng(cut).normal(size=100)

    def means(x, memory):
        return np.array([memory.running_mean(x, x > -1, 200), memory.previous(memory.latest(x, x > 0))])

    first = means(x[:cut], memory := Memory())
    joined = np.hstack([first, means(x[cut:], Memory(memory.ends))])
    series = pd.Series(x)
    expected = [series.where(x > -1).expanding().mean(), series.where(x > 0).ffill().shift()]
    np.testing.assert_allclose(joined, np.nan_to_num(expected), atol=1e-12)
