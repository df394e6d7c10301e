"""Asks each predictor about some posts, and sets aside those that cannot be judged."""

from collections.abc import Sequence

from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import (
    FAILED,
    TOO_LONG,
    UNREADABLE,
    Prediction,
    Predictor,
    most_likely,
    normalised,
)
from lm_eval_stance.core.stances import Stance
from lm_eval_stance.tables.settings import TableRow

MOST_CHARACTERS = 10_000

Votes = list[Prediction]  # one for each predictor, or just one that says why none was asked


def refusal(row: TableRow) -> str | None:
    """Why no model is shown this row."""
    longest = max(map(len, (row.post.text, row.post.target, row.post.context)))
    return row.missing or (TOO_LONG if longest > MOST_CHARACTERS else None)


def has_failed(votes: Votes) -> bool:
    """Whether a request for this post failed, so that a rerun should ask again."""
    return any(vote.status == FAILED for vote in votes)


def collect_votes(
    predictors: Sequence[Predictor], posts: Sequence[Post], offered: Sequence[Stance]
) -> dict[Post, Votes]:
    """What each predictor says of each post, as one of the stances on offer."""
    votes: dict[Post, Votes] = {}
    for post in posts:
        status = predictors[0].cannot_read(post)
        votes[post] = [Prediction(None, status)] if status else []
    asked = [post for post in votes if not votes[post]]
    for predictor in predictors:
        for post, prediction in zip(asked, predictor.predict(asked), strict=True):
            votes[post].append(_among(offered, prediction))
    return votes


def _among(offered: Sequence[Stance], said: Prediction) -> Prediction:
    """A model that was trained on three classes may give the one that is not on offer."""
    stance, status, given = said.stance, said.status, said.probabilities
    if given and len(offered) < len(given) and any(map(given.get, offered)):
        given = normalised({each: given[each] * (each in offered) for each in given})
    if stance and stance not in offered:
        stance, status = (most_likely(given), status) if given else (None, UNREADABLE)
    return Prediction(stance, status, said.word, given, said.shortened, by=said.by)
