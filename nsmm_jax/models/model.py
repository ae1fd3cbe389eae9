"""A model whose hidden state is the value, and perhaps a regime. The lattice filter takes any of them."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, Normal

from nsmm_jax.data import Tape
from nsmm_jax.models.base import NO_CLASSES, BaseModel, Parameter, Params, Trades
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.stated import laws, paths
from nsmm_jax.models.stated.calls import each_trade
from nsmm_jax.models.stated.checks import try_laws
from nsmm_jax.models.stated.columns import stated_covariates
from nsmm_jax.models.stated.priors import parameters_from
from nsmm_jax.models.stated.statement import Statement
from nsmm_jax.models.stated.volatility import whole_sigma
from nsmm_jax.models.value import Move, geometric_brownian, rough_sigma

# The hooks that restate each law for speed. A class that replaces a law does not inherit them.
HOOKS = {
    "log_return": ("move",),
    "price": ("observation", "annotate", "nearer", "noise_variance", "sample_trades"),
}


@dataclasses.dataclass(frozen=True)
class Model(BaseModel):
    """Subclass it, give `priors` and `price`, and pass an instance wherever a model's name goes.

        class Sized(nj.Model):
            priors = {"sigma": dist.LogNormal(-1.0, 1.0), "scale": dist.LogNormal(0.0, 1.0)}

            def price(self, params, trade, value):
                return nj.Rounded(dist.Logistic(value, params["scale"] * (trade["size"] / 500) ** 0.2))

    Each law is a method that returns a NumPyro distribution for one trade, and takes a last argument
    `regime` if it needs one. `trade` has the frame's numeric columns, the `gap` since the last trade in
    years, the `time_of_day` from 0 to 1, and the `tick`. Prices, quotes and values are in ticks.

        log_return(params, trade, value)   how the value moves; by default as a GBM with `sigma`
        switch(params, trade, regime)      the next regime, if `regimes` is more than 1
        price(params, trade, value)        and likewise a method for each other column in `observes`

    All the methods from `move` on follow from these. Override one only to make it faster.
    """

    hierarchy: Hierarchy = dataclasses.field(default=NO_CLASSES, kw_only=True, repr=False)
    statement: Statement | None = dataclasses.field(default=None, kw_only=True, repr=False)

    name: ClassVar[str] = "Model"  # a subclass has its own
    priors: ClassVar[Mapping[str, Distribution | Parameter]] = {}
    regimes: ClassVar[int] = 1  # discrete hidden states beside the value, such as the side of the market
    widest_cell: ClassVar[float] = 1.0  # in ticks; over a wider one, `observation` is averaged at points
    reverts: ClassVar[bool] = False  # whether `move` depends on the value, as mean reversion does
    # With jumps and bad prints of its own, a model needs neither remote tails nor cells as fine as a step.
    heavy_tailed: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        cls.name = own.get("name", cls.__name__)
        replaced = [law for law in HOOKS if law in own] + ["price"] * ("observes" in own or "switch" in own)
        for hook in {hook for law in replaced for hook in HOOKS[law]} - {*own}:
            setattr(cls, hook, getattr(Model, hook))

    def log_return(self, params: Params, trade: Trades, value: Array) -> Distribution:
        """The law of log(next value / `value`) over the gap that ends at `trade`."""
        mean = geometric_brownian(params.get("mu", 0.0), params["sigma"], trade["gap"]).mean
        return Normal(mean, params["sigma"] * jnp.sqrt(trade["gap"]))

    def states(self, law: str) -> bool:
        """Whether the model has a method of its own by this name."""
        return callable(getattr(self, law, None)) and getattr(type(self), law, 0) != getattr(Model, law, None)

    def parameters(self) -> dict[str, Parameter]:
        return dict(self.statement.parameters) if self.statement else parameters_from(self.priors, self.name)

    def for_tape(self, tape: Tape) -> Self:
        """The model itself, once laws of its own have been tried on this tape."""
        if self.statement:
            try_laws(self, self.covariates(tape))
        return self

    def covariates(self, tape: Tape, first: Trades | None = None) -> Trades:
        return super().covariates(tape) | (stated_covariates(self, tape) if self.statement else {})

    def start(self, trades: Trades) -> dict[str, float]:
        """Any parameter that is left out starts from its prior's median."""
        return {} if self.states("log_return") else {"sigma": rough_sigma(trades)}

    def whole_sigma(self, params: Params, tape: Tape) -> np.ndarray | None:
        if not self.states("log_return"):
            return None
        whole = whole_sigma(self, params, self.covariates(tape))
        return None if np.allclose(whole, params.get("sigma", np.inf), rtol=0.005) else whole

    def move(self, params: Params, trade: Trades, value: Array) -> Move:
        """`log_return` for many trades."""
        if not self.states("log_return"):
            return geometric_brownian(params.get("mu", 0.0), params["sigma"], trade["gap"])
        found = self._each(laws.move, params, trade, jnp.broadcast_to(value, trade["price"].shape))
        return Move(*(jnp.moveaxis(part, 0, -1) for part in found))

    def switches(self, params: Params, trade: Trades) -> Array:
        """[trade, old regime, new regime], by `switch`."""
        return self._each(laws.switches, params, trade)

    def noise_variance(self, params: Params, trade: Trades) -> Array:
        """Roughly the variance of price − value. It places the filter's window and nothing else."""
        return self._each(laws.noise_variance, params, trade)

    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        """[old regime, new regime, value, trade]: P(new regime, what is observed | old regime, value).

        `params` has been through `tabulate`, `trade` through `annotate`, and `value` is [value, trade]. Each
        value stands for a cell of width `cell`, which is 0 for a point.
        """
        chances = jax.vmap(lambda values: self._each(laws.chances, params, trade, values))(value)
        seen = jnp.stack([functools.reduce(jnp.multiply, each.values()) for each in chances])
        return jnp.moveaxis(self.switches(params, trade), 0, -1)[:, :, None] * seen

    def tabulate(self, params: Params) -> Params:
        """Scalar `params`, with whatever the laws would otherwise work out at every trade.

        Scores pass through the numbers that it adds, but not through its arrays.
        """
        return params

    def annotate(self, params: Params, trade: Trades) -> Trades:
        """What `observation` is given of a trade: whatever it would otherwise work out at every value."""
        return trade

    def jump_density(self, trade: Trades) -> Array | float:
        """The chance per tick that, instead of its `move`, the value lands anywhere, in any regime."""
        return 0.0

    def nearer(self, params: Params, trade: Trades, low: Array, high: Array) -> tuple[Trades, Array]:
        """A trade, and the log of a factor, that together observe values in [low, high] as `trade` does.

        This keeps the probability of a remote print from underflowing.
        """
        return trade, jnp.zeros_like(low)

    def cost(self, params: Params, trade: Trades, value: Array) -> Array:
        """The effective spread; it broadcasts to [regime, value, trade]."""
        return 2 * jnp.abs(trade["price"] - value)

    def buys(self, trade: Trades, value: Array) -> Array:
        """1 where the trade is a buy; it broadcasts likewise."""
        side = trade["side"] if "side" in self.observes else 0
        return 1.0 * jnp.where(side == 0, trade["price"] > value, side > 0)

    def sample_trades(
        self, key: Array, params: Params, trades: Trades, value: Array, regime: Array
    ) -> Trades:
        """The observed columns, given each trade's value and regime, for tabulated `params`."""
        keys = jax.random.split(jax.random.fold_in(key, 1), len(value))
        return self._each(laws.draw_columns, params, trades, keys, value, regime)

    def sample_columns(self, key: Array, params: Params, trades: Trades, start: Array) -> Trades:
        """If `start` has an entry for each trade, each day starts from its own."""
        params = self.tabulate(jax.tree.map(jnp.asarray, self.constants(trades) | params))
        before = after = jnp.zeros(len(trades["gap"]), int)
        if switching := self.states("switch"):
            switches = self.switches(params, trades)
            before, after = paths.draw_regimes(jax.random.fold_in(key, 3), switches, trades["opens"])
        value = paths.draw_values(self, jax.random.fold_in(key, 0), params, trades, before, start)
        hidden = {"value": value, "regime": after} if switching else {"value": value}
        return hidden | self.sample_trades(key, params, trades, value, after)

    def sample(self, key: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
        drawn = self.sample_columns(key, params, trades, start)
        return drawn["value"], drawn["price"]

    def _each(self, law: Callable[..., Any], params: Params, trades: Trades, *columns: Any) -> Any:
        return each_trade(functools.partial(law, self), params, trades, *columns)
