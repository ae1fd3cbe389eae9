import threading

import jax
import numpy as np
import pytest
from jax import lax

from nsmm_jax.runtime.native import as_one_kernel, exp_of_negative, log
from nsmm_jax.runtime.threads import run_in_threads


def test_log_and_exp_hold_their_stated_accuracy():
    exponents = np.linspace(-690, 0, 10_001)
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(exp_of_negative)(exponents), np.exp(exponents), rtol=2e-11)
        np.testing.assert_allclose(jax.jit(log)(np.exp(-exponents)), -exponents, atol=2e-13)
        assert exp_of_negative(np.array([-800, -1e200, -np.inf])).tolist() == [0, 0, 0]


def test_a_kernel_takes_constant_and_unused_arguments_and_differentiates():
    @as_one_kernel
    def power(_, base, unused, count):
        return lax.fori_loop(0, count, lambda _, product: product * base, np.ones(5000, np.float32))

    cube = jax.jit(lambda base: power(None, base, np.zeros(5000), 3)[0])
    assert cube(2.0) == 8
    assert jax.jvp(cube, (2.0,), (1.0,))[1] == 12


def test_an_interrupt_stops_the_other_jobs_at_their_next_pause():
    started = threading.Event()

    def interrupted():
        started.wait(5)
        raise KeyboardInterrupt
        yield

    def endless():
        while True:
            started.set()
            yield

    with pytest.raises(KeyboardInterrupt):
        run_in_threads([interrupted(), endless()])
