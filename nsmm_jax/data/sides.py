"""Who took liquidity, from however a column says it: +1 the buyer, -1 the seller, 0 unknown."""

import unicodedata

import numpy as np
import pandas as pd

# Databento's A is a sale at the bid, by an order on the ask side.
BUYS = ("buy", "b", "buyer", "bought", "bot", "buyerinitiated", "atask", "1", "+1")
SELLS = ("sell", "s", "seller", "sold", "sld", "sale", "sellerinitiated", "atbid", "a", "-1")
WORDS = dict.fromkeys(BUYS, 1) | dict.fromkeys(SELLS, -1)
# Vendors differ on which of each pair is the buy.
PAIRS = (("0", "1"), ("1", "2"), ("false", "true"), ("bid", "ask"), ("bid", "offer"))
CERTAIN = 3.0  # standard errors


def signs(column: pd.Series, price: np.ndarray) -> np.ndarray:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "if":
        values = np.nan_to_num(column.to_numpy())
        if values.min(initial=0) < 0:
            return np.sign(values).astype(np.int8)
    rows, labels = pd.factorize(column)
    words = [word_of(label) for label in labels]
    meanings = WORDS
    for pair in PAIRS:
        if set(pair) <= set(words) and "-1" not in words:
            first, second = (np.append(np.equal(words, word), False)[rows] for word in pair)
            if sign := _lift(second, first, price):
                meanings = {pair[0]: -sign, pair[1]: sign}
                break
    return np.array([*(meanings.get(word, 0) for word in words), 0], np.int8)[rows]


def word_of(label: object) -> str:
    word = unicodedata.normalize("NFKC", str(label)).strip().lower().removesuffix(".0")
    return word if len(word) <= 2 else "".join(filter(str.isalnum, word))


def _lift(these: np.ndarray, those: np.ndarray, price: np.ndarray) -> int:
    """+1 if prices clearly rise at `these` rows more than at `those`, as they do at buys; -1 if less."""
    moves = np.nan_to_num(np.sign(np.diff(price, prepend=price[0])))
    error = np.sqrt(np.mean(moves**2) * (1 / np.count_nonzero(these) + 1 / np.count_nonzero(those)))
    lift = moves[these].mean() - moves[those].mean()
    return int(np.sign(lift)) if abs(lift) > CERTAIN * error else 0
