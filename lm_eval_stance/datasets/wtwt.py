"""Will-They-Won't-They: tweets on five mergers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.datasets.dataset import (
    FAVOR_AGAINST_NONE,
    Dataset,
    csv_rows,
    pinned,
)

_MERGERS = (
    ("CVS Health", "Aetna"),
    ("Cigna", "Express Scripts"),
    ("Anthem", "Cigna"),
    ("Aetna", "Humana"),
    ("Disney", "21st Century Fox"),
)


def _read(paths: Sequence[Path]) -> Iterator[Row]:
    """Two exports make the whole: one lacks the comments, the other the unrelated posts."""
    for path in paths:
        is_main = path.parent.name == "keep_unrelated_remove_comment"
        part = f"{'main' if is_main else 'comment'}_{path.stem.split('_')[1]}"
        for number, row in enumerate(csv_rows(path), 1):
            if not is_main and row["Stance 1"] != "NONE":
                continue
            # The exports word a target differently, which would tell a model the label.
            (merger,) = (
                " and ".join(pair)
                for pair in _MERGERS
                if all(company in row["Target 1"] for company in pair)
            )
            label = FAVOR_AGAINST_NONE[row["Stance 1"]]
            yield Row(f"{part}:{number}", row["Tweet"], merger, "", label)


WTWT = Dataset(
    name="wtwt",
    credit="Conforti et al. 2020",
    paper="Will-They-Won't-They: A Very Large Dataset for Stance Detection on Twitter",
    terms="its owners publish tweet ids only and give the text under a signed data agreement",
    needs_acceptance=True,
    rows=51284,
    megabytes=10.5,
    files=pinned(
        "wtwt",
        [
            "https://raw.githubusercontent.com/chenyez/ZeroStance/96aa950ae54f3c8d0068c2d396d3c5a741fbbe8f/data/wtwt/"
        ],
        {
            "raw_train_all_onecol.csv": "0d8ee3aa0ca6d86244923cc4799f2241cce8805ab6e2b5c694d6880d06586bb9",
            "raw_val_all_onecol.csv": "70b8cb3fddb0250fb0af8dfe0755cac5aaee6d772363a5fb186061152551dff2",
            "raw_test_all_onecol.csv": "9a867877cdd0302a798650253a1741a49e701420c29e4e9731d8a474c2949dc2",
            "keep_unrelated_remove_comment/raw_train_all_onecol.csv": "911a91d82b98699fa06cfc3099e6f3ef1751c36496168c6796078594dda1fd36",
            "keep_unrelated_remove_comment/raw_val_all_onecol.csv": "b10ac609f8518903e44bcae3b1c14907f5420dfefaa57116d6728c14ea1a0194",
            "keep_unrelated_remove_comment/raw_test_all_onecol.csv": "8c02f1a0ac0eda0e47b0692b99096bd68979bbb5c8b69baab3781b3e668d93e8",
        },
    ),
    read=_read,
    target_field="merger",
    words=SUPPORTS_DENIES,
    demonstration_ids=(
        "main_train:11068",
        "comment_val:2355",
        "main_train:11989",
        "main_test:709",
        "main_test:1962",
    ),
)
