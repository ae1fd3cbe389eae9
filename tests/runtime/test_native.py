import threading

import jax
import numpy as np
import pytest
from jax import lax

from nsmm_jax.runtime import native
from nsmm_jax.runtime.native import as_one_kernel, entrywise, exp_of_negative, log, stored
from nsmm_jax.runtime.threads import run_in_threads


def test_log_and_exp_hold_their_stated_accuracy():
    exponents = np.linspace(-690, 0, 10_001)
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(exp_of_negative)(exponents), np.exp(exponents), rtol=2e-11)
        np.testing.assert_allclose(jax.jit(log)(np.exp(-exponents)), -exponents, atol=2e-13)
        assert exp_of_negative(np.array([-800, -1e200, -np.inf])).tolist() == [0, 0, 0]


def test_entrywise_derivatives_are_the_plain_ones():
    def law(scale, distance):
        return jax.numpy.exp(-distance / scale) / scale

    arguments = np.array([0.5, 2.0]), np.linspace(0, 3, 6).reshape(3, 2)
    for varied in (0, 1, (0, 1)):
        plain, ours = (jax.jacrev(each, varied)(*arguments) for each in (law, entrywise(law)))
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), plain, ours)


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


def test_xla_still_makes_one_kernel_of_a_loop_and_keeps_barriers():
    """The lattice filter is several times slower without either."""

    @as_one_kernel
    def smoothed(_, values, count):
        return lax.fori_loop(0, count, lambda _, values: (values + values[::-1]) / 3, values)

    program = jax.jit(lambda values, count: stored(smoothed(None, values, count) + 1) * values)
    text = program.lower(np.ones(5000, np.float32), 3).compile(native.compiler_options()).as_text()
    entry = text[text.index("ENTRY") :]
    assert "xla_cpu_small_call" in entry
    assert " while(" not in entry
    assert "opt-barrier" in entry


def test_a_compiler_option_that_jax_rejects_is_left_out(monkeypatch):
    monkeypatch.setitem(native.TUNING, "xla_cpu_no_such_option", True)
    monkeypatch.setattr(native, "compiler_options", native.compiler_options.__wrapped__)
    assert "xla_cpu_no_such_option" not in native.compiler_options()
    assert native.tuned_jit(lambda x: x + 1)(1) == 2
