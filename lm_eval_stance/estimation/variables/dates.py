"""Dates, however they are usually spelt, and the periods that they fall in."""

import re
import warnings
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Texts
from lm_eval_stance.estimation.stats.checked import Floats

DateOrder = Literal["day-first", "month-first"]
PERIODS = {"day": "D", "week": "W", "month": "M", "year": "Y"}

_SHORT_DATE = r"^(\d{1,2})[/.\-](\d{1,2})[/.\-](\d{4}|\d{2})(?!\d)"
_NAMES_A_MONTH = r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DAY_AND_YEAR = r"(?:^|[^\d:])\d\d?[^\d:](?:.*[^\d:+])?(?:\d\d){1,2}(?:$|[^\d:])|^\d{4}\D+\d"
# Hours ahead of UTC. Not CST, IST or AST, which each name several zones.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10}
_ZONES |= {"AKST": -9, "AKDT": -8, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8}
_ZONES |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "MEZ": 1, "MESZ": 2}
_NAMED_ZONE = re.compile(
    rf"\b(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?\b(?: \(.*\))?|\b({'|'.join(_ZONES)})\b"
)
_HAS_ZONE = r":\d\d.*?(?:[+-]\d\d|Z$|\b[A-Z]{2,4}T\b|\bUTC\b)"
_MOST_STRAYS, _STRAY_SHARE = 29, 0.05  # at each end
_MOST_FORMATS, _MOST_YEARS = 20, 7
# By their size, numbers are Excel's days, or Unix time in these units. Stata's and R's days are
# smaller, and would be read decades early.
_EXCEL_DAYS, _UNIX_UNITS = (33_000, 80_000), {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}


class Periods(NamedTuple):
    """The day, week, month or year of each row."""

    places: Floats  # counted from the first, and NaN for a row with no date
    names: Texts  # a week's is its Monday


def periods_of(texts: Texts, period: str, column: str, order: DateOrder | None) -> Periods:
    """The period that each date falls in.

    `texts` is empty where there is no date. A time with a zone counts in UTC.
    """
    codes, distinct = pd.factorize(texts)
    spellings = pd.Series(distinct, dtype=str)
    dates = _parsed(spellings, period, column, order)
    if (unread := dates.isna() & (spellings != "")).any():
        raise StanceError(
            f"{column} has {spellings[unread].iloc[0][:40]!r}, which does not say the {period}. "
            "Write dates as 2024-03-31 and zones as +08:00, or leave the cell empty."
        )
    period_codes, found = pd.factorize(dates.dt.to_period(PERIODS[period]), sort=True)
    if found.empty:
        raise StanceError(f"{column} has no dates.")
    names = found.start_time.strftime("%Y-%m-%d") if period == "week" else found.astype(str)
    places, of_rows = found.asi8 - found.asi8[0], period_codes[codes]  # -1 takes the last item
    return Periods(np.append(places, np.nan)[of_rows], np.array([*names, ""], object)[of_rows])


def without_strays(places: Floats) -> NDArray[np.bool_]:
    """Which posts have a date, and are not among a few that lie far from the rest."""
    dated = np.sort(places[~np.isnan(places)])
    if not len(dated):
        return np.zeros(len(places), bool)
    few = min(_MOST_STRAYS, int(_STRAY_SHARE * len(dated)))
    first, last = dated[few], dated[-1 - few]
    reach = max((last - first) / 5, 1)
    return np.asarray((places >= first - reach) & (places <= last + reach))


def _offset(zone: re.Match[str]) -> str:
    """A zone's offset as ISO writes it.

    dateutil would take GMT+9 for nine hours behind, as POSIX does.
    """
    return f"{_ZONES[zone[4]]:+03}:00" if zone[4] else f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}"


def _parsed(texts: pd.Series, period: str, column: str, order: DateOrder | None) -> pd.Series:
    named = texts.str.contains("[A-Z]{3}")
    texts = texts.mask(named, texts[named].str.replace(_NAMED_ZONE, _offset, regex=True))
    texts = _short_dates_as_iso(texts, period, column, order)
    dates = pd.Series(pd.NaT, texts.index, "datetime64[us]")

    def take(found: pd.Series) -> None:
        found = found[found.dt.year.between(1800, 2200)]
        dates[found.index] = found.dt.tz_localize(None).dt.as_unit("us")

    def take_format(own: pd.Series, form: str) -> None:
        take(pd.to_datetime(own, format=form, errors="coerce", utc=True))

    is_number = texts.str.fullmatch(r"\d+([.,]\d+)?")
    numbers = pd.to_numeric(texts[is_number].str.replace(",", "."))
    take(pd.to_datetime(numbers[numbers.between(*_EXCEL_DAYS)], unit="D", origin="1899-12-30"))
    for unit, least in _UNIX_UNITS.items():
        take(pd.to_datetime(numbers[numbers.between(least, 45 * least)], unit=unit))
    for form, digits in {
        "%Y%m%d": 8,
        "%Y%m%d%H%M%S": 14,
        "%Y": 4 if period == "year" else 0,
    }.items():
        take_format(texts[is_number & (texts.str.len() == digits)], form)

    # What lacks a year or a day would be given one.
    is_whole = texts.str.contains(r"^\d{4}\D(?:0?\d|1[0-2])\D\d")
    if period in ("month", "year"):
        is_whole |= texts.str.fullmatch(r"\d{4}[-/]\d\d?|[A-Za-z]{3,9}\.? \d{4}")
    is_whole |= texts.str.contains(_NAMES_A_MONTH) & texts.str.contains(_DAY_AND_YEAR)
    take_format(texts[is_whole], "ISO8601")
    with warnings.catch_warnings(action="ignore"):
        for _ in range(_MOST_FORMATS):  # a known format is a hundred times as fast as guessing
            left = texts[is_whole & dates.isna()]
            if left.empty or not (form := guess_datetime_format(left.iloc[0])):
                break
            take_format(left, form)
        take_format(texts[is_whole & dates.isna()], "mixed")
    return dates


def _short_dates_as_iso(
    texts: pd.Series, period: str, column: str, order: DateOrder | None
) -> pd.Series:
    """Whether 03/04/2024 is in March is settled by the whole column."""
    is_short = texts.str.match(_SHORT_DATE)
    if not is_short.any():
        return texts
    parts = texts[is_short].str.extract(_SHORT_DATE).astype(int)
    first, second, year = (parts[at] for at in range(3))
    if order is None and year.max() < 32 and year.nunique() > max(first.nunique(), _MOST_YEARS):
        raise StanceError(
            f"In {column}, {texts[is_short].iloc[0][:20]!r} may have the year first. Write it with "
            "four digits, or give --dates."
        )
    if order is None and (first > 12).any() != (second > 12).any():
        order = "day-first" if (first > 12).any() else "month-first"
    if order is None and period != "year" and (first != second).any():
        raise StanceError(
            f"In {column}, {texts[is_short][first != second].iloc[0][:20]!r} could have the day or "
            "the month first. Give --dates day-first or --dates month-first."
        )
    day, month = (first, second) if order == "day-first" else (second, first)
    year = year.where(year > 99, year + np.where(year < 69, 2000, 1900))
    iso = (
        year.astype(str) + "-" + month.astype(str).str.zfill(2) + "-" + day.astype(str).str.zfill(2)
    )
    times = texts[is_short].str.replace(_SHORT_DATE + ",?", "", regex=True)
    iso += times.where(times.str.contains(_HAS_ZONE), "")  # without one, a time moves no date
    return texts.mask(is_short, iso.where(month <= 12, texts))
