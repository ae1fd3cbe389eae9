"""Calendar dates, however they are spelled. Each is a count of days since 1970."""

import datetime
import re

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(\.0)?",
        r"(?P<y>\d{4})[-/. ](?P<m>\d\d?|[a-z]{3,9})[-/. ](?P<d>\d\d?)",
        r"(?P<d>\d\d?)[-/. ]*(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})[-/. ]*(?P<d>\d\d?)[-/., ]*(?P<y>\d{4})",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4}|\d\d)",
    )
]
EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)")
IN_FILE_NAME = re.compile(
    rf"(?<!\d)((19|20)\d\d-?\d\d-?\d\d|({'|'.join(MONTHS)})\d{{6}}|\d\d({'|'.join(MONTHS)})\d{{4}})(?!\d)"
)


def readings(text: str) -> tuple[int | None, int | None]:
    """The date read month first and read day first; None for a reading that is no date."""
    text = re.sub(r"[ t]00:00(:00(\.0+)?)?$", "", text.lower())
    if either := EITHER_ORDER.fullmatch(text):
        first, second, year = either.groups()
        return _days(year, first, second), _days(year, second, first)
    found = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
    days = _days(found["y"], found["m"], found["d"]) if found else None
    return days, days


def date_in_name(name: str) -> int | None:
    """The date in a file's name, if there is exactly one, or one that leads it, as in Lean's names."""
    if lean := re.match(r"(\d{8})_\w+?_tick_", name):  # the others are expiries and strikes
        return readings(lean[1])[0]
    dates = {readings(found[0])[0] for found in IN_FILE_NAME.finditer(name.lower())} - {None}
    return dates.pop() if len(dates) == 1 else None


def _days(year: str, month: str, day: str) -> int | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 60 else 2000
    try:
        number = int(month) if month.isdecimal() else MONTHS.index(month[:3]) + 1
        date = datetime.date(century + int(year), number, int(day))
    except ValueError:
        return None
    return (date - datetime.date(1970, 1, 1)).days if 1678 < date.year < 2262 else None
