"""The GARCH likelihood and its first two derivatives, for standardised returns.

With e = y − mu, the variance follows

    h_t = omega + Σ_i (alpha_i + gamma_i [e_(t−i) < 0]) e²_(t−i) + Σ_j beta_j h_(t−j).

On a missing day e² is replaced by its expectation h, and [e < 0] by a half. The days before the sample
are missing days with h equal to the mean of e², and the days after it give the forecasts.

The parameters theta are (mu, omega, the terms, and 1/nu for t errors). Every array has a last axis of
lanes, each with its own series and parameters. Derivatives are carried forward with the recursion, so
one pass gives all that Newton's method needs and stores nothing.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from nsmm_jax.runtime import native


class Orders(NamedTuple):
    """What fixes the shape of the compiled code."""

    p: int
    q: int
    asymmetric: bool
    student: bool
    preset_first: bool = False  # the first day's variance is the mean of e² too

    @property
    def lags(self) -> int:
        return max(self.p, self.q)

    @property
    def terms(self) -> list[tuple[str, int]]:
        """The kind and lag of each coefficient after mu and omega."""
        counts = {"alpha": self.p, "gamma": self.p * self.asymmetric, "beta": self.q}
        return [(kind, lag) for kind, count in counts.items() for lag in range(1, count + 1)]


class Sample(NamedTuple):
    returns: Any  # (at least `days`, lanes); later rows are never read
    days: int
    observed: Any  # (lanes,), the count of returns that are not missing


class Jet(NamedTuple):
    """A quantity and its derivatives in theta. A part that is nil may be a plain zero."""

    value: Any  # (lanes,)
    gradient: Any  # (parameters, lanes)
    half: Any  # (parameters, parameters, lanes); adding its transpose once, at the end, saves work

    @property
    def hessian(self) -> Array:
        return self.half + self.half.swapaxes(-2, -3)


def log_likelihood(orders: Orders, theta: Array, sample: Sample, scoring: Array) -> Jet:
    """Of each lane's series.

    Where `scoring`, the curvature in h is replaced by its expectation, a better guide far from the top.
    """
    total = _sum_over_days(orders, theta, sample.returns, sample.days, scoring)
    return _plus(total, _scaled(sample.observed, _log_constant(orders, theta)))


def by_day(orders: Orders, theta: Array, returns: Array) -> tuple[Array, Jet]:
    """Each day's variance given the days before, and its log density, which is zero if it is missing."""
    constant = _log_constant(orders, theta)

    def step(ahead: list[Jet], y: Array) -> tuple[list[Jet], tuple[Array, Jet]]:
        density = _plus(_log_kernel(orders, theta, ahead[0], y, False), _scaled(~jnp.isnan(y), constant))
        return _next_day(orders, theta, ahead, y), (ahead[0].value, density)

    return jax.lax.scan(step, _before_sample(orders, theta), returns)[1]


@native.as_one_kernel
def _sum_over_days(orders: Orders, theta: Array, returns: Array, days: Array, scoring: Array) -> Jet:
    def step(day: Array, carried: tuple[list[Jet], Jet]) -> tuple[list[Jet], Jet]:
        (ahead, total), y = carried, native.row(returns, day)
        return _next_day(orders, theta, ahead, y), _plus(
            total, _log_kernel(orders, theta, ahead[0], y, scoring)
        )

    return jax.lax.fori_loop(0, days, step, (_before_sample(orders, theta), _zero(theta)))[1]


def _before_sample(orders: Orders, theta: Array) -> list[Jet]:
    """What the past adds to the variance of each of the next `orders.lags` days."""
    mean_square = _square(theta, -theta[0])._replace(value=1 + theta[0] ** 2)
    ahead = [_zero(theta)] * orders.lags
    for _ in range(orders.lags):
        ahead = _next_day(orders, theta, [mean_square, *ahead[1:]], jnp.full_like(theta[0], jnp.nan))
    return [mean_square, *ahead[1:]] if orders.preset_first else ahead


