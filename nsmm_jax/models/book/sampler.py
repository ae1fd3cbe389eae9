"""Trades drawn from the law in `laws`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.history import RECENT, USUAL
from nsmm_jax.models.book.laws import FAT_SCALE, SIDES, SWEEP_TAIL, order

READS = ("opens", "usual_gap", "log_gap", "log_size")


class State(NamedTuple):
    """The market after a trade, in ticks, and the running means of `history`."""

    price: Array
    side: Array
    same_quotes: Array  # whether it met the quotes of the trade before, on the same side
    way_back: Array
    moves: Array
    recent: Array
    usual: Array


def sample(key: Array, params: Params, trades: Trades, anchor: ArrayLike, pull: ArrayLike = 0.0) -> Trades:
    """`price`, `side` and `same_quotes`, for the gaps and sizes of `trades`.

    Prices start at the `anchor`. If that is a path, quotes that move go the share `pull` of the way to it.
    """
    names = ("burst", "side", "sticks", "between", "sweep", "depth", "fat", "step")
    uniform = jax.random.uniform(key, (len(names), len(trades["opens"])), minval=1e-16)
    draws = dict(zip(names, uniform, strict=True))
    fat, rank = draws["fat"] < params["fat_tail"], draws["step"]
    draws["step"] = jnp.where(fat, FAT_SCALE * _student_quantile(rank), jnp.log(rank / (1 - rank)))
    anchor = jnp.broadcast_to(anchor, rank.shape)
    given = {name: trades[name] for name in READS} | {"anchor": anchor}

    def advance(state: State, inputs: tuple[Trades, Trades]) -> tuple[State, State]:
        state = _next(params, pull, state, *inputs)
        return state, state

    first = State(jnp.rint(anchor[0]), jnp.zeros(()), jnp.array(False), *jnp.zeros(4))
    path = lax.scan(advance, first, (given, draws))[1]
    return {"price": path.price, "side": path.side, "same_quotes": path.same_quotes}


def _student_quantile(rank: Array) -> Array:
    """With 4 degrees of freedom it has a closed form, which compiles far sooner than a gamma sampler."""
    root = 2 * jnp.sqrt(rank * (1 - rank))
    return jnp.sign(rank - 0.5) * 2 * jnp.sqrt(jnp.maximum(jnp.cos(jnp.arccos(root) / 3) / root - 1, 0))


def _next(params: Params, pull: ArrayLike, state: State, trade: Trades, draw: Trades) -> State:
    opens, activity = trade["opens"], jnp.tanh(state.recent - state.usual)
    trade = trade | {"before": state.price, "way_back": state.way_back, "activity": activity}
    chance = order(params, trade, state.side, SIDES).side
    chance = jnp.where(opens, jnp.where(SIDES == 0, params["inside"], (1 - params["inside"]) / 2), chance)
    side = 1.0 - (draw["side"] > chance[0]) - (draw["side"] > chance[0] + chance[1])
    law = order(params, trade, state.side, jnp.asarray(side))

    goes_on = (draw["burst"] < law.goes_on) & ~opens
    side = jnp.where(goes_on, state.side, side)
    depth = jnp.ceil(params["stride"] * law.half_spread * ((1 - draw["depth"]) ** (-1 / SWEEP_TAIL) - 1))
    sticks, same = (draw["sticks"] < law.sticks) & ~opens, side == state.side
    aim = state.price + law.shift + law.scale * draw["step"]
    aim += pull * (trade["anchor"] - state.price + state.side * law.half_spread)
    rounded = jnp.where(draw["between"] < law.between, jnp.floor(aim) + 0.5, jnp.rint(aim))
    change = jnp.where(sticks, state.way_back * ~same, rounded - state.price)
    change = jnp.where(goes_on, side * depth * (draw["sweep"] < params["sweep"]), change) * ~opens

    moves = state.moves + (change != 0)
    log_change = jnp.log(jnp.maximum(jnp.abs(change), 1))
    recent, usual = (
        mean + (change != 0) * (log_change - mean) / jnp.clip(moves, 1, span)
        for mean, span in ((state.recent, RECENT), (state.usual, USUAL))
    )
    return State(
        price=state.price + change,
        side=side,
        same_quotes=goes_on | (sticks & same),
        way_back=jnp.where(change != 0, -change, state.way_back),
        moves=moves,
        recent=recent,
        usual=usual,
    )
