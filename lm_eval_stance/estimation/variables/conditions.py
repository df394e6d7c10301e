"""Reads a condition on rows, such as `year >= 2024 and party != "none"`. Nothing in it is run."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.estimation.posts import Posts
from lm_eval_stance.estimation.stats.checked import Booleans
from lm_eval_stance.estimation.variables.columns import as_variable
from lm_eval_stance.estimation.variables.dates import PERIODS, DateOrder, periods_of
from lm_eval_stance.estimation.variables.groups import tidied
from lm_eval_stance.tables.cells import listed
from lm_eval_stance.tables.posts.fields import has_field
from lm_eval_stance.tables.table import Columns

_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_PIECE = re.compile(
    rf"""'[^']*'|"[^"]*"|`[^`]*`|{_DATE.pattern}|[=!<>]=|&&?|\|\|?|%in%|\bc\(|[=!~]"""
)
# As R, Stata and pandas spell them.
_IN_PYTHON = {"&": " and ", "|": " or ", "!": " not ", "~": " not ", "=": "==", "%in%": " in "}
_IN_PYTHON |= {"&&": " and ", "||": " or ", "c(": "("}
_COMPARISONS: dict[type[ast.cmpop], Callable[[pd.Series, pd.Series], pd.Series]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_TURNED = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_EXAMPLE = """such as "year >= 2024 and party == 'left'"."""


class _Column(NamedTuple):
    name: str
    period: str | None = None


class Condition:
    """Which rows to keep. A row that lacks a value is kept only where that makes no difference."""

    def __init__(self, text: str, table: Columns) -> None:
        self._text, self._table = text, table
        with explained(f"Cannot read --where {text!r}", f"Give comparisons, {_EXAMPLE}"):
            self._tree = ast.parse(_PIECE.sub(_in_python, text).strip(), "it", "eval").body
        self.fields = list(dict.fromkeys(self._fields(self._tree)))

    def holds(self, posts: Posts, order: DateOrder | None) -> Booleans:
        self._posts, self._order = posts, order
        kept: Booleans = self._value(self._tree).to_numpy(bool, na_value=False)
        if not kept.any():
            raise StanceError(f"No post of {self._table.name} has {self._text}.")
        return kept

    def _fields(self, node: ast.AST) -> list[str]:
        if column := self._column(node):
            return [column.name]
        return [name for each in ast.iter_child_nodes(node) for name in self._fields(each)]

    def _column(self, node: ast.AST) -> _Column | None:
        match node:
            case ast.Call(ast.Name("_quoted"), [ast.Constant(str(name))]):
                return _Column(name)
            case ast.Call(ast.Name(period), [inner]) if period in PERIODS:
                return (found := self._column(inner)) and _Column(found.name, period)
            case ast.Name() | ast.Attribute() if has_field(self._table.columns, ast.unparse(node)):
                return _Column(ast.unparse(node))
        return None

    def _value(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op, parts):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return reduce(join, map(self._value, parts))
            case ast.UnaryOp(ast.Not(), inner):
                return ~self._value(inner)
            case ast.Compare(first, ops, rest):
                return reduce(operator.and_, map(self._compared, [first, *rest], ops, rest))
        return self._compared(node, ast.Eq(), ast.Constant(True))

    def _compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pd.Series:
        if isinstance(op, ast.In | ast.NotIn):
            options = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            found = reduce(
                operator.or_, (self._compared(left, ast.Eq(), o) for o in options or [right])
            )
            return found if isinstance(op, ast.In) else ~found
        kind, column, other = type(op), self._column(left), self._column(right)
        if other and not column:
            kind, column, other, right = _TURNED.get(kind, kind), other, None, left
        if not column and isinstance(left, ast.Name):
            self._table.column(left.id)  # raises, and lists the columns
        if not column or kind not in _COMPARISONS:
            raise self._unreadable(left)
        if other:
            values, wanted = (self._read(each, None) for each in (column, other))
            if values.dtype != wanted.dtype:
                raise self._unreadable(right)
            return _COMPARISONS[kind](values, wanted).astype("boolean")
        return self._compared_with(column, kind, self._literal(right))

    def _compared_with(self, column: _Column, kind: type[ast.cmpop], wanted: str) -> pd.Series:
        compare, is_equality = _COMPARISONS[kind], kind in (ast.Eq, ast.NotEq)
        if not wanted and is_equality:
            return compare(pd.Series(tidied(self._posts.fields[column.name])), "").astype("boolean")
        if column.period or _DATE.fullmatch(wanted):
            period = {4: "year", 7: "month", 10: "day"}.get(len(wanted))
            if not period or not (_DATE.fullmatch(wanted) or wanted.isdecimal()):
                raise StanceError(
                    f"In --where, write a date as 2024, 2024-03 or 2024-03-31, not {wanted!r}."
                )
            return compare(self._read(column, period), wanted).astype("boolean")
        values = self._read(column, None)
        if values.dtype == "Float64":
            with explained(f"In --where, {column.name} has numbers"):
                number = float({"true": "1", "false": "0"}.get(wanted, wanted))
            if abs(number) < 2**53 or not is_equality:
                return compare(values, number)
            values = pd.Series(self._posts.fields[column.name], dtype="string")  # a long id
        known = list(values.dropna().unique())
        if not is_equality or not (wanted in known or set(known) <= {"true", "false"}):
            raise StanceError(
                f"In --where, {column.name} cannot be compared with {wanted!r}. It has "
                f"{listed(known, 12)}. A date is written as 2024-03-31, or year({column.name})."
            )
        return compare(
            values,
            {"1": "true", "0": "false"}.get(wanted, wanted) if wanted not in known else wanted,
        ).astype("boolean")

    def _read(self, column: _Column, period: str | None) -> pd.Series:
        """A column as numbers, as plain words, or as dates that sort in order."""
        texts = self._posts.fields[column.name]
        if period := period or column.period:
            names = periods_of(tidied(texts), period, column.name, self._order).names
            return pd.Series(names, dtype="string").mask(names == "")
        values = as_variable(texts, column.name)
        if values.dtype == float:
            return values.astype("Float64")
        codes, found = pd.factorize(values)
        return pd.Series(np.array([*map(_plain, found), None], object)[codes], dtype="string")

    def _literal(self, node: ast.expr) -> str:
        match node:
            case ast.Name(word):  # a shell may have taken its quotation marks
                return _plain(word)
            case ast.Constant(str() | int() | float() as value):
                return _plain(str(value))
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return str(-value)
        raise self._unreadable(node)

    def _unreadable(self, node: ast.expr) -> StanceError:
        return StanceError(
            f"Cannot use {ast.unparse(node)[:60]} in --where. Compare columns with values, "
            + _EXAMPLE
        )


def _in_python(piece: re.Match[str]) -> str:
    if piece[0].startswith("`"):
        return f"_quoted({piece[0][1:-1]!r})"
    return repr(piece[0]) if _DATE.fullmatch(piece[0]) else _IN_PYTHON.get(piece[0], piece[0])


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
