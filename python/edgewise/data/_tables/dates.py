"""Dates from columns of text, whose index holds their rows in the file."""

import re
from collections.abc import Iterable

import pandas as pd

from edgewise.data._tables import cells

_YEAR_LAST = re.compile(r"(?<![-/.:\d])(\d\d?)([-/. ])(\d\d?)\2(\d{4}|\d\d)(?![/.:\d])")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAYS = (
    r"\d{4}[-/]\d\d?[-/]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d",  # 1.2.10 is rather a version
    rf"\d\d?[- ]{_MONTH}[- ](\d\d){{1,2}}|{_MONTH} \d\d?, \d{{4}}",
)
_DATE = re.compile(rf"({'|'.join(_DAYS)})(,?[T ]+\d\d?:.*)?", re.IGNORECASE)
_ADVICE = "Write dates as 2024-01-31."


def look_like_dates(texts: Iterable[str]) -> bool:
    """Whether each of `texts` has a day, a month and a year, and then at most a time."""
    return all(map(_DATE.fullmatch, texts))


def order_of(column: pd.Series) -> str | None:
    """Which of "ymd", "dmy" and "mdy" the dates in `column` have. None if no cell shows it."""
    parts = cells.filled(column).str.extract(_YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (first > 12).any() or (second > 12).any():
        return "dmy" if (first > 12).sum() > (second > 12).sum() else "mdy"
    return "ymd" if (first == second).all() else None


def seconds(column: pd.Series, order: str) -> pd.Series:
    """Since 1970, for each cell of `column`, with NaN where it is no date in this `order`.

    A time without a zone counts as UTC.
    """

    def year_first(date: re.Match[str]) -> str:
        day, month, year = date.group(1, 3, 4) if order == "dmy" else date.group(3, 1, 4)
        century = "" if len(year) == 4 else "20" if year < "69" else "19"  # as for strptime
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    # Left to itself, pandas would choose the order anew for each cell.
    filled = cells.filled(column).str.replace(_YEAR_LAST, year_first, n=1, regex=True)
    return _parsed(filled, "mixed").reindex(column.index)


def read(source: str, column: pd.Series, order: str | None = None) -> pd.Series:
    """The `seconds` of a `column` of the file `source`, in which a cell that is no date is refused.

    Dates that end in the year have the `order` "dmy" or "mdy", or else must show theirs.
    """
    filled = cells.filled(column)
    if (found := _parsed(filled, "ISO8601")).notna().all():  # the usual form, and the quickest
        return found.reindex(column.index)
    if order not in ("dmy", "mdy") and (order := order_of(column)) is None:
        parts = filled.str.extract(_YEAR_LAST).dropna()
        row = (parts[0].astype(int) != parts[2].astype(int)).idxmax()
        problem = f"may begin with the day or with the month. {_ADVICE}"
        raise cells.bad_cell(source, column, row, problem)
    found = seconds(column, order)
    if (unread := found[filled.index].isna()).any():
        problem = f"is no number, and no date like the others. {_ADVICE}"
        raise cells.bad_cell(source, column, unread.idxmax(), problem)
    return found


def _parsed(filled: pd.Series, form: str) -> pd.Series:
    times = pd.to_datetime(filled, format=form, utc=True, errors="coerce")
    # pandas puts a date without a year, such as Jan-24, into the year 1.
    times = times.mask((times.dt.year == 1) & ~filled.str.startswith("0001"))
    return (times - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds()
