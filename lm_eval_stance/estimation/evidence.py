"""People's labels on a random sample, and whether they show how a model does on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.special import bdtrc

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.estimation.posts import ModelLabels
from lm_eval_stance.estimation.sheets.codings import CodedRow, Codings
from lm_eval_stance.estimation.sheets.draws import Draw
from lm_eval_stance.estimation.stats.checked import Checked

# If the model saw some of the file, a random sheet has its share of those rows. Where it should
# have had more than this many and has none, it may have been kept from them. Below that, they can
# move a share by no more than this many checked rows do.
_MOST_EXPECTED = 2
_TOO_UNLIKELY = 1e-5


@dataclass(frozen=True)
class FromSheets:
    """Where the labels come from, if it is a sheet of ours."""

    answers: Codings
    draw: Draw
    lines: dict[int, CodedRow]  # by the number of each post that a row's answer serves
    blank_rows: int  # at its end


@dataclass(frozen=True)
class Evidence:
    """A post that could not have been drawn has an infinite weight in `checked`."""

    checked: Checked
    classes: Sequence[str]
    sheets: FromSheets | None = None


class Doubt(Enum):
    """Why the checked rows cannot correct a model's labels."""

    SAW_CHECKED = (
        "The model, or one that it learnt from, saw checked posts in training or as demonstrations"
    )
    UNKNOWN = "There is no record of which posts the model saw in training or as demonstrations"
    SAW_OTHERS = "The model trained on this file's other posts, so the checked ones are unlike them"


def doubt(model: ModelLabels, checked: Checked) -> Doubt | None:
    """The doubt on a model's labels, if there is one. Of another tool's we have the user's word."""
    if model.is_seen[checked.at].any():
        return Doubt.SAW_CHECKED
    if model.record and not model.record.seen_posts.complete:
        return Doubt.UNKNOWN
    return Doubt.SAW_OTHERS if model.is_seen.mean() * len(checked) > _MOST_EXPECTED else None


def check_is_blind(rows: int, drawn: int, most_chance: float, what: str) -> None:
    """Refuses a filter that took out more drawn rows than chance could."""
    if drawn and bdtrc(drawn - 1, max(rows, drawn), np.clip(most_chance, 0, 1)) < _TOO_UNLIKELY:
        raise StanceError(
            f"Of the {rows:,} rows {what}, {drawn:,} were drawn, so the rest are no longer a "
            "random sample. Keep those rows. To leave out a class that the coders found, give "
            "--ignore."
        )
