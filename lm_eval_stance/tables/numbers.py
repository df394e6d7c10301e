"""Reads a column of numbers, however they are usually spelt."""

import re

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError

_GROUPED = r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_DECIMAL_COMMA = r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+"
_DOT_GROUPED = r"-?[1-9]\d{0,2}(?:\.\d{3})+"
_SPACES = " \u00a0\u202f'"
_SPACED = rf"-?\d{{1,3}}(?:[{_SPACES}]\d{{3}})*(?:[.,]\d+)?"


def as_numbers(values: pd.Series, name: str) -> pd.Series:
    """A series of texts as floats, with NaN for any that is not a finite number."""
    numbers = pd.to_numeric(_with_decimal_points(values, name), errors="coerce")
    return numbers.astype(float).where(np.isfinite)


def _with_decimal_points(values: pd.Series, name: str) -> pd.Series:
    """The whole column says whether a comma parts thousands or decimals."""
    if values.dropna().str.fullmatch(_SPACED).all():
        values = values.str.replace(f"[{_SPACES}]", "", regex=True)
    present = values.dropna()
    dotted, whole = present[present.str.contains(r"\.")], present[present.str.fullmatch(r"\d{3}")]
    if len(dotted) and len(whole) and dotted.str.fullmatch(_DOT_GROUPED).all():
        raise _ambiguous(name, dotted.iloc[0])
    with_comma = present[present.str.contains(",") & present.str.fullmatch(r"[-\d.,]+")]
    grouped, decimal = (with_comma.str.fullmatch(each).all() for each in (_GROUPED, _DECIMAL_COMMA))
    if with_comma.empty or not (grouped or decimal):
        return values
    if grouped and decimal:
        raise _ambiguous(name, with_comma.iloc[0])
    if grouped:
        return values.str.replace(",", "")
    if not dotted[~dotted.str.contains(",")].str.fullmatch(_DOT_GROUPED).all():
        raise StanceError(f"{name} has both commas and points for decimals. Use only points.")
    return values.str.replace(".", "").str.replace(",", ".")


def _ambiguous(name: str, example: str) -> StanceError:
    return StanceError(
        f"In {name}, {example!r} could be {re.sub('[.,]', '', example)} or "
        f"{example.replace(',', '.')}. Use no mark for thousands, and a point for decimals."
    )
