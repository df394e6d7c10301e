"""Someone else's answers, from a file that has a row for each of a dataset's."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Post, Row
from lm_eval_stance.core.prediction import Prediction, Step
from lm_eval_stance.core.records import ModelIdentity
from lm_eval_stance.core.seen import NONE_SEEN
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.answers import read_answer
from lm_eval_stance.tables.cells import TEXT_NAMES, as_text, listed
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.side_file import read_side_file
from lm_eval_stance.tables.table import Table

SCHEME = "file"
_ANSWER_NAMES = ("stance", "label", "prediction", "predicted", "pred", "answer", "output")


class _Line(NamedTuple):
    id: str | None
    text: str | None  # as a key
    target: str | None
    answer: str


class AnswerFile:
    """A predictor that looks up each post in another system's file of answers."""

    posts_at_once = 4096

    def __init__(
        self,
        path: Path,
        given: TableSettings,
        name: str,
        method: Method,
        rows: Sequence[Row],
        scored: Sequence[Row],
    ) -> None:
        """Reads the file, and matches its answers to the rows.

        `rows` are the whole dataset as published, and `scored` those that need an answer.
        """
        self.identity = ModelIdentity(name, SCHEME)
        self.record = method.record(probabilities=False)
        side = read_side_file(path)
        self.seen = side.labeller_saw if side else NONE_SEEN
        lines = _read_lines(path, given)
        answers = _by_id(lines, scored, path) or _by_text(lines, rows, scored, path)
        if missing := [row.id for row in scored if row.id not in answers]:
            raise StanceError(
                f"{path} has no answer for {len(missing):,} of the {len(scored):,} rows, such as "
                f"{listed(missing, 3)}. Rows are matched by an id column, or else by their text "
                "and target (--text-column, --target-column)."
            )
        if extra := len(lines) - len(scored):
            print(f"{path}: {max(extra, 0):,} other rows are ignored.", file=sys.stderr)
        reader = LabelReader(given.label_map)
        self._by_id = {row.id: _prediction(answers[row.id], reader) for row in scored}
        reader.check(path, "Say what they mean with --label-map, such as 1=agree,0=neutral.")

    def predict(self, posts: Sequence[Post]) -> list[Prediction]:
        return [self._by_id[post.row_id] for post in posts]

    def cannot_read(self, post: Post) -> None:
        return None


def _prediction(answer: str, reader: LabelReader) -> Prediction:
    """A code means different things in different files, so it is not just an unreadable answer."""
    found = read_answer(answer)
    is_code = not any(map(str.isalpha, answer.lower().removeprefix("label_")))
    if reader.knows(answer) or (is_code and any(map(str.isdigit, answer))):
        stance = reader.read(answer)
        found = Prediction(stance, word=answer.strip()) if stance else read_answer("")
    return replace(found, steps=(Step(SCHEME, "", answer),))


def _read_lines(path: Path, given: TableSettings) -> list[_Line]:
    names = [given.label_column] if given.label_column else _ANSWER_NAMES
    table = Table(path, names, sheet=given.sheet, encoding=given.encoding)
    if not table.row_count:
        raise StanceError(f"{path} has a header and no rows.")
    answer_at = table.column(table.one_of(names, "--label-column"))

    def place(named: str | None, usual: Sequence[str]) -> int | None:
        name = named or next(filter(table.has, usual), None)
        return None if name is None else table.column(name)

    id_at, text_at = place(None, ["id"]), place(given.text_column, TEXT_NAMES)
    target_at = place(given.target_column, ["target", "topic"])
    return [
        _Line(
            None if id_at is None else as_text(cells[id_at]).strip().removesuffix(".0"),
            None if text_at is None else _text_key(as_text(cells[text_at])),
            None if target_at is None else post_key(as_text(cells[target_at])),
            as_text(cells[answer_at]),
        )
        for cells in table.rows()
    ]


def _text_key(text: str) -> str:
    return post_key(text).removesuffix("#semst").rstrip()  # which many copies of SemEval drop


def _by_id(lines: Sequence[_Line], scored: Sequence[Row], path: Path) -> dict[str, str]:
    """The answers by the dataset's ids, or none if the ids are the file's own, as its posts can
    show."""
    texts = {row.id: _text_key(row.text) for row in scored}
    matching = [line for line in lines if line.id in texts]
    wrong = sum(line.text not in (None, texts[str(line.id)]) for line in matching)
    if 2 * wrong > len(matching):
        return {}
    answers: dict[str, str] = {}
    for line in matching:
        if answers.setdefault(str(line.id), line.answer) != line.answer:
            raise StanceError(f"{path} has two answers for the id {line.id!r}. Keep one.")
    return answers if len(answers) == len(texts) or lines[0].text is None else {}


def _by_text(
    lines: Sequence[_Line], rows: Sequence[Row], scored: Sequence[Row], path: Path
) -> dict[str, str]:
    """A post that the dataset repeats takes the file's answers in turn, or else its only one."""
    has_targets = lines[0].target is not None
    given: dict[object, list[str]] = defaultdict(list)
    for line in lines:
        given[line.text, line.target].append(line.answer)
    wanted: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        wanted[_text_key(row.text), post_key(row.target) if has_targets else None].append(row)
    answers: dict[str, str] = {}
    scored_ids = {row.id for row in scored}
    for key, same in wanted.items():
        found = given.get(key)
        if not found or not any(row.id in scored_ids for row in same):
            continue
        if len({post_key(row.target) for row in same}) > 1:
            raise StanceError(f"Some posts have several targets, so {path} needs --target-column.")
        if len(found) != len(same) and len({read_answer(each).stance for each in found}) > 1:
            raise StanceError(
                f"{path} has different answers for the post of row {same[0].id}. Keep one."
            )
        answers |= {row.id: found[min(turn, len(found) - 1)] for turn, row in enumerate(same)}
    return answers
