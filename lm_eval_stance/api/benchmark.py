"""`sweep`, `score` and `report`: run models on the benchmark, and compare them."""

import html
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lm_eval_stance.api.arguments import (
    File,
    Files,
    Names,
    Pairs,
    check_counts,
    listed,
    path_of,
    paths_among,
    split_names,
)
from lm_eval_stance.api.results import Result, Scores
from lm_eval_stance.backends.arguments import parse_pairs, quantizing
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.evaluation.settings import TaskSettings

if TYPE_CHECKING:
    import pandas as pd

    from lm_eval_stance.reporting.build import Report


@secrets_hidden()
def sweep(
    model: "str | Sequence[str | Mapping[str, object]] | None" = None,
    tasks: Names | None = None,
    *,
    file: File | None = None,
    adapter: Files | None = None,
    output: File = "runs",
    limit: int | None = None,
    study: File | None = None,
    probe: bool = False,
    metadata: Mapping[str, Any] | None = None,
    label_map: Pairs | None = None,
    model_args: Pairs = "",
    apply_chat_template: bool = False,
    quantize: str | None = None,
    device: str | None = None,
    server: str | None = None,
    backend: str | None = None,
    gen_kwargs: Pairs = "",
    batch_size: int | str | None = None,
    dry_run: bool = False,
) -> Scores:
    """Runs models on tasks, and skips what is finished. A run that fails does not stop the others.

    Args:
        model: One or more models: each a name, or a mapping with the keys of a sweep file's model.
        tasks: Tasks, groups, tags or wildcards.
        file: A YAML sweep file, or "paper". The other arguments replace its top-level values.
        adapter: Adapters to run on the last model as well. With no model, each runs on its own.
        output: The folder for the results and samples.
        limit: How many rows of each task to score.
        study: A file of your own datasets and schemes, which are then the default tasks.
        probe: Whether to see how labels move under another target, and under harmless changes.
        metadata: The tasks' settings, as in lm-eval's `--metadata`.
        label_map: What a classifier's labels mean.
        model_args: More of lm-eval's model arguments, such as `{"dtype": "float32"}`.
        apply_chat_template: Whether prompts go into the model's chat template.
        quantize: "4bit" or "8bit", to load a large model in less memory.
        device: Such as "cpu" or "cuda:1". By default, a GPU if there is one.
        server: The URL of an OpenAI-compatible server. Its key goes in STANCE_API_KEY.
        backend: lm-eval's `--model`, such as "vllm". By default, "hf".
        gen_kwargs: Decoding settings, such as `{"reasoning_effort": "low"}`.
        batch_size: Rows that a local model reads at once. By default, as many as fit.
        dry_run: Only gives the size of the work that is left.

    Returns:
        The scores, with a line in `failures` for each run that failed. If all fail for one reason,
        that is raised.
    """
    from lm_eval_stance.evaluation.sweep.plan import load_plan
    from lm_eval_stance.evaluation.sweep.run import Sweep
    from lm_eval_stance.evaluation.sweep.scores import describe_scores
    from lm_eval_stance.evaluation.sweep.size import describe_size
    from lm_eval_stance.evaluation.task_names import TaskNames

    check_counts(limit=limit)
    models: list[dict[str, object]] = [
        dict(m) if isinstance(m, Mapping) else {"model": str(m)} for m in listed(model)
    ]
    if adapter:
        models = models or [{}]
        models[-1]["adapters"] = list(map(str, listed(adapter)))
    flags = {
        "models": models,
        "tasks": split_names(tasks),
        "limit": limit,
        "study": study and str(study),
        "probe": probe,
        "metadata": dict(metadata or {}),
        "label_map": label_map,
        "model_args": parse_pairs(model_args) | quantizing(quantize),
        "apply_chat_template": apply_chat_template,
        "device": device,
        "server": server,
        "backend": backend,
        "gen_kwargs": parse_pairs(gen_kwargs, "--gen-kwargs"),
        "batch_size": batch_size,
    }
    plan = load_plan(str(file) if file else None, {k: value for k, value in flags.items() if value})
    settings = TaskSettings(plan.metadata | _study(plan.study), plan.gen_kwargs)
    names = TaskNames(settings.study)
    asked = [name.lower() for name in plan.tasks] or names.of_the_study
    if not asked:
        raise StanceError(f"{plan.study} has no datasets, so name some with --tasks.")
    specs, chosen = plan.specs(), names.expand(asked)
    runner = Sweep(path_of(output), plan.limit, settings, probe=plan.probe)
    if dry_run:
        return Scores(describe_size(runner, specs, chosen))

    outcomes, failed = runner.run(specs, chosen), defaultdict(list)
    for outcome in (each for each in outcomes if each.error):
        failed[outcome.model.label, outcome.error].append(outcome.task)
    if len(failed) == 1 and all(each.error and not each.results for each in outcomes):
        raise StanceError(str(outcomes[0].error))
    failures = [
        f"{name} on {own[0] if len(own) == 1 else f'{len(own)} tasks'}: {error}"
        for (name, error), own in failed.items()
    ]
    ending = f"All {len(outcomes)} runs are finished. Next: stance report {output}"
    table = describe_scores(outcomes, {n: names.groups[n] for n in asked if n in names.groups})
    finished = {each.results: each.model.label for each in outcomes if each.results}
    rows = [_scores_in(path, label) for path, label in finished.items()]
    text = table if failures else "\n\n".join(filter(None, [table, ending]))
    return Scores(text, rows, list(finished), failures, sum(map(len, failed.values())))


