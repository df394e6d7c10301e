"""Turns a formula and a file's columns into the matrices of a regression."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic import Formula, ModelMatrix
from formulaic.errors import DataMismatchWarning
from formulaic.transforms import TRANSFORMS

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.inputs import Inputs
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.estimation.stats.fitting import Design, Family
from lm_eval_stance.estimation.variables.columns import as_variable
from lm_eval_stance.estimation.variables.dates import PERIODS, periods_of
from lm_eval_stance.estimation.variables.groups import tidied
from lm_eval_stance.tables.cells import name_key
from lm_eval_stance.tables.posts.fields import has_field

MOST_TERMS = 100
_OF_STANCE = (*STANCES, "stance")
_PERIOD_CALL = re.compile(rf"\b({'|'.join(PERIODS)})\(\s*`?([^()`]+?)`?\s*\)")
_QUOTED, _STAND_IN = re.compile("`([^`]+)`"), "_quoted_"
_TEXT = r"`[^`]*`|'[^']*'|\"[^\"]*\""
_NESTED_NAME = re.compile(rf"{_TEXT}|\b((?!np\.|contr\.)[^\W\d]\w*(?:\.\w+)++)\b(?!\s*\()")
_CARET = re.compile(rf"({_TEXT})|\^")  # a power in R and Stata, but XOR in Python


@dataclass(frozen=True)
class Matrices:
    """A formula, worked out for the posts of `study`."""

    design: Design
    study: CheckedFile
    terms: list[str]
    outcome: str
    categories: dict[str, slice]  # the columns of each variable that has a base category


class StanceFormula:
    """A formula in which `stance` and the classes' names stand for what people would say."""

    def __init__(self, text: str, inputs: Inputs) -> None:
        self.text = text
        self._dates = {
            f"{period}({name})": (name, period) for period, name in _PERIOD_CALL.findall(text)
        }
        quoted = _PERIOD_CALL.sub(r"`\1(\2)`", text)
        quoted = _NESTED_NAME.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], quoted)
        quoted = _CARET.sub(lambda found: found[1] or "**", quoted)
        with explained(f"Cannot read the formula {text!r}"):
            self._formula = Formula(quoted)
            if not hasattr(self._formula, "lhs") or isinstance(self._formula.rhs, tuple):
                raise StanceError(
                    f"The formula must have the form disagree ~ party + age, not {text!r}."
                )
            plain = _variables(Formula(_QUOTED.sub(_STAND_IN, quoted)))
            names = sorted({*plain, *_QUOTED.findall(quoted)} - {_STAND_IN})
        # A name that is no column may be a class of the coders' own, which is known only later.
        self._of_stance = [
            name
            for name in names
            if name_key(name) in _OF_STANCE
            or not (name in self._dates or has_field(inputs.table.columns, name))
        ]
        self._columns = [n for n in names if n not in self._of_stance and n not in self._dates]
        for name in filter(inputs.is_answer, self._columns):
            whose = "a coder's" if name_key(name) == name_key(inputs.human) else "the model's own"
            raise StanceError(f"{name} is {whose} answer. Name stance, to correct it.")
        if not self._of_stance:
            raise StanceError(
                f"The formula must name agree, disagree, neutral or stance: {text!r}."
            )
        self.fields = [*self._columns, *(name for name, _ in self._dates.values())]

    def matrices(self, study: CheckedFile, family: Family | None) -> Matrices:
        """The formula's matrices, for those posts that have every variable."""
        classes, fields = study.classes[: study.kept], study.posts.fields
        for name in self._of_stance:
            if name_key(name) in study.classes[study.kept :]:
                raise StanceError(f"{name} is ignored, so it cannot be in the formula.")
            if name_key(name) not in (*_OF_STANCE, *classes):
                study.inputs.table.column(name)  # raises, and lists the columns
        variables = {
            name: as_variable(fields[name], name, as_categories=self._is_in_c(name))
            for name in self._columns
        }
        for call, (name, period) in self._dates.items():
            found = periods_of(tidied(fields[name]), period, name, study.inputs.dates)
            variables[call] = pd.Series(found.places)
        frame = pd.DataFrame(variables, index=range(len(study.posts))).dropna()
        if len(frame) < len(STANCES):
            raise StanceError("Too few posts have a value for every variable in the formula.")
        study, frame = study.only(frame.index.to_numpy()), frame.reset_index(drop=True)
        checked, counts = study.checked, study.counting.counts(np.arange(len(frame)))
        assert checked is not None
        if checked.is_census and len(at := np.flatnonzero(checked.classes < study.kept)) > 1:
            study, frame, counts = study.only(at), frame.iloc[at].reset_index(drop=True), counts[at]
            checked = checked.part(at)
        for name in frame:
            self._check_levels(frame[name], name)
            # Whole numbers name categories better, but their powers would overflow in silence.
            if frame[name].dtype == float and self._is_in_c(name) and (frame[name] % 1 == 0).all():
                frame[name] = frame[name].astype(int)
        # A transform such as center() is fitted on these, which are people's if all were checked.
        given = np.arange(len(frame)) % len(classes)
        given[checked.at] = checked.classes.clip(max=len(classes) - 1)

        def with_stances(stances: Sequence[int] | Integers) -> pd.DataFrame:
            names = pd.Categorical.from_codes(stances, classes)
            own = {
                n: names if name_key(n) == "stance" else (names == name_key(n)) * 1
                for n in self._of_stance
            }
            return frame.assign(**own)

        with (
            explained(f"Cannot use the formula {self.text!r}"),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("always", DataMismatchWarning)
            both = self._formula.get_model_matrix(
                with_stances(given), context={}, na_action="raise"
            )
            cases = [with_stances(np.full(len(frame), stance)) for stance in range(len(classes))]
            outcomes, matrices = (
                _for_each(side, cases, self._of_stance) for side in (both.lhs, both.rhs)
            )
        if left_out := [
            str(each.message) for each in warned if each.category is DataMismatchWarning
        ]:
            names = left_out[0].partition("{")[2].rpartition("}")[0]
            raise StanceError(
                f"The levels in {self.text!r} leave out {names}. List every level, or "
                "choose only the base, as in C(party, Treatment('left'))."
            )
        if both.lhs.shape[1] != 1:
            raise StanceError(
                "Left of the ~ goes one number, such as agree or I(agree - disagree)."
            )
        if not all(np.isfinite(each).all() for each in (*outcomes, *matrices)):
            raise StanceError(
                f"{self.text!r} is infinite for some posts, as the log of 0 would be."
            )
        for side, by_stance in ((both.lhs, outcomes), (both.rhs, matrices)):
            self._check_transforms(side, by_stance, given, is_census=checked.is_census)
        is_binary = all(np.isin(each, (0, 1)).all() for each in outcomes)
        if family == "logistic" and not is_binary:
            raise StanceError(f"A logistic model needs {both.lhs.columns[0]} to be 0 or 1.")
        if family == "poisson" and any((each < 0).any() for each in outcomes):
            raise StanceError(f"A Poisson model needs {both.lhs.columns[0]} to be 0 or more.")
        family = family or ("logistic" if is_binary else "linear")
        design = Design(matrices, [each[:, 0] for each in outcomes], counts, family)
        dummies = {
            str(term): columns
            for term, columns in both.rhs.model_spec.term_slices.items()
            if (own := both.rhs.iloc[:, columns]).shape[1] > 1
            and own.isin((0, 1)).all(axis=None)
            and not own.any(axis=1).all()
        }
        return Matrices(design, study, list(both.rhs.columns), both.lhs.columns[0], dummies)

    def _check_transforms(
        self, side: ModelMatrix, by_stance: Sequence[Floats], given: Integers, *, is_census: bool
    ) -> None:
        """Refuses a term in which one post's value depends on stances that are not known."""
        fitted = set(re.findall(r"\w+", " ".join(side.model_spec.transform_state)))
        is_guessed = not is_census and not fitted.isdisjoint(self._of_stance)
        is_by_row = by_stance[0] is by_stance[-1] or np.allclose(
            np.choose(given[:, None], by_stance), side.to_numpy(float)
        )
        if is_guessed or not is_by_row:
            raise StanceError(
                f"{self.text!r} transforms a stance by other posts' stances, which cannot be "
                "corrected. Use the stance as it is, or write a number, as in I(disagree - 0.4)."
            )

    def _is_in_c(self, name: str) -> bool:
        return bool(re.search(rf"\bC\(\s*`?{re.escape(name)}(?!\w)", self.text))

    def _check_levels(self, values: pd.Series, name: str) -> None:
        as_categories = values.dtype == object or self._is_in_c(name)
        if as_categories and (levels := values.nunique()) > MOST_TERMS:
            raise StanceError(
                f"{name} has {levels:,} different values, too many to each have a term. For a date "
                f"write month({name}), and for an author give --cluster {name}."
            )


def _variables(formula: Formula) -> Iterator[str]:
    """The names that a formula reads. formulaic's own list lacks those inside scale()."""
    for factor in (each for side in (formula.lhs, formula.rhs) for t in side for each in t.factors):
        if factor.eval_method.value == "lookup":
            yield factor.expr
        elif factor.eval_method.value == "python":
            nodes = list(ast.walk(ast.parse(factor.expr)))
            calls = [node for node in nodes if isinstance(node, ast.Call)]
            called = {ast.unparse(call.func) for call in calls}
            names = {node.id for node in nodes if isinstance(node, ast.Name)}
            yield from names - called - TRANSFORMS.keys()
            yield from (ast.literal_eval(c.args[0]) for c in calls if ast.unparse(c.func) == "Q")


def _for_each(
    side: ModelMatrix, cases: Sequence[pd.DataFrame], of_stance: Sequence[str]
) -> list[Floats]:
    spec = side.model_spec
    if set(map(str, spec.variables)).isdisjoint(of_stance):
        return [side.to_numpy(float)] * len(cases)
    return [spec.get_model_matrix(case, context={}).to_numpy(float) for case in cases]
