"""Version 2 of the saved fit, as docs/saving.md describes it.

The names here are the format's, not the classes': when a class changes, change the code that fills and
reads them, and leave the names. A change of meaning needs a new version, and a reader for the old one.
"""

import dataclasses
import functools
import json
from typing import Any

import numpy as np
import xarray as xr

from nsmm_jax.data import Market, Tape
from nsmm_jax.fitting.book.result import BookFit, Readout
from nsmm_jax.fitting.clustering import Clustering
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.filter import Reading
from nsmm_jax.models import model_named
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.book.model import Book
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.posterior import Accuracy, Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.storage.files import fingerprint
from nsmm_jax.storage.own_models import absent_model, describe_model
from nsmm_jax.storage.priors import build_prior, describe_prior
from nsmm_jax.storage.trades import frame_variables, rebuild_frame

MARKET = ("name", "zone", "opens_at", "closes_at", "days_per_year", "calendar", "lunch")
ACCURACY = ("cell", "nodes", "lattice_error", "parameter_error", "window_loss", "lost_trades", "pareto_k")
READOUT = (
    *("filtered", "filtered_sd", "spread", "spread_plugin", "buy"),
    *("smoothed", "smoothed_sd", "spread_smoothed"),
)


def to_dataset(fit: Fit) -> xr.Dataset:
    tape, space, posterior, clustering = fit.tape, fit.space, fit.posterior, fit.clustering
    summary = fit.summary()
    columns, layout = frame_variables(tape.frame)
    variables = {
        "summary": (("estimate", "statistic"), summary.to_numpy()),
        "grid_price": ("trade", tape.price),
        "gap_seconds": ("trade", tape.seconds),
        "opens": ("trade", tape.opens.astype(np.int8)),
        "day": ("trade", tape.day),
        "time_of_day": ("trade", tape.time_of_day),
        "mean": ("parameter", posterior.mean),
        "sd": ("parameter", posterior.sd),
        "draws": (("draw", "parameter"), posterior.draws),
        "marginal_value": (("parameter", "point"), posterior.marginals[:, 0]),
        "marginal_density": (("parameter", "point"), posterior.marginals[:, 1]),
        "low": ("parameter", space.low),
        "high": ("parameter", space.high),
        "coordinate_mean": ("parameter", posterior.normal.mean),
        "coordinate_covariance": (("parameter", "other_parameter"), posterior.normal.covariance),
        "total_mean": ("reading", posterior.reading_mean),
        "total_sd": ("reading", posterior.reading_sd),
        "bin_end": ("bin", posterior.ends),
        "bin_total": (("bin", "reading"), posterior.binned),
        "bin_score": (("bin", "parameter"), posterior.scores),
        "total_slope": (("parameter", "reading"), posterior.reading_slopes),
        "clustering": ("price_class", clustering.weights),
        "clustering_covariance": (("price_class", "other_price_class"), clustering.covariance),
        "clustering_bin_end": ("clustering_bin", clustering.ends),
        "clustering_influence": (("clustering_bin", "price_class"), clustering.influence),
    }
    names = {
        "estimate": summary.index,
        "statistic": summary.columns,
        "parameter": space.names,
        "reading": Reading._fields,
        "price_class": fit.model.clustering_names,
    }
    records = {
        "settings": _settings(fit),
        "accuracy": {name: getattr(posterior.accuracy, name) for name in ACCURACY},
        "notes": {"fit": fit.remarks, "trades": tape.notes},
        "trade_layout": layout,
    }
    if isinstance(fit, BookFit) and isinstance(fit.model, Book):
        records["settings"]["sides"] = fit.model.sides
        variables |= {f"value_{name}": ("trade", fit.readout.values[name].to_numpy()) for name in READOUT}
        variables["unidentified"] = ((), np.array(fit.readout.unidentified))
    if own_model := describe_model(fit):
        records["settings"]["own_model"] = own_model
    attributes = {
        "title": fit.headline(),
        "model": fit.model.name,
        "input_fingerprint": fingerprint(tape.frame),
        "log_evidence": float(posterior.log_evidence),
        **{
            name: json.dumps(record, default=lambda number: number.item()) for name, record in records.items()
        },
    }
    return xr.Dataset(
        variables | columns, {name: np.array(list(texts), str) for name, texts in names.items()}, attributes
    )


