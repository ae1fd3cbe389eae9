"""When Markov chains have converged. Every check against MCMC asks this, after Vehtari and others (2021)."""

from typing import Literal

import numpy as np
import pandas as pd

Verdict = Literal["agree", "disagree", "not converged"]

CHAINS = 4
LEAST_ESS, MOST_R_HAT, MOST_DIVERGING = 400, 1.01, 0.01


def shortfall(table: pd.DataFrame, least_ess: int = LEAST_ESS) -> float:
    """About how many times as many draws a table from `arviz_adapter.diagnose` calls for."""
    needs = least_ess / table["ess"], least_ess / table["ess_tail"], (table["r_hat"] - 1) / (MOST_R_HAT - 1)
    # A diagnostic is NaN where a chain never moved.
    return float(np.nan_to_num(needs, nan=np.inf).max(initial=0))


def converged(table: pd.DataFrame, diverging_share: float, least_ess: int = LEAST_ESS) -> bool:
    return shortfall(table, least_ess) <= 1 and diverging_share <= MOST_DIVERGING


def verdict(has_converged: bool, within_limit: bool) -> Verdict:
    """Chains that have not converged cannot judge, whichever way they point."""
    return "not converged" if not has_converged else "agree" if within_limit else "disagree"


def definition(least_ess: int = LEAST_ESS) -> str:
    return (
        f"Converged means bulk and tail ESS of at least {least_ess} and R-hat under {MOST_R_HAT} "
        f"throughout, with at most {MOST_DIVERGING:.0%} of steps diverging."
    )
