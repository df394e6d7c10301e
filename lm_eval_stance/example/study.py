"""Writes the files of the study in docs/tutorial-study.md."""

import math
import random
import warnings
from contextlib import redirect_stderr
from datetime import date, timedelta
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from lm_eval_stance.api.estimates import read_codings, sample
from lm_eval_stance.api.labelling import label
from lm_eval_stance.core.files import check_writable_folder
from lm_eval_stance.core.settings_files import read_yaml
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.sheets.coders import sheet_to_settle
from lm_eval_stance.estimation.sheets.sheet import Sheet, check_new

FILES = ("posts.csv", "codebook.txt", "first.xlsx", "second.xlsx", "settled.xlsx")
_TARGET = "the congestion charge"
_POSTS, _AUTHORS, _CHECKED, _DAYS = 600, 150, 240, 181
_SLIPS = 0.06  # of each simulated coder's answers


def write_example(folder: Path) -> None:
    """Writes the worked study's posts, codebook and filled-in sheets to a folder."""
    paths = {name: folder / name for name in FILES}
    check_writable_folder(folder)
    for path in paths.values():
        check_new(path)
    sentences, rng = read_yaml(Path(__file__).with_name("sentences.yaml")), random.Random(0)
    posts = invented_posts(sentences, rng)
    truth = posts.pop("truth")
    posts.to_csv(paths["posts.csv"], index=False)
    paths["codebook.txt"].write_text(sentences["codebook"], encoding="utf-8")

    # Any model's labels give the same draw, so the quickest will do.
    drawn = sample(_labelled(posts), _CHECKED, strata="area")
    for name in ("first.xlsx", "second.xlsx"):
        given = [truth[row - 1] for row in drawn["row"]]
        given = [_slip(each, rng) if rng.random() < _SLIPS else each for each in given]
        rows = drawn.assign(stance=given).to_numpy().tolist()
        Sheet(list(drawn), rows, "stance", sentences["codebook"]).write(paths[name])
    disputed = sheet_to_settle(read_codings([paths["first.xlsx"], paths["second.xlsx"]], None))
    for row in disputed.rows:
        row[disputed.columns.index(disputed.to_fill)] = truth[row[0] - 1]
    disputed.write(paths["settled.xlsx"])


def invented_posts(sentences: dict[str, Any], rng: random.Random) -> pd.DataFrame:
    """The suburbs oppose the charge more, and mostly with sarcasm. Opposition falls over time."""
    authors = [
        ("suburbs" if rng.random() < 0.3 else "centre", 18 + int(60 * rng.random()), rng.random())
        for _ in range(_AUTHORS)
    ]
    rows = []
    for number in range(_POSTS):
        author, day = int(rng.random() * _AUTHORS), number * _DAYS // _POSTS
        area, age, leaning = authors[author]
        log_odds = (
            -0.8 + 1.4 * (area == "suburbs") + 0.02 * (age - 48) - day / 150 + 2 * leaning - 1
        )
        stance = "neutral" if rng.random() < 0.3 else "agree"
        if rng.random() < 1 / (1 + math.exp(-log_odds)):
            stance = "disagree"
        is_sarcastic = stance == "disagree" and rng.random() < (0.8 if area == "suburbs" else 0.1)
        kinds = "openings", "sarcastic" if is_sarcastic else stance, "endings"
        text = " ".join(_one_of(sentences[kind], rng) for kind in kinds).strip()
        created = date(2024, 1, 1) + timedelta(day)
        rows.append((number + 1, created.isoformat(), f"user{author}", area, age, text, stance))
    return pd.DataFrame(rows, columns=["id", "created", "author", "area", "age", "text", "truth"])


def _labelled(posts: pd.DataFrame) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
        return label(posts, target=_TARGET, model="majority", train="demo")


def _slip(stance: str, rng: random.Random) -> str:
    return _one_of([each for each in STANCES if each != stance], rng)


def _one_of(choices: list[str], rng: random.Random) -> str:
    """By `random` alone, the one method that Python keeps the same in every version."""
    return choices[int(rng.random() * len(choices))]
