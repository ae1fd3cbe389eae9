"""Seconds to save, load and draw the default fit of a million trades. Give a folder to keep the figures."""

import sys
import tempfile
from pathlib import Path

import nsmm_jax as nj
from validation.common import seconds

fit = nj.fit(nj.simulate(days=50, trades_per_day=20_000))
print(f"values(), which several figures share: {seconds(fit.values, 1):.1f} s")
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
    file = folder / "fit.nc"
    print(f"save: {seconds(lambda: fit.save(file), 2):.2f} s, {file.stat().st_size / 1e6:.0f} MB")
    print(f"load: {seconds(lambda: nj.load(file), 2):.2f} s")
    for name in ("value", "spreads", "impact", "spot_volatility", "days", "intraday", "signature", "running"):
        draw, png = getattr(nj.plots, f"plot_{name}"), folder / f"{name}.png"
        print(f"plot_{name}: {seconds(lambda draw=draw, png=png: draw(fit).savefig(png), 1):.2f} s")
