"""`finetune` and `export`: train an adapter, or write its examples for another trainer."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lm_eval_stance.api.arguments import (
    File,
    Files,
    Pairs,
    check_counts,
    listed,
    path_of,
    paths_among,
    split_names,
)
from lm_eval_stance.api.results import Result
from lm_eval_stance.backends.arguments import as_text_pairs, parse_pairs, quantizing
from lm_eval_stance.backends.processes import confine_to
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.datasets.catalog import BENCHMARK, find_dataset
from lm_eval_stance.datasets.dataset import Dataset
from lm_eval_stance.datasets.gold_file import GoldFile
from lm_eval_stance.evaluation.study import study_and_wording
from lm_eval_stance.predictors import baselines, classifier, nli
from lm_eval_stance.predictors.defaults import completed
from lm_eval_stance.predictors.kinds import is_encoder
from lm_eval_stance.prompts.wording import Wording
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.table import check_replaceable
from stance_finetune.export import exported_rows, write_examples
from stance_finetune.mix import training_pool
from stance_finetune.recipe import Recipe, load_recipe


@secrets_hidden()
def finetune(
    train: Files | None = None,
    *,
    output: File,
    model: File | None = None,
    adapter: File | None = None,
    hold_out: File | None = None,
    recipe: File | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    text_column: str | None = None,
    label_column: str | None = None,
    target: str | None = None,
    target_column: str | None = None,
    context_column: str | None = None,
    words: str | None = None,
    target_field: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    label_map: Pairs | None = None,
    wording: File | None = None,
    study: File | None = None,
    probabilities: bool = True,
    seeds: int | None = None,
    limit: int | None = None,
    model_args: Pairs = "",
    apply_chat_template: bool = False,
    quantize: str | None = None,
    device: str | None = None,
    precision: str = "auto",
    rows_at_once: int = 4,
    gradient_checkpointing: bool = False,
    overwrite: bool = False,
) -> Result:
    """Trains an adapter. A call that was interrupted goes on from its last checkpoint.

    Args:
        train: Datasets, or your labelled files. By default, the paper's six less `hold_out`.
        output: The folder for the adapter.
        model: The base model's name or folder. By default, the NLI model of `label`.
        adapter: An adapter to train further.
        hold_out: A dataset or file to keep out. "all" trains and scores an adapter for each.
        recipe: "default", "paper" or a YAML file of training settings.
        max_rows: The most rows that the model is shown, repeats included.
        seed: Gives another order of rows, and another adapter.
        text_column: The column that holds the post, in your own file.
        label_column: The column that holds its stance.
        target: What the stance is toward, in every row.
        target_column: The column that has each row's target, in place of `target`.
        context_column: The column with the post that each one replies to.
        words: "for/against", or "supports/denies" for a claim.
        target_field: What a prompt calls the target, such as "policy".
        sheet: The worksheet to read in a workbook.
        encoding: A text file's, if it is not UTF-8, UTF-16 or Windows-1252.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        wording: A file of your own prompts or hypotheses.
        study: A file of your own schemes and datasets.
        probabilities: Whether an encoder learns from those in a file that `label` wrote.
        seeds: Trains this many adapters, and scores each.
        limit: How many rows to score them on.
        model_args: More of lm-eval's model arguments, such as `{"dtype": "float32"}`.
        apply_chat_template: Whether prompts go into the model's chat template.
        quantize: "4bit" or "8bit", to load a large model in less memory.
        device: Such as "cpu" or "cuda:1". By default, a GPU if there is one.
        precision: "auto", "bf16", "fp16" or "fp32".
        rows_at_once: Rows in one pass on one device. It sets memory and speed, not the batch size.
        gradient_checkpointing: Takes less memory, for about a third more time.
        overwrite: Whether to replace an adapter, or an unfinished run.

    Returns:
        The adapters' folders in `files`, and each one's macro-F1 before and after in `frame`.
    """
    given = dict(locals())
    check_counts(seeds=seeds, limit=limit, rows_at_once=rows_at_once)
    every_fold = _is_every_fold(train, hold_out)
    if limit and not (every_fold or seeds):
        raise StanceError(
            "--limit is for --seeds and --hold-out all. To train on fewer rows, use --max-rows."
        )
    if precision not in ("auto", "bf16", "fp16", "fp32"):
        raise StanceError(f"precision must be auto, bf16, fp16 or fp32, not {precision!r}.")
    spec = _model(given)
    # A language model learns to write one answer, so it has no use for probabilities.
    data = _training_data(given, with_probabilities=probabilities and is_encoder(spec))
    settings = _recipe(recipe, max_rows, for_encoder=is_encoder(spec))

    # torch takes seconds to import, so it waits until the arguments are known to be good.
    from stance_finetune import job, series
    from stance_finetune.learner import Setup

    checkpointing = gradient_checkpointing or spec.is_quantized
    setup = Setup(spec, settings, seed, data.wording, precision, rows_at_once, checkpointing)
    asked, folder = job.TrainingJob(setup, data.train, data.hold_out), path_of(output)
    if not every_fold and not seeds:
        job.finetune(asked, folder, overwrite=overwrite)
        return Result(
            job.summary(folder, series.record_in(folder).check),
            [series.checked_scores(folder)],
            [folder],
        )
    table, folders = series.run_series(
        asked,
        folder,
        every_fold=every_fold,
        seeds=seeds,
        limit=limit,
        metadata=data.metadata,
        overwrite=overwrite,
    )
    return Result(table, list(map(series.checked_scores, folders)), folders)


def export(
    train: Files | None = None,
    *,
    output: File,
    chat: bool = False,
    hold_out: File | None = None,
    recipe: File | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    text_column: str | None = None,
    label_column: str | None = None,
    target: str | None = None,
    target_column: str | None = None,
    context_column: str | None = None,
    words: str | None = None,
    target_field: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    label_map: Pairs | None = None,
    wording: File | None = None,
    study: File | None = None,
    overwrite: bool = False,
) -> Result:
    """Writes the prompts and answer words that `finetune` uses, for TRL, Axolotl or Unsloth.

    Args:
        train: Datasets, or your labelled files. By default, the paper's six less `hold_out`.
        output: A .jsonl file. It gets every row once or, with `recipe` or `max_rows`, their mix.
        chat: Whether a line has `messages`, in place of a `prompt` and a `completion`.
        hold_out: A dataset or file to keep out.
        recipe: "default", "paper" or a YAML file of training settings.
        max_rows: The most rows that the model is shown, repeats included.
        seed: Gives another order of rows, and another adapter.
        text_column: The column that holds the post, in your own file.
        label_column: The column that holds its stance.
        target: What the stance is toward, in every row.
        target_column: The column that has each row's target, in place of `target`.
        context_column: The column with the post that each one replies to.
        words: "for/against", or "supports/denies" for a claim.
        target_field: What a prompt calls the target, such as "policy".
        sheet: The worksheet to read in a workbook.
        encoding: A text file's, if it is not UTF-8, UTF-16 or Windows-1252.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        wording: A file of your own prompts or hypotheses.
        study: A file of your own schemes and datasets.
        overwrite: Whether to replace the file.
    """
    given, path = dict(locals()), path_of(output)
    if _is_every_fold(train, hold_out):
        raise StanceError("An export is one file, so give --hold-out one dataset.")
    if path.suffix.lower() != ".jsonl":
        raise StanceError(f"Cannot write {path}: the name must end in .jsonl.")
    check_replaceable(path, paths_among(train, hold_out), overwrite=overwrite)
    data = _training_data(given)
    mix = _recipe(recipe, max_rows, for_encoder=False) if recipe or max_rows else None
    pool = training_pool([each for each in data.train if each != data.hold_out], data.hold_out)
    rows = exported_rows(pool, mix, seed)
    write_examples(rows, data.wording, path, chat=chat)
    declared = shlex.quote(json.dumps({"stance_trained_on": [each.name for each in pool]}))
    text = (
        f"Wrote {len(rows):,} examples to {path}. The datasets' terms cover them.\n"
        f"To score what you train on them, give lm_eval --metadata {declared}"
    )
    examples = [{"dataset": each.name, **row.doc} for each, row in rows]
    return Result(text + " --apply_chat_template" * chat, examples, [path])


class _TrainingData(NamedTuple):
    train: tuple[Dataset, ...]
    hold_out: Dataset | None
    wording: Wording
    metadata: dict[str, str]  # for the tasks that score on it


def _is_every_fold(train: Files | None, hold_out: File | None) -> bool:
    if not train and not hold_out:
        raise StanceError("Say what to train on: --hold-out NAME, --hold-out all or --train NAMES.")
    return str(hold_out).lower() == "all"


def _training_data(given: Mapping[str, Any], *, with_probabilities: bool = False) -> _TrainingData:
    check_counts(0, seed=given["seed"])
    study, wording = study_and_wording(given["study"], given["wording"])
    table, every_fold = (
        TableSettings.among(given),
        _is_every_fold(given["train"], given["hold_out"]),
    )
    held = "" if every_fold else str(given["hold_out"] or "")
    metadata = {f"stance_{key}": str(given[key]) for key in ("wording", "study") if given[key]}

    def dataset(name: str) -> Dataset:
        if study and name.lower() in study.dataset_names:
            # Until it is scored, its labels may be a model's.
            return study.dataset(name.lower(), scored=every_fold)
        if not Path(name).suffix:
            return find_dataset(name)
        if name == held:
            settings = {"file": name, **vars(table)}
            metadata.update({f"stance_{key}": value for key, value in settings.items() if value})
        file = GoldFile(path_of(name), table, option="--{}", with_probabilities=with_probabilities)
        return file.dataset(name, scored=False)

    names = [
        name
        for each in map(str, listed(given["train"]) or BENCHMARK)
        for name in ([each] if path_of(each).is_file() else split_names(each))
    ]
    found = {name: dataset(name) for name in dict.fromkeys([*names, held]) if name}
    train = tuple(dict.fromkeys(found[name] for name in names))
    return _TrainingData(train, found.get(held), wording, metadata)


def _recipe(name: File | None, max_rows: int | None, *, for_encoder: bool) -> Recipe:
    check_counts(max_rows=max_rows)
    recipe = load_recipe(str(name or "default"), for_encoder=for_encoder)
    return recipe.model_copy(update={"max_rows": max_rows}) if max_rows else recipe


def _model(given: Mapping[str, Any]) -> ModelSpec:
    args = parse_pairs(given["model_args"]) | quantizing(given["quantize"])
    if {"peft", "delta"} & args.keys():
        raise StanceError("Drop peft and delta. To start from an adapter, give --adapter.")
    device = confine_to(args.pop("device", given["device"]))
    asked = ModelSpec(
        str(given["model"] or ""),
        args=args,
        adapter=given["adapter"] and str(given["adapter"]),
        apply_chat_template=given["apply_chat_template"],
        device=device,
    )
    model = completed(asked)
    if baselines.recognises(model):
        raise StanceError(f"{model.name} needs no adapter. Give stance label --train a file.")
    if is_encoder(model) and (model.apply_chat_template or model.is_quantized):
        option = "--quantize" if model.is_quantized else "--apply-chat-template"
        raise StanceError(f"{model.name} is not prompted, so {option} does not apply.")
    if classifier.recognises(model) and not nli.recognises(model) and not model.label_map:
        return replace(model, label_map=as_text_pairs(given["label_map"]))
    return model
