"""Draw docs/value.png, the README's picture: simulated trades, the filter's band and the true value."""

import sys
import tempfile
from pathlib import Path

import nsmm_jax as nj
from nsmm_jax.report.style import ORANGE, legend

FIRST, COUNT = 700, 200

trades = nj.simulate(seed=0, days=1)
figure = nj.plots.plot_value(nj.fit(trades, "nsmm"), FIRST, COUNT)
detail, shown = figure.axes[1], trades[FIRST : FIRST + COUNT]
detail.plot(shown["time"], shown["value"], color=ORANGE, linewidth=0.8, label="true value (simulated)")
figure.legends.clear()
legend(figure, detail)
figure.set_figheight(4.6)
path = Path(sys.argv[1]) if sys.argv[1:] else Path(tempfile.mkdtemp(), "value.png")
figure.savefig(path, dpi=100, pil_kwargs={"optimize": True})
print(f"Wrote {path}, {path.stat().st_size / 1000:.0f} kB")
