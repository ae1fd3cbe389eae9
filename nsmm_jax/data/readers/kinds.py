"""Tables that mix trades with quotes, orders and corrections, in which a column says what each row is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from nsmm_jax.data.codes import is_absent, is_correction
from nsmm_jax.data.frames import some
from nsmm_jax.data.sides import WORDS, word_of
from nsmm_jax.runtime.errors import InputError


class Kind(IntEnum):
    VOID = 0  # cancelled or corrected
    BID = 1
    ASK = 2
    QUOTE = 3
    OTHER = 4
    TRADE = 5
    SILENT = 6  # such as "" or "buy", which do not say
    UNKNOWN = 7


# The first that matches a whole label, in lower case and without punctuation.
PATTERNS = {
    Kind.VOID: r".*(cancel|cxl|correction|incorrect|bust|break|broken|void|revers|delet|reject|error).*",
    Kind.BID: r"(best|quote)?bid(quote|price|best|update)?",
    Kind.ASK: r"(best|quote)?(ask|offer)(quote|price|best|update)?",
    Kind.QUOTE: r"q|n?bbo|bidask|.*quote.*",
    Kind.OTHER: r".*(auction|uncross|book|depth|level|snapshot|summary|settle|imbalance|halt|intraday|vwap).*"
    r"|(add|new|modify|amend|replace|change|insert|remove)(order)?"
    r"|order.*|l[23]|open|close|high|low|bar|index",
    Kind.TRADE: r"t|trd|(regular|normal|last|at|buy|sell)?(trades?|traded)(tick|price|print)?"
    r"|last(price|sale)?|match|exec(ution|uted)?|fill|print|deal|transaction|timeandsale",
    Kind.SILENT: r"|market|limit|m|l|regular|normal|ok|valid|active|corrected|confirmed|filled|done|oddlot",
}


def kind_of(label: str) -> Kind:
    word = "" if is_absent(label) else word_of(label)
    found = next((kind for kind, pattern in PATTERNS.items() if re.fullmatch(pattern, word)), Kind.UNKNOWN)
    return Kind.SILENT if found is Kind.UNKNOWN and word in WORDS and word.isalpha() else found


class Labels:
    """One column's labels, and the kind of row that each stands for."""

    def __init__(self, column: pd.Series, trade_kinds: Sequence[str] = ()) -> None:
        self.rows, found = pd.factorize(column, use_na_sentinel=False)
        self.texts = ["" if pd.isna(label) else str(label) for label in found]
        words = [word_of(text) for text in self.texts]
        self.kinds = np.array([kind_of(text) for text in self.texts], np.int8)
        self.is_given = np.isin(words, [word_of(word) for word in trade_kinds])
        if self.is_given.any():
            self.kinds[self.kinds >= Kind.TRADE] = Kind.OTHER
            self.kinds[self.is_given] = Kind.TRADE
        self.names_trades = Kind.TRADE in self.kinds
        if self.names_trades:  # so the rest are not, unless they are blank
            self.kinds[(self.kinds >= Kind.SILENT) & np.not_equal(words, "")] = Kind.OTHER
            if {"b", "a"} <= {*words} and not self.is_given[[words.index("b"), words.index("a")]].any():
                self.kinds[[words.index("b"), words.index("a")]] = Kind.BID, Kind.ASK

    def are(self, *kinds: Kind) -> np.ndarray:
        return np.isin(self.kinds, kinds)[self.rows]

    def count(self, rows: np.ndarray) -> Counter[str]:
        counts = np.bincount(self.rows[rows], minlength=len(self.texts))
        return Counter({text or "blank": int(n) for text, n in zip(self.texts, counts, strict=True) if n})


def describe_other_rows(counts: Mapping[str, int], what: str) -> str:
    listed = some([f"{count:,} {label}" for label, count in Counter(counts).most_common()])
    return f"Rows that are not {what} were left out: {listed}."


def only_trades(
    frame: pd.DataFrame,
    columns: Mapping[str, str],
    where: str,
    trade_kinds: Sequence[str] | None = None,
    layout_kinds: Sequence[str] = (),
    is_file: bool = False,
) -> pd.DataFrame:
    """The trades among rows in time order, each with the quotes that the rows before it gave.

    `columns` has the header of each column that may say what a row is. `attrs["other_rows"]` counts the rest.
    Labels of unknown meaning are an error in a file, and a note on a frame, whose rows its user has chosen.
    """
    notes = list(frame.attrs.get("notes", []))
    remedy = "Give those that are trades as trade_kinds" if is_file else "Select those that are trades"
    others, kept, named = Counter[str](), np.ones(len(frame), bool), False
    for role, header in columns.items():
        if role == "side" and frame[role].dtype.kind in "if":
            continue
        labels = Labels(frame[role], trade_kinds or (layout_kinds if role == "kind" else ()))
        if role == "side" and not labels.names_trades:
            continue
        if role == "kind" and layout_kinds and not trade_kinds:
            kept &= labels.is_given[labels.rows]
            named = True
            continue
        named |= labels.names_trades
        if Kind.UNKNOWN in labels.kinds and len(labels.texts) > 1:
            doubt = f"{where} has a column {header!r} that may say what each row is: {some(labels.texts)}."
            if is_file:
                raise InputError(f"{doubt} {remedy}, or remove the column.")
            notes.append(f"{doubt} All were taken for trades.")
        if "side" not in frame and {"buy", "sell", "b", "s"} >= {*map(word_of, labels.texts)}:
            frame = frame.assign(side=frame[role])
        frame = _with_standing_quotes(frame, labels)
        other = labels.are(Kind.BID, Kind.ASK, Kind.QUOTE, Kind.OTHER)
        if (void := labels.are(Kind.VOID)).any():
            # Among trades, such a row is a message about an earlier one; otherwise it is the trade itself.
            other |= void & labels.names_trades
            void = _referred_to(frame, labels) if labels.names_trades else void
            frame = frame.assign(correction=void | _is_marked(frame))
        others += labels.count(other & kept)
        kept &= ~other
    if not named:
        _refuse_book(frame, where)
    if trade_kinds and not any(Labels(frame[role], trade_kinds).is_given.any() for role in columns):
        raise InputError(f"{where} has no column that calls a row {some(trade_kinds)}. Check trade_kinds.")
    if others and not kept.any():
        raise InputError(
            f"{where} holds no trades, only {some(list(others))}. {remedy}, or remove the column."
        )
    trades = frame if kept.all() else frame[kept]
    trades.attrs = frame.attrs | {"other_rows": dict(others), "notes": list(dict.fromkeys(notes))}
    return trades