def _settings(fit: Fit) -> dict[str, Any]:
    space, normal = fit.space, fit.posterior.normal

    def table_values(axis: int) -> np.ndarray:
        """Over the whole range, and densely where the posterior is."""
        near = normal.mean[axis] + normal.sd[axis] * np.linspace(-20, 20, 1001)
        inside = space.ranges.values(np.append(near, np.linspace(-20, 20, 2001))[:, None])[:, axis]
        values = np.unique([space.low[axis], *inside, space.high[axis]])
        return values[np.isfinite(values)]

    return {
        "tick": fit.tick,
        "bands": fit.tape.bands,
        "market": {name: getattr(fit.tape.market, name) for name in MARKET},
        "hierarchy": fit.model.hierarchy.steps,
        "clustering": fit.clustering.method,
        "fixed": space.fixed,
        "priors": {
            name: describe_prior(space.priors[name], table_values(axis))
            for axis, name in enumerate(space.names)
        },
        "join_days": fit.join_days,
        "tolerance": fit.tolerance,
    }


def _readout(file: xr.Dataset, tape: Tape) -> Readout:
    trades = tape.frame[[name for name in ("time", "price", "size") if name in tape.frame]]
    values = trades.assign(**{name: file[f"value_{name}"].values for name in READOUT})
    return Readout(values, float(file["unidentified"]))


def from_dataset(file: xr.Dataset) -> Fit:
    settings, accuracy, notes, layout = (
        json.loads(file.attrs[name]) for name in ("settings", "accuracy", "notes", "trade_layout")
    )
    if "own_model" in settings:
        model: BaseModel = absent_model(settings)
    else:
        model = model_named(file.attrs["model"]).for_tick(settings["tick"], settings["hierarchy"])
    if isinstance(model, Book):
        model = dataclasses.replace(model, sides=settings["sides"])
    space = Space(model, {n: build_prior(p) for n, p in settings["priors"].items()}, settings["fixed"])
    if list(space.names) != list(file["parameter"].values):
        raise ValueError(f"the {model.name} model has other parameters than {', '.join(settings['priors'])}")
    saved = {name: column.values for name, column in file.sel(reading=list(Reading._fields)).items()}
    space.low, space.high = saved["low"], saved["high"]

    market = settings["market"]
    tape = Tape(
        frame=rebuild_frame(file, layout),
        price=saved["grid_price"],
        tick=settings["tick"],
        seconds=saved["gap_seconds"],
        opens=saved["opens"].astype(bool),
        day=saved["day"],
        time_of_day=saved["time_of_day"],
        market=Market(**market | {"lunch": market["lunch"] and tuple(market["lunch"])}),
        notes=tuple(notes["trades"]),
        bands=tuple(map(tuple, settings.get("bands", ()))),
    )
    clustering = Clustering(
        method=settings["clustering"],
        weights=saved["clustering"],
        covariance=saved["clustering_covariance"],
        influence=saved["clustering_influence"],
        ends=saved["clustering_bin_end"],
    )
    posterior = Posterior(
        mean=saved["mean"],
        sd=saved["sd"],
        marginals=np.stack([saved["marginal_value"], saved["marginal_density"]], axis=1),
        draws=saved["draws"],
        normal=Normal(saved["coordinate_mean"], saved["coordinate_covariance"]),
        log_evidence=float(file.attrs["log_evidence"]),
        reading_mean=saved["total_mean"],
        reading_sd=saved["total_sd"],
        ends=saved["bin_end"],
        binned=saved["bin_total"],
        scores=saved["bin_score"],
        reading_slopes=saved["total_slope"],
        accuracy=Accuracy(**accuracy),
    )
    result = functools.partial(BookFit, saved=_readout(file, tape)) if isinstance(model, Book) else Fit
    return result(
        tape=tape,
        space=space,
        clustering=clustering,
        posterior=posterior,
        join_days=settings["join_days"],
        tolerance=settings["tolerance"],
        remarks=tuple(notes["fit"]),
    )