def score(
    predictions: File,
    dataset: str,
    *,
    name: str | None = None,
    output: File = "runs",
    limit: int | None = None,
    study: File | None = None,
    metadata: Mapping[str, Any] | None = None,
    label_column: str | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    label_map: Pairs | None = None,
) -> Scores:
    """Scores a file of another system's predictions, as a run that a report can rank.

    Args:
        predictions: A table with a row for each of the dataset's.
        dataset: The dataset's name.
        name: What a report calls the system. By default, the file's name.
        output: The folder for the results and samples.
        limit: Scores the rows that a sweep with this limit would.
        study: A study file, if the dataset is one of your own.
        metadata: As in lm-eval's `--metadata`, for the custom dataset.
        label_column: The answers. By default, the column named stance, label or prediction.
        text_column: The posts, which are needed if there is no id column.
        target_column: Their targets.
        sheet: The worksheet to read in a workbook.
        encoding: A text file's, if it is not UTF-8, UTF-16 or Windows-1252.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
    """
    given = dict(locals())
    from lm_eval_stance.evaluation.result_files import score_file
    from lm_eval_stance.tables.settings import TableSettings

    check_counts(limit=limit)
    path, columns = path_of(predictions), TableSettings.among(given)
    system, settings = name or path.stem, TaskSettings({**(metadata or {}), **_study(study)}, {})
    written = score_file(path, columns, system, dataset, settings, limit, path_of(output))
    row = _scores_in(written, system)
    shown = ", ".join(f"{metric} {row[metric]:.3f}" for metric in METRICS)
    text = f"{system} on {row['rows']:,} rows of {row['dataset']}: {shown}"
    return Scores(f"{text}\nNext: stance report {output}", [row], [written])


def _study(file: File | None) -> dict[str, str]:
    return {"stance_study": str(file)} if file else {}


def _scores_in(results_file: File, model: str) -> dict[str, object]:
    from lm_eval_stance.evaluation.task_results import read_run

    run = read_run(path_of(results_file))
    row = {"model": model, "task": run.name, "dataset": run.record.dataset}
    return row | {"rows": run.record.tally.rows} | {metric: run.score(metric) for metric in METRICS}


class Leaderboard(Result):
    """A report on some runs. In a notebook it shows as the page."""

    def __init__(self, found: "Report") -> None:
        from lm_eval_stance.reporting.exports import as_text

        super().__init__(as_text(found))
        self._found, self.skipped = found, found.skipped

    @property
    def frame(self) -> "pd.DataFrame":
        """One row for each run, as in the CSV file."""
        import pandas as pd

        from lm_eval_stance.reporting.exports import csv_rows

        return pd.DataFrame(csv_rows(self._found))

    def save(self, path: File, *, overwrite: bool = False) -> None:
        """Writes it in any format of `output`."""
        from lm_eval_stance.reporting import exports

        exports.check_output(path_of(path), overwrite=overwrite)
        exports.write(self._found, [path_of(path)], overwrite=overwrite)

    def _repr_html_(self) -> str:
        from lm_eval_stance.reporting.exports import as_page

        page = html.escape(as_page(self._found))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'


def report(
    folders: Files, *, output: Files = (), card: File | None = None, overwrite: bool = False
) -> Leaderboard:
    """Ranks runs, and says which differences are real.

    Args:
        folders: Folders of results, results files or submissions.
        output: Files to write: .html, .csv, .md, .tex, a .json submission, or a folder of figures.
        card: An adapter's folder, whose model card gets its scores.
        overwrite: Whether those may replace a file that is not an earlier report.

    Returns:
        The report, with a line in `skipped` for each file that it could not use.
    """
    from lm_eval_stance.reporting import exports
    from lm_eval_stance.reporting.build import build_report

    for path in paths_among(output):
        exports.check_output(path, overwrite=overwrite)
    found = build_report(paths_among(folders))
    if card:
        from lm_eval_stance.reporting.card import write_card

        write_card(found, path_of(card))
    exports.write(found, paths_among(output), overwrite=overwrite)
    return Leaderboard(found)
