"""What the report is made of: a model's scores on one task, and its answers row by row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.metrics import Counts, Scorer
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import Reference
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.predictors import answer_file, baselines, classifier, nli
from lm_eval_stance.prompts.wording import SCHEMES

Integers = NDArray[np.int32]
NO_ANSWER = 3
PLACES: dict[Stance | None, int] = {stance: at for at, stance in enumerate((*STANCES, None))}
# How an answer was got, and what that adds to its scheme's name.
MODES = {"generated": "", "likelihood": "_ll", "calibrated": "_ll calibrated", "direct": ""}
PROMPTED, BASELINE, NLI = "prompted model", "baseline", "NLI model"
CLASSIFIER, FILE = "stance classifier", "answers from a file"
_KINDS = {
    nli.SCHEME: NLI,
    classifier.SCHEME: CLASSIFIER,
    baselines.SCHEME: BASELINE,
    answer_file.SCHEME: FILE,
}


@dataclass(frozen=True)
class Entry:
    """A model, with all the settings that could change its answers."""

    model: str
    adapter: str
    adapter_weights: str
    settings: tuple[tuple[str, str], ...]

    @property
    def base(self) -> Self:
        return replace(self, adapter="", adapter_weights="")


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that some runs share, sorted by id."""

    rows: list[Row]
    gold: Integers
    posts: Integers  # equal for rows with the same post

    @classmethod
    def of(cls, rows: list[Row]) -> Self:
        rows = sorted(rows, key=lambda row: row.id)
        numbers: dict[str, int] = {}
        posts = [numbers.setdefault(post_key(row.text), len(numbers)) for row in rows]
        gold = [STANCES.index(row.label) for row in rows]
        return cls(rows, np.array(gold, np.int32), np.array(posts, np.int32))

    @cached_property
    def targets(self) -> tuple[list[str], Integers]:
        """Their names, and each row's place among them."""
        places: dict[str, int] = {}
        of_rows = [places.setdefault(row.target, len(places)) for row in self.rows]
        return list(places), np.array(of_rows, np.int32)

    def cells(self, answers: Integers) -> Integers:
        """Each row's place in a flattened table of counts."""
        return self.gold * 4 + answers

    def counts(self, answers: Integers) -> Counts:
        return np.bincount(self.cells(answers), minlength=12).reshape(3, 4)


@dataclass(frozen=True, eq=False)
class Answers:
    """A run's samples, in the order of `rows`."""

    rows: Rows
    labels: Integers  # a place in STANCES, or NO_ANSWER
    words: Integers
    other_words: Integers  # that name no stance
    errors: bytes  # some wrong rows in full, as gzipped JSON Lines

    @property
    def counts(self) -> Counts:
        return self.rows.counts(self.labels)

    @property
    def valid(self) -> NDArray[np.bool_]:
        return self.labels < NO_ANSWER

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.labels == self.rows.gold)


@dataclass(eq=False)
class Run:
    entry: Entry
    dataset: str
    scheme: str
    mode: str
    scorer: Scorer
    scores: dict[str, float]  # the harness's own
    standard_errors: dict[str, float | None]
    rows: int
    all_rows: int
    limit: float | None
    chosen_rows: str | None  # stands for the --samples list, if there was one
    version: str
    data_hash: str
    wording_hash: str
    caveats: tuple[str, ...] = ()  # why it cannot be ranked
    shortened_rows: int = 0
    scheme_hash: str | None = None  # of a user's own scheme
    # Macro-F1 and its standard error.
    by_language: dict[str, tuple[float, float | str]] = field(default_factory=dict)
    probes: dict[str, ProbeResult] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)  # rows with no whole reply, by status
    remarks: tuple[str, ...] = ()  # how a server's run falls short of a local one
    timing: Timing | None = None
    tokens: int | None = None  # in and out, by a server's count
    references: dict[str, Reference] = field(default_factory=dict)  # the baselines on its rows
    date: float = 0
    source: Path = Path()
    samples_file: Path = Path()
    fitted_on: str = ""  # for a reference, which the report ran itself
    label: str = ""  # of its entry
    answers: Answers | None = field(default=None, repr=False)

    @property
    def variant(self) -> str:
        return self.scheme + MODES[self.mode]

    @property
    def kind(self) -> str:
        return _KINDS.get(self.scheme, self.scheme if self.mode == "direct" else PROMPTED)

    @property
    def name(self) -> str:
        """For a sentence or a figure. Only a prompted model has more than one scheme."""
        return f"{self.label} under {self.variant}" if self.kind == PROMPTED else self.label

    @property
    def variant_order(self) -> tuple[int, int, str]:
        known = [*SCHEMES, self.scheme]
        return list(MODES).index(self.mode), known.index(self.scheme), self.scheme
