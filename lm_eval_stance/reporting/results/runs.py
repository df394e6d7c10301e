"""What the report is made of: a model's scores on one task, and its answers row by row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lm_eval_stance.core.metrics import METRICS, Counts, Scorer
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import Reference
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.evaluation.training import Training
from lm_eval_stance.predictors import answer_file, baselines, classifier, nli
from lm_eval_stance.prompts.wording import SCHEMES

Integers = NDArray[np.int32]
NO_ANSWER = 3
PLACES: dict[Stance | None, int] = {stance: at for at, stance in enumerate((*STANCES, None))}
# How an answer was got, and what that adds to its scheme's name.
MODES = {"generated": "", "likelihood": "_ll", "calibrated": "_ll calibrated", "direct": ""}
PROMPTED, BASELINE, NLI = "prompted model", "baseline", "NLI model"
CLASSIFIER, FILE = "stance classifier", "answers from a file"
MISSTATED = "its file states other scores than its answers give"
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

    @classmethod
    def of(cls, rows: list[Row]) -> Self:
        return cls(sorted(rows, key=lambda row: row.id))

    @cached_property
    def gold(self) -> Integers:
        return np.array([STANCES.index(row.label) for row in self.rows], np.int32)

    @cached_property
    def posts(self) -> Integers:
        """A number for each row, which is equal for rows with the same post."""
        numbers: dict[str, int] = {}
        posts = [numbers.setdefault(post_key(row.text), len(numbers)) for row in self.rows]
        return np.array(posts, np.int32)

    @cached_property
    def key(self) -> int:
        """Equal for rows that have the same ids and gold stances."""
        return hash(tuple((row.id, row.label) for row in self.rows))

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
    asked_again: NDArray[np.bool_] | bool = False

    @property
    def unaided(self) -> Self:
        """The answers as they would be with no second question, as `valid_rate` counts them."""
        return replace(self, labels=np.where(self.asked_again, NO_ANSWER, self.labels))

    def scores(self, scorer: Scorer) -> dict[str, float]:
        found = {metric: scorer.score(metric, self.counts) for metric in METRICS}
        return found | {"valid_rate": scorer.score("valid_rate", self.unaided.counts)}

    @property
    def counts(self) -> Counts:
        return self.rows.counts(self.labels)

    @property
    def valid(self) -> NDArray[np.bool_]:
        return self.unaided.labels < NO_ANSWER

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.labels == self.rows.gold)


@dataclass(eq=False)
class Run:
    """One model's result on one task, as a report uses it."""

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
    training: Training = field(default_factory=Training)
    is_as_in_the_paper: bool = False  # with its 50 tokens and single question
    unusual_shots: str = ""  # how its demonstrations were shown, if not as usual
    seed: str | None = None  # of a run that sampled its answers
    seeds: list["Run"] = field(default_factory=list)  # the sampled runs that this is the mean of
    is_guest: bool = False  # on another track's board, to stand beside its adapter
    shortened_rows: int = 0
    follow_up_rows: int = 0
    unreadable_rows: int = 0
    scheme_hash: str | None = None  # of a user's own scheme
    # Macro-F1 and its standard error.
    by_language: dict[str, tuple[float, float | None]] = field(default_factory=dict)
    probes: dict[str, ProbeResult] = field(default_factory=dict)
    gaps: dict[str, int] = field(default_factory=dict)  # rows with no whole reply, by status
    remarks: tuple[str, ...] = ()  # how a server's run falls short of a local one
    timing: Timing | None = None
    tokens: int | None = None  # in and out, by a server's count
    references: dict[str, Reference] = field(default_factory=dict)  # the baselines on its rows
    date: float = 0
    source: Path = Path()
    samples_file: Path = Path()
    filter: str = ""  # under which its files hold it
    result: dict[str, object] = field(
        default_factory=dict, repr=False
    )  # its part of its results file
    submitted: dict[str, list[Any]] | None = field(
        default=None, repr=False
    )  # its rows in a submission
    reference: str = ""  # where it is from, if the report itself set it beside the others
    label: str = ""  # of its entry
    answers: Answers | None = field(default=None, repr=False)

    @property
    def variant(self) -> str:
        shots = f" ({self.unusual_shots})" if self.unusual_shots else ""
        return self.scheme + MODES[self.mode] + shots

    @property
    def conditions(self) -> tuple[object, ...]:
        """What two runs on a dataset must share to stand on one board."""
        return self.data_hash, self.rows, self.version, self.wording_hash, self.scorer

    @property
    def parts(self) -> list["Run"]:
        """The runs that were really made: itself, or one for each seed."""
        return self.seeds or [self]

    @property
    def answered(self) -> float:
        """The share of rows that got a stance, at the first question or the second."""
        if not self.follow_up_rows:
            return self.scores["valid_rate"]
        return 1 - self.unreadable_rows / self.rows

    def rescore(self, found: dict[str, float]) -> None:
        """Takes the scores that its answers give, and is unranked if it stated others."""
        if any(abs(self.scores[metric] - found[metric]) > 1e-9 for metric in found):
            self.scores = self.scores | found
            self.caveats = tuple(dict.fromkeys([*self.caveats, MISSTATED]))

    @property
    def kind(self) -> str:
        return _KINDS.get(self.scheme, self.scheme if self.mode == "direct" else PROMPTED)

    @property
    def name(self) -> str:
        """The run's name in a sentence or a figure.

        Only a prompted model has more than one scheme.
        """
        return f"{self.label} under {self.variant}" if self.kind == PROMPTED else self.label

    @property
    def variant_order(self) -> tuple[int, int, str]:
        known = [*SCHEMES, self.scheme]
        return list(MODES).index(self.mode), known.index(self.scheme), self.variant
