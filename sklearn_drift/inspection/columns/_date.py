"""A column of dates, times or durations."""

import datetime
import re
import warnings

import pandas as pd
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format

from ._number import Number

_DURATIONS = ("timedelta64", "timedelta", "time")


class Date(Number):
    kind = "date"

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        if infer_dtype(present) == "string":
            return any(read.notna().mean() > 0.9 for read in _readings(present[:200]))
        return infer_dtype(present) in ("datetime64", "datetime", "date", "period", *_DURATIONS)

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        """Times are in UTC, with no zone."""
        held = infer_dtype(cells.dropna().astype(object))
        if held in _DURATIONS:
            return pd.to_timedelta(cells.map(lambda c: str(c) if type(c) is datetime.time else c))
        if held == "period":
            return pd.Series(pd.PeriodIndex(cells).start_time, name=cells.name)
        if held != "string":
            return cls.unless_lost(cells, _parsed(cells, None), "a date")
        best, *others = sorted(_readings(cells) or [_parsed(cells, "ISO8601")], key=_n_missing)
        if any(
            _n_missing(other) == _n_missing(best) and not other.equals(best) for other in others
        ):
            raise ValueError(
                f"The dates in the column {cells.name!r}, such as {cells.dropna().iloc[0]!r}, may "
                "have the day or the month first. Convert them with pandas.to_datetime."
            )
        return cls.unless_lost(cells, best, "a date")


def _readings(texts: pd.Series) -> list[pd.Series]:
    """The dates under each format that the first text may have."""
    first = next((each.strip() for each in texts.dropna() if each.strip()), "")
    with warnings.catch_warnings(action="ignore"):  # that the day is, or is not, first
        guesses = {guess_datetime_format(first, dayfirst) or "" for dayfirst in (False, True)}
    if any(each.startswith("%Y-") for each in guesses):
        return [_parsed(texts, "ISO8601")]
    forms = [each for each in guesses if "%Y" in each and re.search("%[mbB]", each)]
    # Digits alone may be an id, and the day never follows the year.
    return [_parsed(texts, f) for f in forms if not first.isdigit() and not re.match("%Y.%d", f)]


def _parsed(cells: pd.Series, form: str | None) -> pd.Series:
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def _n_missing(dates: pd.Series) -> int:
    return dates.isna().sum()
