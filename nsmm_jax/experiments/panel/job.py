"""One job of a panel: what it does with a tape, and the key under which its result is kept."""

import dataclasses
import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import column
from nsmm_jax.experiments.panel.inputs import describe_error
from nsmm_jax.experiments.panel.intraday import intraday_columns
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.fit import Settings, fit
from nsmm_jax.fitting.result import Fit
from nsmm_jax.fitting.tables import spreads_table
from nsmm_jax.measures.sizes import sizes
from nsmm_jax.models import model_for
from nsmm_jax.posterior.errors import batch_sd
from nsmm_jax.runtime.blas import one_blas_thread
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64
from nsmm_jax.storage.files import fingerprint
from nsmm_jax.storage.priors import describe_prior

FIT_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(fit).parameters.items()
    if name not in ("trades", "market")
}
ANY_TICK = 0.01  # at which to check a model before there is a tape
SPREADS = ("spread", "spread_plugin")
PRIOR_PROBES = np.sinh(np.linspace(-8, 8, 4001)) / 100

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Job:
    """Called with a tape on any worker, it gives the tape's row, and the fit if that is to be saved."""

    options: Mapping[str, Any]  # the keywords of `fit`
    buckets: Sequence[float]
    keep_fit: bool

    @one_blas_thread()
    def __call__(self, trades: pd.DataFrame) -> tuple[Row, Fit | None]:
        try:
            result = fit(trades, **self.options)
            # The copy leaves behind what the fit has cached.
            return measure(result, self.buckets), dataclasses.replace(result) if self.keep_fit else None
        except Exception as error:
            return {"error": describe_error(error)}, None

    @float64
    def settings(self) -> str:
        """All but the trades that a row depends on. Settings that no tape could take are refused."""
        options = FIT_DEFAULTS | dict(self.options)
        if options["model"] != "auto":
            model = model_for(options["model"], ANY_TICK)
            if not isinstance(options["model"], str):
                statement = getattr(model, "statement", None)
                options["model"] = [model.name, statement.digest if statement else repr(model)]
        Settings(**{name: given for name, given in self.options.items() if name not in ("model", "tick")})
        spreads_table(pd.DataFrame(0.0, [0], SPREADS), self.buckets)
        try:
            priors = {name: describe_prior(p, PRIOR_PROBES) for name, p in (options["priors"] or {}).items()}
        except AttributeError as error:
            raise InputError("priors must map names to NumPyro distributions.") from error
        record = options | {"priors": priors, "buckets": np.asarray(self.buckets, float)}
        return json.dumps(
            [version("nsmm-jax"), record], sort_keys=True, default=lambda x: np.array(x).tolist()
        )


def job_key(trades: pd.DataFrame, settings: str) -> str:
    """The same for the same cleaned trades and settings, whatever their file's name or age."""
    market = dataclasses.astuple(trades.attrs["market"]), trades.attrs.get("market_is_guess", False)
    digest = hashlib.sha256(json.dumps([fingerprint(trades), market, settings]).encode())
    for name in trades.columns.drop(["time", "price", "size"], errors="ignore"):
        digest.update(name.encode() + column(trades, name).tobytes())
    return digest.hexdigest()[:32]


def measure(result: Fit, buckets: Sequence[float]) -> Row:
    """Plain numbers and text: all that the paper's tables need."""
    summary, facts = result.summary(), result.facts()
    if isinstance(result, BookFit):  # its many parameters are means to these, and no paper's table has them
        summary = summary.loc[["sigma", *SPREADS]]
    row = {name: facts[name] for name in ("model", "days", "tick", "market", "log_evidence")}
    row["numerical_error"] = result.posterior.accuracy.error
    for name, mean, sd, robust_sd in summary[["mean", "sd", "robust_sd"]].itertuples():
        row |= {name: mean, f"{name}_sd": sd, f"{name}_robust_sd": robust_sd}
    if "size" in result.tape.frame and "shares" in (by_size := result.spreads(buckets)):
        row |= _share_weighted(result.values(), row)
        row |= {f"{name}[{size}]": by_size.at[size, name] for name in SPREADS for size in by_size.index[:-1]}
    row |= {f"fraction[{label}]": share for label, share in result.fractions()["frequency"].items()}
    if result.tape.seconds.any():
        row |= intraday_columns(result)
    notes = [*result.remarks, *result.column_notes(), *result.tape.notes]
    if lost := result.posterior.accuracy.lost_trades:
        notes.append(f"The model cannot account for {lost:,} of the trades.")
    return row | {"notes": " ".join(notes) or None}


def _share_weighted(values: pd.DataFrame, row: Row) -> Row:
    """Each spread's error is that of its plain mean, and that of the difference which weighting makes."""
    size = np.nan_to_num(sizes(values))
    weights, trades, found = size / size.sum(), len(size), {}
    for name in SPREADS:
        spread = values[name].to_numpy()
        mean = np.sum(weights * spread)
        difference = weights * (spread - mean) - (spread - spread.mean()) / trades
        extra = {
            "sd": np.sqrt(np.sum(difference**2)),
            "robust_sd": batch_sd(difference, np.arange(trades) + 1),
        }
        found[f"{name}_weighted"] = mean
        found |= {
            f"{name}_weighted_{kind}": np.hypot(row[f"{name}_{kind}"], sd) for kind, sd in extra.items()
        }
    return found
