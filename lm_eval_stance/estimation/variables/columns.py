"""Reads a column as a formula's variable: numbers, or categories."""

import pandas as pd

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import Texts
from lm_eval_stance.estimation.variables.groups import check_not_rounded, tidied
from lm_eval_stance.tables.numbers import as_numbers

_MOSTLY, _FEWEST_ON_A_SCALE = 0.8, 5


def as_variable(texts: Texts, name: str, *, as_categories: bool = False) -> pd.Series:
    """A series, with NaN or None where the value is missing."""
    codes, found = pd.factorize(tidied(texts))
    values = pd.Series(found, dtype=str).replace("", None)
    present = values.dropna()
    if present.empty:
        raise StanceError(f"{name} is empty in every row.")
    if present.str.lower().isin(["true", "false"]).all():
        return pd.Series(values.str.title().to_numpy(object)[codes], dtype=object)
    numbers = as_numbers(values, name)
    is_word = (values.notna() & numbers.isna()).to_numpy()
    if as_categories:
        check_not_rounded(present, name)
    if not is_word.any() and not (as_categories and numbers.abs().max() >= 2**53):
        return pd.Series(numbers.to_numpy(float)[codes])
    is_mostly_numbers = (
        is_word[codes].sum() < (1 - _MOSTLY) * values.notna().to_numpy()[codes].sum()
    )
    if is_mostly_numbers and numbers.count() >= _FEWEST_ON_A_SCALE and not as_categories:
        raise StanceError(
            f"{name} is mostly numbers, but has {values[is_word].iloc[0][:40]!r}. Mend that cell "
            f"or leave it empty. For categories, write C({name})."
        )
    return pd.Series(values.to_numpy(object)[codes], dtype=object)
