"""A model of today's markets: trades at the bid or the ask, in bursts.

The value X is a lognormal martingale on the clock of `clock`. The hidden regime is the side
of the latest order. A trade is one of four kinds.

- A new order. A buy prints at ceil(X + C) and a sell at floor(X − C), sometimes on a grid of round
  prices. The markup C is Gamma(2), and grows with the size of recent price changes. After a pause the
  side is a fair coin; sooner, it tends to persist.
- The last order continuing, at its price or further into the book. This says nothing about X, which
  is why a long sweep counts as a cost and not as news.
- A midpoint print, known by its half tick, which is close to X.
- A bad print, anywhere.

Two restrictions identify the spread: no new order trades inside the quotes, and the side is forgotten
after a pause. Without them the likelihood rises, but X follows one side of the market, not its middle.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import sigmoid
from jax.scipy.special import logit
from numpyro.distributions import Beta, LogNormal, Normal
from numpyro.distributions.distribution import validation_enabled

from nsmm_jax.data import Tape
from nsmm_jax.models.base import NO_CLASSES, Parameter, Params, Trades
from nsmm_jax.models.bidask import clock, laws
from nsmm_jax.models.bidask.history import History, blank_history, histories, traced_histories
from nsmm_jax.models.bidask.sampler import sample_prices
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.model import Model
from nsmm_jax.models.nsmm import NSMM
from nsmm_jax.models.value import Move, geometric_brownian, rough_sigma
from nsmm_jax.runtime.native import stored

SIDE = np.array([1.0, -1.0])[:, None, None]  # [regime, 1, 1]
PAUSE = 4.0  # typical gaps after which the side is forgotten
QUIET_ACTIVITY = 0.1
REMOTE = 15.0  # typical price changes
JUMP_DENSITY = 5e-5  # per unit of log price: one trade in a million jumps, by up to 1%


def _share(a: float, b: float, example: float, unit: str = "probability") -> Parameter:
    with validation_enabled(False):  # of the Dirichlet law inside, which would compile during the import
        return Parameter(unit, 0.0, 1.0, Beta(a, b, validate_args=False), example)


def _positive(unit: str, median: float, log_sd: float, low: float = 0.0) -> Parameter:
    return Parameter(unit, low, 1e6, LogNormal(np.log(median), log_sd, validate_args=False), median)


@dataclass(frozen=True)
class BidAsk(Model):
    """Regime 0 is a buy and regime 1 a sell.

    A price's law depends on the side before it as well as its own, so `observation` states both at once.
    """

    hierarchy: Hierarchy = NO_CLASSES

    name = "bidask"
    regimes = 2
    widest_cell = 2.0**20
    heavy_tailed = True

    priors = {
        "sigma": NSMM.priors["sigma"],
        "clock_power": _share(1.5, 2.0, 0.35, "power"),
        "opening": _positive("multiple", 10.0, 1.5),
        "markup": _positive("ticks", 0.8, 0.8, low=1e-9),
        "continuation": _share(2.0, 3.0, 0.25),
        "burst_decay": _positive("power", 0.4, 0.6),
        "bounce": _positive("odds ratio", 3.0, 1.0, low=1e-9),
        "persistence": _positive("power", 0.25, 1.0),
        "walk": _share(1.0, 4.0, 0.15),
        "walk_growth": Parameter("power", -2.0, 2.0, Normal(0.1, 0.25, validate_args=False), 0.1),
        "walk_ticks": _positive("ticks", 0.5, 1.5, low=1e-9),
        "round_share": _share(1.0, 15.0, 0.04),
        "bad_prints": _share(1.0, 300.0, 0.001),
    }

    @property
    def round_step(self) -> int:
        """The grid of round quotes, in ticks: nickels on pennies, eighths on sixteenths."""
        return self.hierarchy.steps[-1] if self.hierarchy.steps else 1

    def covariates(self, tape: Tape, first: Trades | None = None) -> Trades:
        trades = super().covariates(tape)
        midpoint = np.abs(trades["price"] % 1 - 0.5) < 1e-6
        whole = np.asarray(np.where(midpoint, np.ceil(trades["price"]), trades["grid_price"]))
        first = first or blank_history(whole[0])._asdict() | {"opens": True}
        start = History(*(first[field] for field in History._fields))
        past = histories(start, whole, midpoint, np.append(first["opens"], tape.opens[1:]))
        return trades | past._asdict() | {"midpoint": midpoint}

    def with_prices(self, trades: Trades, price: Array) -> Trades:
        whole = jnp.ceil(price)
        past = traced_histories(whole, whole != price, trades["opens"])
        return super().with_prices(trades, price) | past._asdict() | {"midpoint": whole != price}

    def constants(self, trades: Trades) -> Params:
        return clock.clock_constants(trades)

    def start(self, trades: Trades) -> dict[str, float]:
        steps = np.abs(trades["grid_price"] - trades["last"])[~trades["opens"] & ~trades["midpoint"]]
        changes = (np.count_nonzero(steps) + 1) / (len(steps) + 2)
        return {
            "sigma": rough_sigma(trades),
            "clock_power": 0.3,
            "opening": 10.0,
            "markup": 0.8,
            "continuation": 0.5 * (1 - changes) ** 2,
            "burst_decay": 0.45,
            "bounce": 3.5,
            "persistence": 0.7 * changes,
            "walk": 0.6 * changes**2,
            "walk_growth": 0.1,
            "walk_ticks": float(np.expm1(trades["activity"].mean()) / 2 + 0.1),
            "round_share": 0.02 * changes,
            "bad_prints": 5e-4,
        }

    def tabulate(self, params: Params) -> Params:
        return params | {
            "years_per_share": clock.years_per_share(params),
            "continuation_odds": logit(params["continuation"]),
            "log_bounce": jnp.log(params["bounce"]),
            "walk_odds": logit(params["walk"]),
            "walk_decay": jnp.log1p(1 / params["walk_ticks"]),
        }

    def move(self, params: Params, trade: Trades, value: Array) -> Move:
        return geometric_brownian(0.0, params["sigma"], clock.business_years(params, trade))

    def jump_density(self, trade: Trades) -> Array:
        return JUMP_DENSITY / trade["last"]

    def _markup(self, params: Params, trade: Trades) -> Array:
        return params["markup"] * jnp.square(trade["activity"] + QUIET_ACTIVITY)

    def odds(self, params: Params, trade: Trades) -> Trades:
        """The chances that govern a trade, which are known before its price is."""
        gap, opens = clock.log_gap(params, trade), trade["opens"]
        eager = (
            params["continuation_odds"] - params["burst_decay"] * gap - params["log_bounce"] * trade["moved"]
        )
        markup = self._markup(params, trade)
        return {
            "continues": jnp.where(opens, 0.0, sigmoid(eager)),
            "flips": jnp.where(
                opens, 0.5, sigmoid(params["persistence"] * jnp.minimum(gap - np.log(PAUSE), 0))
            ),
            "walks": sigmoid(params["walk_odds"] + params["walk_growth"] * gap),
            "markup": markup,
            "midpoint_reach": 0.5 + 2 * markup,
        }

    def noise_variance(self, params: Params, trade: Trades) -> Array:
        """Generous in a burst, whose trades say little of the value and may run far from it."""
        odds = self.odds(params, trade)
        sweep = 20 * odds["continues"] * odds["walks"] * (1 + params["walk_ticks"])
        return jnp.square(0.5 + 3 * odds["markup"] + sweep) / (1.05 - odds["continues"])

    def annotate(self, params: Params, trade: Trades) -> Trades:
        odds, midpoint = self.odds(params, trade), trade["midpoint"]
        price = jnp.where(midpoint, trade["price"], trade["grid_price"])
        step, good = price - trade["last"], 1 - params["bad_prints"]
        continues = good * odds["continues"] * ~midpoint
        bad = params["bad_prints"] * laws.bad_print_probability(jnp.abs(step), trade["last"])
        walk = continues * laws.walk_probability(jnp.abs(step), odds["walks"], params["walk_decay"])
        new, is_round = (
            good * ~midpoint - continues,
            jnp.floor(price / self.round_step) * self.round_step == price,
        )
        return {
            "print": price,
            "markup": odds["markup"],
            "on_ticks": new * (1 - params["round_share"]),
            "on_round": new * params["round_share"] * is_round,
            "flips": odds["flips"],
            "at_midpoint": good * midpoint,
            "midpoint_reach": odds["midpoint_reach"],
            "stays": bad + walk * (SIDE * step >= 0),
        }

    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        def quoted(distance: Array) -> Array:
            plain, coarse = laws.quote_probabilities(trade["markup"], distance, span, self.round_step)
            return stored(trade["on_ticks"] * plain + trade["on_round"] * coarse)

        above, span = trade["print"] - value, jnp.asarray(cell, float)
        distance = jnp.abs(above)
        middle = stored(
            trade["at_midpoint"] * laws.midpoint_probability(distance, trade["midpoint_reach"], span)
        )
        # A cell of a tick or more has the price inside it, and so has values on both sides of that.
        off_centre = above[:1] - span * jnp.round(above[:1] / jnp.maximum(span, 1e-9))
        near, far = quoted(distance), jnp.where(distance < span / 2, quoted(-jnp.abs(off_centre)), 0.0)
        buy, sell = jnp.where(above > 0, near, far), jnp.where(above > 0, far, near)
        flips, (buy_stays, sell_stays) = trade["flips"], trade["stays"]
        after_buy = [(1 - flips) * buy + buy_stays + middle, flips * sell]
        return jnp.array([after_buy, [flips * buy, (1 - flips) * sell + sell_stays + middle]])

    def cost(self, params: Params, trade: Trades, value: Array) -> Array:
        """A print too remote to be a cost, which is a bad one, counts as a typical new order."""
        distance = jnp.abs(trade["price"] - value)
        # No parameter enters, so that the spread is smooth in all of them.
        remote = jnp.maximum(laws.BAD_PRINT_SCALE * trade["price"], REMOTE * jnp.exp(trade["activity"]))
        return jnp.where(distance > remote, 1 + 4 * self._markup(params, trade), 2 * distance)

    def buys(self, trade: Trades, value: Array) -> Array:
        return jnp.asarray(SIDE > 0, float)

    def sample_trades(
        self, key: Array, params: Params, trades: Trades, value: Array, regime: Array
    ) -> Trades:
        """Sides depend on earlier prices, so they are drawn with them."""
        key = jax.random.fold_in(key, 1)
        return {"price": sample_prices(key, params, trades, value, self.odds, self.round_step)}
