"""An adapter's scores in a report, for its model card."""

from pathlib import Path
from typing import Any

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.quick import QUICK, QUICK_PARTS
from lm_eval_stance.evaluation.model_card import add_scores, card_score
from lm_eval_stance.reporting.build import Report


def write_card(report: Report, folder: Path) -> None:
    """Writes to its card the scores of ranked runs that were made with the weights now in the
    folder."""
    from lm_eval_stance.backends.adapters.loaded import stored_adapter  # which needs torch

    if not folder.is_dir():
        raise StanceError(f"--card takes an adapter's folder, and {folder} is none.")
    weights = stored_adapter(str(folder)).weights_hash
    found: dict[object, tuple[tuple[int, int], Any]] = {}  # the newest version's, on most rows
    lines = (line for board in report.boards for line in board.lines)
    for line in (each for each in lines if each.first.entry.adapter_weights == weights):
        runs = [run for run in line.runs.values() if not run.caveats]
        parts = [run for run in runs if run.dataset in QUICK_PARTS and run.rows == run.all_rows]
        groups = {run.dataset: [run] for run in runs if run.dataset not in QUICK_PARTS}
        groups |= {f"stance_{QUICK}": parts} if len(parts) == len(QUICK_PARTS) else {}
        for name, own in groups.items():
            track = min(run.training.track for run in own)  # in-domain if any part is
            note = f"{track}, {sum(run.rows for run in own):,} rows, task version {own[0].version}"
            score = card_score(
                name, "test", own[0].variant, report.resampler.estimate(own).value, note
            )
            rank = (int(own[0].version), sum(run.rows for run in own))
            if rank > found.setdefault(score.unique_identifier, (rank, score))[0]:
                found[score.unique_identifier] = rank, score
    if not found:
        raise StanceError(f"These results have no ranked run of the adapter now in {folder}.")
    add_scores(folder, [score for _, score in found.values()])