def only_quotes(frame: pd.DataFrame, columns: Mapping[str, str], where: str) -> pd.DataFrame:
    """The quotes among rows in time order, each with both sides as they then stood."""
    for role in columns.keys() - {"side"}:
        labels = Labels(frame[role])
        if (is_quote := labels.are(Kind.BID, Kind.ASK, Kind.QUOTE)).any():
            quotes = _with_standing_quotes(frame, labels)[is_quote]
            if Kind.BID in labels.kinds and "venue" not in quotes:  # one update may take a row for each side
                quotes = quotes[~quotes["time"].duplicated(keep="last")]
            quotes.attrs = frame.attrs | {"other_rows": dict(labels.count(~is_quote))}
            frame = quotes.drop(columns="level", errors="ignore")
    if not {"bid", "ask"} <= {*frame}:
        raise InputError(f"{where} holds trades, not quotes. Give a file with a bid and an ask in each row.")
    return frame[_at_the_top(frame, np.ones(len(frame), bool))] if "level" in frame else frame


def _with_standing_quotes(frame: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Each side as the row has it, else as the day's last row that quoted it. Rows keep the file's order."""
    if not np.isin(labels.kinds, (Kind.BID, Kind.ASK, Kind.QUOTE)).any():
        return frame
    day, top, sides = frame["time"].dt.normalize().array.asi8, _at_the_top(frame, ~labels.are(Kind.TRADE)), {}
    for side, kind in (("bid", Kind.BID), ("ask", Kind.ASK)):
        own = frame[side].to_numpy(float) if side in frame else np.full(len(frame), np.nan)
        if "price" in frame:
            own = np.where(np.isnan(own) & labels.are(kind), frame["price"].to_numpy(float), own)
        sides[side] = (
            pd.Series(np.where(top | labels.are(Kind.TRADE), own, np.nan)).groupby(day).ffill().to_numpy()
        )
    return frame.assign(**sides) if not np.isnan(list(sides.values())).all() else frame


def _at_the_top(frame: pd.DataFrame, of_book: np.ndarray) -> np.ndarray:
    """The rows of a book's best level, whether it is numbered 0 or 1."""
    if "level" not in frame:
        return np.ones(len(frame), bool)
    level = pd.to_numeric(frame["level"].astype(object), errors="coerce")
    return ~(level > level[of_book].min()).to_numpy()


def _referred_to(frame: pd.DataFrame, labels: Labels) -> np.ndarray:
    """The trades that later rows cancel or correct: by their id, or else by their price and size."""
    found = np.zeros(len(frame), bool)
    is_trade = labels.are(Kind.TRADE)
    if any(re.match("add|new|order|insert", word_of(text)) for text in labels.texts):
        return found  # it is orders that are cancelled
    has_ids = "id" in frame and frame["id"][is_trade].is_unique and bool((frame["id"] != 0).any())
    keys = ["id"] if has_ids else list(frame.columns.intersection(["price", "size"]))
    rows = frame[keys].assign(row=np.arange(len(frame)))
    messages, trades = rows[labels.are(Kind.VOID)].dropna(), rows[is_trade].dropna()
    matched = pd.merge_asof(messages, trades.assign(trade=trades["row"]), on="row", by=keys)
    found[matched["trade"].dropna().to_numpy(int)] = True
    return found


def _is_marked(frame: pd.DataFrame) -> np.ndarray:
    if "correction" not in frame:
        return np.zeros(len(frame), bool)
    return frame["correction"].map(lambda label: is_correction(str(label))).to_numpy(bool)


def _refuse_book(frame: pd.DataFrame, where: str) -> None:
    """A book's rows have a side too, but also a level, or a size of zero where a level is removed."""
    if "side" not in frame:
        return
    is_booklike = frame["side"].dtype.kind not in "if" and {*Labels(frame["side"]).kinds} <= {
        Kind.BID,
        Kind.ASK,
    }
    if "level" in frame or (is_booklike and "size" in frame and (frame["size"] == 0).any()):
        raise InputError(
            f"{where} holds order book levels, not trades. Give a file with a row for each trade."
        )
