"""One GARCH model fitted to many series, on all cores."""

from collections import ChainMap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.volatility.garch.fit import GarchFit, GarchModel
from nsmm_jax.volatility.returns import checked

SERIES_PER_TASK = 128


@dataclass(frozen=True, repr=False, eq=False)
class GarchBatch(Result):
    """`batch[name]` is a series' `GarchFit`. One that could not be fitted raises its error."""

    model: GarchModel
    fits: dict[Hashable, GarchFit | InputError]

    def __getitem__(self, name: Hashable) -> GarchFit:
        if isinstance(fit := self.fits[name], InputError):
            raise fit
        return fit

    def summary(self) -> pd.DataFrame:
        """A row for each series: its estimates, or the `error` that prevented them."""
        rows = [
            {"error": str(fit)}
            if isinstance(fit, InputError)
            else {
                **fit.params,
                "persistence": fit.persistence,
                "log_likelihood": fit.log_likelihood,
                "error": None,
            }
            for fit in self.fits.values()
        ]
        table = pd.DataFrame(rows, index=list(self.fits))
        return table.assign(error=table.pop("error"))

    def headline(self) -> str:
        return f"{self.model.name} on {len(self.fits):,} series"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary()}


def fit_garch_batch(
    returns: pd.DataFrame | np.ndarray | Mapping[Any, ArrayLike] | Sequence[ArrayLike], **settings: Any
) -> GarchBatch:
    """`fit_garch` with these `settings`, for each column of a table or array, or item of a dict or list."""
    model, series = GarchModel(**settings), _by_name(returns)

    def fit_together(names: list[Hashable]) -> dict[Hashable, GarchFit | InputError]:
        usable, refused = {}, {}
        for name in names:
            try:
                usable[name] = checked(series[name])
            except InputError as error:
                refused[name] = error
        fits = model.fit(list(usable.values())) if usable else []
        return {**refused, **dict(zip(usable, fits, strict=True))}

    # Series of like length go together, since a group runs for as many days as its longest.
    names = sorted(series, key=lambda name: np.size(series[name]))
    tasks = [names[i : i + SERIES_PER_TASK] for i in range(0, len(names), SERIES_PER_TASK)]
    fits = dict(ChainMap(*map_in_threads(fit_together, tasks, "GARCH")))
    if not any(isinstance(found, GarchFit) for found in fits.values()):
        cause = next(iter(fits.values()), "")
        raise InputError(f"No series could be fitted; a table needs one in each column. {cause}")
    return GarchBatch(model, {name: fits[name] for name in series})


def _by_name(returns: Any) -> dict[Hashable, ArrayLike]:
    if isinstance(returns, pd.DataFrame) and returns.columns.has_duplicates:
        raise InputError("Two columns have the same name. Give each series its own.")
    if isinstance(returns, pd.DataFrame | Mapping):
        return dict(returns.items())
    return dict(enumerate(returns.T if isinstance(returns, np.ndarray) else returns))
