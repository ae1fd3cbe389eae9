"""`decompose`, and the result that it returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nsmm_jax.decomposition import independence, uses
from nsmm_jax.decomposition.pipeline import Separation, Settings, separate
from nsmm_jax.decomposition.series import Ticks, prepare
from nsmm_jax.decomposition.true_price import step_sd
from nsmm_jax.decomposition.windows import LEAST_TICKS
from nsmm_jax.runtime.display import Result

if TYPE_CHECKING:
    from nsmm_jax.decomposition.autocorrelation import Autocorrelations

ICA_STATUS = np.array(["converged", "not converged", "degenerate"])
# The 5% point of the likelihood ratio for a variance on its boundary.
MEASURABLE_NOISE = 2.71
SHOWN = 10


def decompose(
    quotes: Any,
    *,
    method: str = "sharpened",
    causal: bool = False,
    window: int = 1024,
    decay: float = 0.9,
    max_gap: str | pd.Timedelta | None = "1h",
    ica_steps: int = 200,
) -> "Decomposition":
    """Split a tick series' log price into regular information, surprise and inventory effect.

    Args:
        quotes: A frame in time order with `price`, or else `bid` and `ask`, and if known `time`.
            Or a 1-D array or Series of prices.
        method: "sharpened" takes jumps and spikes out before smoothing, and anchors the ICA to its
            inputs. "paper" runs a free ICA on Wu and Moody's references. "references" runs no ICA.
        causal: Use no later tick. Otherwise the components look ahead, and must not feed a forecast.
        window: The ticks for which one model and one network are fitted.
        decay: The share of a surprise that is left one tick later, unless a window's jumps show otherwise.
        max_gap: The change across a longer pause, such as a weekend, is all regular information.
        ica_steps: The most learning steps for a window's network.
    """
    settings = Settings(method, causal, window, decay, ica_steps)
    ticks = prepare(quotes, max_gap)
    return Decomposition(ticks, settings, separate(ticks.joined(), settings, "Decomposing"))


class Decomposition(Result):
    """`components` has the input's index, and log_price = regular + surprise + inventory."""

    def __init__(self, ticks: Ticks, settings: Settings, separation: Separation) -> None:
        self.settings, self.time = settings, ticks.time
        self._ticks, self._separation = ticks, separation
        _, surprise, inventory = separation.components
        regular = ticks.log_price - surprise - inventory
        self.components = ticks.frame(
            log_price=ticks.log_price, regular=regular, surprise=surprise, inventory=inventory
        )

    @cached_property
    def references(self) -> pd.DataFrame:
        """The paper's r1, r2 and r3: log_price = true_price + inventory."""
        _, surprise, inventory = self._separation.references
        return self._ticks.frame(
            true_price=self._ticks.log_price - inventory, surprise=surprise, inventory=inventory
        )

    @cached_property
    def windows(self) -> pd.DataFrame:
        """A row a window: its ticks, its EM fit in log-price units, and the fate of its ICA."""
        run = self._separation
        table = pd.DataFrame(
            {
                "start": run.windows.starts,
                "end": run.windows.ends,
                "hurst": run.model.hurst,
                "step_sd": step_sd(run.model),
                "noise_sd": np.sqrt(run.model.noise),
                "measurable_noise": run.noise_evidence > MEASURABLE_NOISE,
                "ica": "not run" if run.network is None else ICA_STATUS[run.network.status],
                "ica_steps": 0 if run.network is None else run.network.steps,
            }
        )
        return table[table["end"] >= LEAST_TICKS].reset_index(drop=True).rename_axis("window")

    def independence(self, as_published: bool = False) -> pd.DataFrame:
        """The paper's Table 1: each pair's correlation and cross-cumulants, as medians over windows.

        `before` is of the references, `after` of the network's outputs, `out_of_sample` of the previous
        window's network, and `components` of the result. `chance` is of the outputs shifted apart in time,
        so independent with the same tails. They are absolute values for series of unit variance;
        `as_published` gives the paper's signed and unscaled ones.
        """
        return independence.independence_table(self._separation, as_published)

    def autocorrelations(self, lags: int = 50, replicates: int = 40, seed: int = 0) -> "Autocorrelations":
        """The paper's Figure 3, with a null band. Each replicate costs one decomposition."""
        from nsmm_jax.decomposition.autocorrelation import against_null

        return against_null(self._separation, self.settings, lags, replicates, seed)

    def events(self, threshold: float = 5.0) -> pd.DataFrame:
        """The jumps (news) and one-tick spikes (outliers) of at least `threshold` standard deviations."""
        return uses.event_table(self._separation.events, self._ticks, threshold)

    def devolatilised(self, halflife: float = 50) -> pd.DataFrame:
        """The regular component's trailing `volatility`, its `change` over that, and their sum, `level`."""
        return uses.devolatilise(self._separation.components[0], self._ticks, halflife)

    def compare_with_value(self, values: pd.DataFrame) -> pd.DataFrame:
        """How close the components come to the NSMM's value, given `fit.values()` for the same trades."""
        return uses.value_table(self.components, values, "filtered" if self.settings.causal else "smoothed")

    def headline(self) -> str:
        mode = "causal" if self.settings.causal else "looks ahead"
        return f"Decomposition of {len(self.components):,} ticks ({self.settings.method}, {mode})"

    def tables(self) -> dict[str, pd.DataFrame]:
        changes = np.diff([self._separation.series, *self._separation.components])
        fits = self.windows[["hurst", "step_sd", "noise_sd"]] * [1, uses.BASIS_POINTS, uses.BASIS_POINTS]
        fits = fits.set_axis(["hurst", "step_sd_bp", "noise_sd_bp"], axis=1).quantile([0.25, 0.5, 0.75]).T
        tables = {
            "changes": pd.DataFrame(
                {"sd_bp": uses.BASIS_POINTS * changes.std(axis=1)}, self.components.columns
            ),
            "window_fits": fits.set_axis(["lower_quartile", "median", "upper_quartile"], axis=1),
        }
        if len(independence.converged_windows(self._separation)):
            table = self.independence()
            tables["independence"] = table.set_axis(table.index.map(": ".join))
        if len(events := self.events()):
            tables["largest_events"] = events.nlargest(SHOWN, "score")
        return tables

    def facts(self) -> dict[str, Any]:
        return {
            "ticks": len(self.components),
            "windows": len(self.windows),
            "method": self.settings.method,
            "causal": bool(self.settings.causal),
            "events": len(self.events()),
            "not_converged": self.windows.index[self.windows["ica"] == "not converged"].tolist(),
        }

    def notes(self) -> list[str]:
        status = self.windows["ica"]
        counts = {
            "Windows whose ICA did not converge, and which keep its inputs": (
                status == "not converged"
            ).sum(),
            "Windows too flat for an ICA": (status == "degenerate").sum(),
            "Windows with no measurable noise": (~self.windows["measurable_noise"]).sum(),
        }
        notes = [f"{what}: {count:,} of {len(status):,}." for what, count in counts.items() if count]
        if gaps := self._ticks.after_gap.sum():
            notes.append(f"Gaps whose change went whole to the regular component: {gaps:,}.")
        if self._ticks.crossed:
            notes.append(f"Crossed quotes, whose midpoints were used: {self._ticks.crossed:,}.")
        return notes
