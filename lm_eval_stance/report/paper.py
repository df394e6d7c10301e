"""The paper's published figures, as tables."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from lm_eval_stance.report.tables import Table

BASELINE = "paper's baseline (context)"


@cache
def figures() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("paper.yaml").read_bytes()))


def tables() -> list[Table]:
    data = figures()
    baselines = {f"in table {n}": list(data[f"baselines_table_{n}"].values()) for n in (2, 4)}
    return [
        _table("Table 2: supervised baselines' macro-F1", list(data["macro_f1"]), baselines),
        *(
            _table(f"Table 4: macro-F1 on {dataset}", data["schemes"], scores)
            for dataset, scores in data["macro_f1"].items()
        ),
        _table("Table 5: fine-tuned macro-F1", data["held_out"], data["finetuned_macro_f1"]),
        _table("Table 6: valid answers", data["schemes"], data["valid_rate"]),
        _table("Table 7: valid answers, fine-tuned", ["share"], data["finetuned_valid_rate"], 4),
        _table("Table 8: answer length", ["mean words"], data["answer_words"]),
    ]


def _table(
    title: str, columns: list[str], rows: dict[str, list[float | None]], digits: int = 2
) -> Table:
    shown = [
        [name, *("not run" if value is None else f"{value:.{digits}f}" for value in values)]
        for name, values in rows.items()
    ]
    return Table(title, ["", *columns], shown)
