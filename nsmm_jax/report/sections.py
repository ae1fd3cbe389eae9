"""The parts of a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from nsmm_jax.report.charts.chart import Chart


@dataclass(frozen=True)
class Section:
    """Any of a figure, a table and notes, under a title. The functions may raise `InputError`."""

    title: str
    caption: str = ""
    draw: Callable[[], Chart] | None = None
    table: pd.DataFrame | Callable[[], pd.DataFrame] | None = None
    notes: Sequence[str] = ()
