"""What a fit's report holds: the answer, then costs, volatility, checks, and last the model's own detail."""

from functools import partial

import numpy as np
import pandas as pd

from nsmm_jax.data import describe_cleaning
from nsmm_jax.experiments.checks.predictive import check_model
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.result import Fit
from nsmm_jax.intraday.printed import intraday_tables
from nsmm_jax.report.figures.checks import plot_checks
from nsmm_jax.report.figures.costs import plot_fractions, plot_impact, plot_signature, plot_spreads
from nsmm_jax.report.figures.intraday import plot_days, plot_intraday, plot_spot_volatility
from nsmm_jax.report.figures.posterior import plot_marginals, plot_pairs, plot_running
from nsmm_jax.report.figures.value import plot_value
from nsmm_jax.report.sections import Section

UNITS = "Tables give spreads in the prices' currency, and figures in cents, which are its hundredths."
HALF_HOUR = 1800  # seconds
INTERVALS = "Parentheses hold 90% intervals."


def fit_sections(fit: Fit) -> list[Section]:
    tables, frame, method = fit.tables(), fit.tape.frame, fit.method_notes()
    cleaning = [describe_cleaning(frame)] if "removed" in frame.attrs else []
    on_data = [*cleaning, *(note for note in fit.notes() if note not in method), UNITS]

    def intraday(name: str) -> pd.DataFrame:
        return intraday_tables(fit, [name]).popitem()[1]

    by_size = Section(
        "Spread by size",
        "Twice the distance from price to value, weighted by shares.",
        partial(plot_spreads.chart, fit),
        fit.spreads,
    )
    by_day = Section(
        "Day by day",
        "Each day's volatility, its continuous and jump parts, and its mean spread.",
        partial(plot_days.chart, fit),
        partial(intraday, "days"),
    )
    by_time = Section(
        "Through the day",
        "By half hours, over all the days.",
        partial(plot_intraday.chart, fit),
        partial(intraday, "time_of_day"),
    )
    # The book model has no clustering, and its many parameters are only a means to the answer.
    of_parameters = [
        Section("Posterior", "Each free parameter's density.", partial(plot_marginals.chart, fit)),
        Section(
            "Posterior in pairs", "The regions that hold 50% and 90% of it.", partial(plot_pairs.chart, fit)
        ),
        Section(
            "Last digits", "The model's shares ignore the value's path.", partial(plot_fractions.chart, fit)
        ),
    ]
    return [
        Section("Answer", INTERVALS, table=tables["answer"], notes=on_data),
        Section(
            "Trades and value",
            "The value given the whole day. A long tape's marked stretch is shown again in detail.",
            partial(plot_value.chart, fit),
        ),
        *[by_size] * ("size" in frame),
        Section(
            "Who keeps the spread",
            "The part that stays in the value is permanent, and liquidity providers keep the rest.",
            partial(plot_impact.chart, fit),
            partial(intraday, "impact"),
        ),
        Section(
            "Volatility and jumps",
            "Given all the trades. Nights are left out. The table lists any jumps.",
            partial(plot_spot_volatility.chart, fit),
            partial(intraday, "jumps"),
        ),
        *[by_day] * bool(fit.tape.day[-1]),
        *[by_time] * bool(np.ptp(fit.tape.time_of_day) * fit.tape.market.session_seconds > HALF_HOUR),
        Section(
            "Running estimates",
            "From the trades so far. Where later estimates leave the earlier bands, the market changed.",
            partial(plot_running.chart, fit),
        ),
        Section(
            "Signature plot",
            "Noise lifts the trades' line at short intervals. The value's is level if all of it was removed.",
            partial(plot_signature.chart, fit),
        ),
        Section(
            "Model checks",
            "A right model stays within the grey bands. Real tapes stray from any, so judge by how far.",
            lambda: plot_checks.chart(check_model(fit)),
        ),
        Section("Parameters", table=tables["summary"].drop(columns="50%"), notes=method),
        *([] if isinstance(fit, BookFit) else of_parameters),
    ]
