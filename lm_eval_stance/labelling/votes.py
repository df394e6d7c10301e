"""Asks each predictor about some posts, and sets aside those that cannot be judged."""

from collections.abc import Sequence
from dataclasses import replace

from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import FAILED, TOO_LONG, Prediction, Predictor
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


def collect_votes(predictors: Sequence[Predictor], posts: Sequence[Post]) -> dict[Post, Votes]:
    votes: dict[Post, Votes] = {}
    for post in posts:
        status = predictors[0].cannot_read(post)
        votes[post] = [Prediction(None, status)] if status else []
    asked = [post for post in votes if not votes[post]]
    for predictor in predictors:
        for post, prediction in zip(asked, predictor.predict(asked), strict=True):
            votes[post].append(replace(prediction, steps=()))
    return votes
