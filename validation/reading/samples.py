"""What default cleaning removes from the sample tapes; their tick, market and time to prepare."""

from functools import partial

import pandas as pd

from nsmm_jax.data import prepare, read_trades
from validation.common import data_folder, seconds


def main() -> None:
    rows = {}
    for path in sorted((data_folder() / "trades").iterdir()):
        trades = read_trades(path)
        tape = prepare(trades)
        rows[path.name.partition(".")[0]] = {
            "kept": len(trades),
            **{
                rule: trades.attrs["removed"].get(rule, 0) for rule in ("hours", "outside_quotes", "outliers")
            },
            "tick": tape.tick,
            "market": tape.market.name,
            "prepare ms": round(1e3 * seconds(partial(prepare, trades)), 1),
        }
    print(pd.DataFrame.from_dict(rows, orient="index").to_string())


if __name__ == "__main__":
    main()
