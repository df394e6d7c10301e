"""COVIDLies: tweets paired with misconceptions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES, Stance
from lm_eval_stance.datasets.dataset import (
    Dataset,
    csv_rows,
    pinned,
)


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    labels: dict[str, Stance] = {"pos": "agree", "neg": "disagree", "na": "neutral"}
    beliefs: dict[str, str] = {}
    for number, row in enumerate(csv_rows(paths[0]), 1):
        # One misconception is spelled in two ways, and must still be one target.
        belief = beliefs.setdefault(row["misconception_id"], row["misconception"])
        yield Row(f"{paths[0].stem}:{number}", row["tweet"], belief, "", labels[row["label"]])


COVID = Dataset(
    name="covid",
    credit="Hossain et al. 2020",
    paper="COVIDLies: Detecting COVID-19 Misinformation on Social Media",
    terms="its owners publish tweet ids only, for non-commercial research",
    needs_acceptance=True,
    rows=6591,
    megabytes=1.8,
    files=pinned(
        "covid",
        [
            "https://raw.githubusercontent.com/WTAWTAW-UCIMLHack2021/ucimlhack2021/f8ec586a12294e2da0100ee31c61f1463a0e51f1/data/"
        ],
        {
            "covid_lies.csv": ("65f8e851a434f2df20b0c86454cb7ebd84fdc0f1f0cb28f5d5fe3c2895633d6d"),
        },
    ),
    read=_read,
    target_field="belief",
    words=SUPPORTS_DENIES,
    demonstration_ids=(
        "covid_lies:1990",
        "covid_lies:401",
        "covid_lies:6289",
        "covid_lies:391",
        "covid_lies:2660",
    ),
)
