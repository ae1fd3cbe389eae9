"""The intraday tables as the command and the report show them."""

from collections.abc import Collection

import pandas as pd

from nsmm_jax.intraday.methods import IntradayMethods
from nsmm_jax.measures.sizes import Buckets

NAMES = ("impact", "jumps", "days", "time_of_day")
TITLES = {"impact": "price_impact", "days": "by_day", "time_of_day": "by_time_of_day"}  # `days` is a count


def intraday_tables(
    fit: IntradayMethods, names: Collection[str] = NAMES, buckets: Buckets = None
) -> dict[str, pd.DataFrame]:
    """Those with these names, each with a unique index of text or numbers."""
    makers = {
        "impact": lambda: fit.impact(buckets=buckets),
        "jumps": lambda: fit.jumps().reset_index(drop=True),
        "days": lambda: fit.days().drop(columns="sigma_alone").rename(index="{:%Y-%m-%d}".format),
        "time_of_day": fit.time_of_day,
    }
    return {TITLES.get(name, name): make() for name, make in makers.items() if name in names}
