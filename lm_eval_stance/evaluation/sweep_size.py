"""What `stance sweep --dry-run` prints."""

from collections.abc import Sequence
from functools import cache

from tabulate import tabulate

from lm_eval_stance.backends.loading import ModelSpec
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.splits import Splits, load_splits
from lm_eval_stance.evaluation import settings
from lm_eval_stance.evaluation.sweep import Sweep
from lm_eval_stance.evaluation.task_names import TaskName
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.prompts.sizing import SAMPLE_ROWS, Size, estimate, rough_token_count


def describe_size(sweep: Sweep, models: Sequence[ModelSpec], tasks: Sequence[TaskName]) -> str:
    wording = settings.chosen_wording(sweep.metadata)
    budgets = settings.token_budgets(sweep.metadata, sweep.gen_kwargs, thinks=False, window=None)

    @cache
    def loaded(name: str) -> tuple[Dataset, Splits]:
        dataset = settings.chosen_dataset(name, sweep.metadata)
        return dataset, load_splits(dataset)

    table, total, any_rough = [], Size(), False
    for model in models:
        pending = [task for task in tasks if not sweep.finished(model, task)]
        counter = model.token_counter() if pending else None
        size = Size()
        for task in pending:
            dataset, data = loaded(task.dataset)
            rows = data.test[: sweep.limit]
            size += estimate(
                SCHEMES[task.scheme],
                Renderer(wording, dataset.target_field, dataset.words, data.fewshot),
                [row.post for row in rows[:SAMPLE_ROWS]],
                len(rows),
                likelihood=task.likelihood,
                budgets=budgets,
                count_tokens=counter or rough_token_count,
            )
        rough = bool(pending) and counter is None
        table.append([model.label + " *" * rough, f"{len(pending)} of {len(tasks)}", *_cells(size)])
        total, any_rough = total + size, any_rough or rough
    table.append(["total", "", *_cells(total)])
    headers = ("model", "tasks to run", "rows", "generations", "scorings", "prompt tokens")
    lines = [
        tabulate(table, headers, disable_numparse=True, colalign=("left", *["right"] * 5)),
        f"\nTokens are counted on up to {SAMPLE_ROWS} rows a task. A range covers the earlier "
        "outputs that later steps are shown.",
        *["* No tokenizer was found, so a token is taken as four characters."] * any_rough,
    ]
    return "\n".join(lines)


def _cells(size: Size) -> list[str]:
    return [f"{size.rows:,}", f"{size.generations:,}", f"{size.scorings:,}", size.tokens_shown]
