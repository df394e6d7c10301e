"""What `stance sweep --dry-run` prints."""

from collections.abc import Sequence

from tabulate import tabulate

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.evaluation.sweep.run import Sweep
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.predictors.sizing import SAMPLE_ROWS, THINKING_NOTE, Size, Sizer


def describe_size(sweep: Sweep, models: Sequence[ModelSpec], names: Sequence[TaskName]) -> str:
    """What `stance sweep --dry-run` prints."""
    table, total = [], Size()
    notes = [
        f"\nTokens are counted on up to {SAMPLE_ROWS} rows a task. A range covers the earlier "
        f"outputs that later steps are shown. {THINKING_NOTE}"
    ]
    if sweep.probe:
        notes[0] += " The probes take up to four times as much again."
    for model in models:
        status, sizer, size = sweep.status(model, names), Sizer(model), Size()
        pending = [name for name, results in status.items() if not results]
        for name in pending:
            task = sweep.task(name.dataset)
            rows = task.splits.test[: sweep.limit]
            sample = [row.post for row in rows[:SAMPLE_ROWS]]
            size += sizer.estimate(task.method(name.scheme), sample, len(rows))
        label = model.label
        if sizer.is_rough:
            label += " *"
            notes[1:] = ["* No tokenizer was found, so a token is taken as four characters."]
        table.append([label, f"{len(pending)} of {len(status)}", *_cells(size)])
        total += size
    table.append(["total", "", *_cells(total)])
    headers: tuple[str, ...] = (
        "model",
        "tasks to run",
        "rows",
        "generations",
        "scorings",
        "prompt tokens",
    )
    headers += ("most output tokens",)
    shown = tabulate(table, headers, disable_numparse=True, colalign=("left", *["right"] * 6))
    return "\n".join([shown, *notes])


def _cells(size: Size) -> list[str]:
    counts = [f"{count:,}" for count in (size.rows, size.generations, size.scorings)]
    return [*counts, size.tokens_shown, f"{size.most_output_tokens:,}"]
