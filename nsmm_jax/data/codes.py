"""Vendors' codes for conditions, corrections and sides, put into one alphabet."""

import re

# Letters are those of the US consolidated tape. A trade-through exemption only accompanies another code.
POLYGON_LETTERS = {
    0: "@", 1: "A", 2: "B", 3: "E", 7: "C", 8: "6", 9: "X", 10: "4", 12: "T", 13: "U", 14: "F", 15: "M",
    16: "Q", 17: "O", 18: "5", 19: "6", 20: "N", 21: "H", 22: "P", 25: "O", 28: "5", 29: "R", 30: "L",
    32: "Z", 37: "I", 38: "9", 41: "", 52: "V", 53: "7",
}  # fmt: skip
LEAN_BITS = {
    0: "@", 1: "C", 2: "N", 3: "R", 5: "F", 6: "O", 7: "6", 8: "5", 9: "4", 10: "T", 11: "L", 13: "T",
    14: "Z", 20: "B", 21: "X", 22: "H", 24: "M", 25: "P", 26: "Q", 28: "E", 29: "", 30: "", 31: "I",
}  # fmt: skip
OTHER = "?"

# Each as +1 where the buyer took liquidity.
BUYER_WAS_MAKER = {"true": -1, "1": -1, "false": 1, "0": 1}
RESTING_SIDES = {"1": -1, "-1": 1}


def is_absent(text: str) -> bool:
    """As R, pandas and databases write a missing label. A ticker is never put to this test."""
    return text in ("NA", "<NA>", "N/A", "#N/A", "NaN", "nan", "None", "NULL", "null", r"\N")


def tape_conditions(text: str) -> str:
    """From "F I" or a printed list such as "['@', 'I']"."""
    return "" if is_absent(text) else re.sub(r"[\s\[\]'\",*]", "", text).upper()


def polygon_conditions(text: str) -> str:
    codes = re.findall(r"\d+", text.removesuffix(".0"))
    return "".join(POLYGON_LETTERS.get(int(code), OTHER) for code in codes)


def lean_conditions(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]*", text):
        return OTHER
    flags = int(text or "0", 16)
    return "".join(LEAN_BITS.get(bit, OTHER) for bit in range(flags.bit_length()) if flags >> bit & 1)


def is_correction(text: str) -> bool:
    return not (is_absent(text) or re.fullmatch(r"[0. ]*|f|false|no?", text.lower()))


def is_firm_condition(text: str) -> bool:
    """TAQ's regular, opening and slow quotes. The others are closing, indicative or during a halt."""
    return is_absent(text) or text.upper() in ("", "A", "B", "H", "O", "R", "W", "Y")


def is_firm_mode(text: str) -> bool:
    """The same in monthly TAQ's numbers."""
    return text.removesuffix(".0") not in ("4", "7", "9", "11", "13", "14", "15", "19", "20", "27", "28")


def is_cancelled_quote(text: str) -> bool:
    return text.upper() != "A" and is_correction(text)