def _next_day(orders: Orders, theta: Array, ahead: list[Jet], y: Array) -> list[Jet]:
    variance, missing = ahead[0], jnp.isnan(y)
    shock = jax.tree.map(functools.partial(jnp.where, missing), variance, _square(theta, y - theta[0]))
    sources = {
        "alpha": shock,
        "gamma": _scaled(jnp.where(missing, 0.5, y < theta[0]), shock),
        "beta": variance,
    }
    ahead = [*ahead[1:], Jet(0.0, 0.0, 0.0)]
    ahead[0] = _plus(ahead[0], Jet(theta[1], _unit(theta, 1), 0.0))
    for index, (kind, lag) in enumerate(orders.terms, 2):
        source, unit = sources[kind], _unit(theta, index)
        product_rule = Jet(0.0, unit * source.value, unit[:, None] * source.gradient)
        ahead[lag - 1] = _plus(ahead[lag - 1], _scaled(theta[index], source), product_rule)
    return ahead


def _log_kernel(orders: Orders, theta: Array, variance: Jet, y: Array, scoring: Array | bool) -> Jet:
    """The log density but for its constant: −(log h + ρ(q)) / 2, with q = e²/h.

    ρ(q) is q for normal errors, and (ν + 1) log(1 + q/(ν − 2)) for Student's t scaled to the same variance.
    """
    seen = ~jnp.isnan(y)
    e, precision = jnp.where(seen, y - theta[0], 0.0), seen / variance.value
    q, slope, mu = e * e * precision, variance.gradient, _unit(theta, 0)
    rho, rho_q, rho_qq, efficiency = q, jnp.ones(()), jnp.zeros(()), jnp.ones(())
    if orders.student:
        nu = 1 / theta[-1]
        log_term, inverse = jnp.log(1 + q / (nu - 2)), 1 / (nu - 2 + q)
        rho, rho_q, efficiency = (nu + 1) * log_term, (nu + 1) * inverse, nu / (nu + 3)
        rho_qq = -rho_q * inverse

    in_h = precision * (rho_q * q - 1) / 2
    twice_in_h = precision**2 * jnp.where(scoring, -efficiency, 1 - q * (2 * rho_q + rho_qq * q)) / 2
    with_mu = -e * precision**2 * (rho_q + rho_qq * q) * slope - precision * (rho_q / 2 + rho_qq * q) * mu
    gradient = in_h * slope + rho_q * e * precision * mu
    half = jnp.where(scoring, 0.0, in_h) * variance.half + twice_in_h / 2 * slope * slope[:, None]
    half += mu[:, None] * with_mu
    if orders.student:
        tail = _unit(theta, len(theta) - 1)
        rho_nu, rho_q_nu = log_term - rho_q * q / (nu - 2), inverse * (1 - rho_q)
        rho_nu_nu = q / (nu - 2) * (rho_q / (nu - 2) - inverse - rho_q_nu)
        # The parameter is 1/ν, and dν/d(1/ν) = −ν².
        gradient += nu**2 * rho_nu / 2 * tail
        with_tail = -(nu**2) * rho_q_nu * precision * (q / 2 * slope + e * mu)
        half += tail[:, None] * (with_tail - nu**3 * (nu * rho_nu_nu + 2 * rho_nu) / 4 * tail)
    return Jet(-(seen * jnp.log(variance.value) + rho) / 2, gradient, half)


def _log_constant(orders: Orders, theta: Array) -> Jet:
    if not orders.student:
        return Jet(-0.5 * jnp.log(2 * jnp.pi), 0.0, 0.0)

    def constant(inverse_nu: Array) -> Array:
        nu = 1 / inverse_nu
        return gammaln((nu + 1) / 2) - gammaln(nu / 2) - 0.5 * jnp.log(jnp.pi * (nu - 2))

    first, second = jax.vmap(jax.value_and_grad(jax.grad(constant)))(theta[-1])
    unit = _unit(theta, len(theta) - 1)
    return Jet(constant(theta[-1]), first * unit, second / 2 * unit * unit[:, None])


def _square(theta: Array, residual: Array) -> Jet:
    unit = _unit(theta, 0)
    return Jet(residual**2, -2 * residual * unit, unit[:, None] * unit + _zero(theta).half)


def _unit(theta: Array, index: int) -> Array:
    return jnp.eye(len(theta))[index, :, None]


def _zero(theta: Array) -> Jet:
    return Jet(jnp.zeros_like(theta[0]), jnp.zeros_like(theta), jnp.zeros((len(theta), *theta.shape)))


def _plus(*jets: Jet) -> Jet:
    return Jet(*map(sum, zip(*jets, strict=True)))


def _scaled(factor: Array, jet: Jet) -> Jet:
    return Jet(*(factor * part for part in jet))
