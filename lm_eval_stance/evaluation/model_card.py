"""Puts scores into a model card, as the Hub's `model-index` metadata."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard

from lm_eval_stance.core.errors import explained
from lm_eval_stance.core.files import replacing

_TASK = "text-classification"


def card_score(dataset: str, split: str, scheme: str, macro_f1: float, note: str) -> EvalResult:
    """One score for a model card. `note` says which rows were scored, and how."""
    return EvalResult(
        task_type=_TASK,
        task_name="Stance detection",
        dataset_type=dataset,
        dataset_name=dataset,
        dataset_config=scheme,
        dataset_split=split,
        metric_type="f1",
        metric_name=f"macro-F1 ({note})",
        metric_config="macro",
        metric_value=round(macro_f1, 4),
    )


def add_scores(folder: Path, scores: Sequence[EvalResult], name: str | None = None) -> None:
    """Writes scores into the model card in a folder.

    Each replaces an earlier one on the same data. The rest of the card stays as it is.
    """
    path = folder / "README.md"
    with explained(f"Cannot read the model card {path}"):
        card = ModelCard(path.read_text(encoding="utf-8") if path.exists() else "")
    data: Any = card.data
    new = {each.unique_identifier for each in scores}
    kept = [each for each in data.eval_results or () if each.unique_identifier not in new]
    data.eval_results = [*kept, *scores]
    data.model_name = data.model_name or name or folder.resolve().name
    with replacing(path) as staged:
        staged.write_text(card.content, encoding="utf-8")
