"""How posts are to be labelled: the prompts, the schemes and the columns that come out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Row, rows_hash
from lm_eval_stance.core.seen import NONE_SEEN, SeenPosts, post_hashes
from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, load_wording, wording_hash
from lm_eval_stance.tables.layout import Layout, answer_words

MOST_DEMONSTRATIONS = 50


@dataclass
class Method:
    layout: Layout
    schemes: Sequence[str]  # each as in a task's name, so `_ll` scores the answer words
    words: str = "for/against"
    target_field: str | None = None
    demonstrations: str | Path | None = None  # a file, or a dataset's name
    wording: str | Path | None = None
    probabilities: bool = True
    calibrate: bool = False
    answer_tokens: int | None = None
    reasoning_tokens: int | None = None
    stance_column: str = "stance"
    _shots: Sequence[Row] = field(init=False, default=())
    seen: SeenPosts = field(init=False, default=NONE_SEEN)  # through the demonstrations

    def __post_init__(self) -> None:
        self.schemes = list(dict.fromkeys(name.lower().replace("-", "_") for name in self.schemes))
        for name in self.schemes or [""]:
            if name.removesuffix("_ll") not in SCHEMES:
                raise StanceError(
                    f"Unknown scheme {name!r}. Choose from {', '.join(SCHEMES)}, each with or "
                    "without _ll."
                )
        self.answer_words, usual_field = answer_words(self.words)
        self._field = self.target_field or usual_field
        self._wording = load_wording(Path(self.wording or DEFAULT_WORDING))
        steps = [step for name in self.schemes for step in SCHEMES[name.removesuffix("_ll")]]
        if any(step.shows_demonstrations for step in steps):
            self._shots, inherited = self._read_demonstrations()
            self.seen = inherited | SeenPosts(hashes=post_hashes(row.text for row in self._shots))
        elif self.demonstrations:
            raise StanceError("Only the fsp scheme shows demonstrations. Choose that scheme.")

    def renderer(self, special_tokens: Iterable[str] = ()) -> Renderer:
        return Renderer(self._wording, self._field, self.answer_words, self._shots, special_tokens)

    def record(self) -> dict[str, Any]:
        """For the side file, and to tell whether a job is the one that was started."""
        return {
            "layout": vars(self.layout),
            "schemes": self.schemes,
            "words": f"{self.answer_words.agree}/{self.answer_words.disagree}",
            "target_field": self._field,
            "demonstrations_hash": rows_hash(self._shots) if self._shots else None,
            "wording": Path(self.wording).name if self.wording else "default",
            "wording_hash": wording_hash(self._wording),
            "probabilities": self.probabilities,
            "calibrated": self.calibrate,
            "answer_tokens": self.answer_tokens,
            "reasoning_tokens": self.reasoning_tokens,
            "stance_column": self.stance_column,
        }

    def _read_demonstrations(self) -> tuple[Sequence[Row], SeenPosts]:
        source = self.demonstrations or ("semeval" if self.answer_words == FOR_AGAINST else "pheme")
        if isinstance(source, str) and source.lower() in DATASETS:
            return load_splits(DATASETS[source.lower()]).fewshot, NONE_SEEN
        rows, inherited = GoldFile(Path(source).expanduser(), like=self.layout).read()
        if len(rows) > MOST_DEMONSTRATIONS:
            raise StanceError(
                f"{source} has {len(rows):,} demonstrations, and every prompt shows them all. Keep "
                f"at most {MOST_DEMONSTRATIONS}, or train on them with stance finetune."
            )
        return rows, inherited
