"""`stance finetune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from lm_eval_stance.cli import options, training_data
from lm_eval_stance.core.errors import StanceError

if TYPE_CHECKING:
    from lm_eval_stance.backends.spec import ModelSpec


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("finetune", help="train an adapter")
    add = parser.add_argument
    add("--model", help="the base model, by name or folder (default: the NLI model of `label`)")
    add("--adapter", metavar="FOLDER", help="an adapter to train further")
    add("--output", required=True, type=Path, metavar="FOLDER", help="where the adapter goes")
    training_data.add_options(parser)
    add("--seeds", type=options.positive, metavar="N", help="train N adapters, and score each")
    options.add_model_options(parser)
    add(
        "--no-probabilities",
        action="store_false",
        dest="probabilities",
        help="learn from the labels of a `stance label` file, and not its probabilities",
    )
    add("--precision", choices=("auto", "bf16", "fp16", "fp32"), default="auto")
    add(
        "--rows-at-once",
        type=options.positive,
        default=4,
        metavar="N",
        help="rows in one pass on one device; it sets memory and speed, not the batch size",
    )
    add(
        "--gradient-checkpointing",
        action="store_true",
        help="less memory, for about a third more time (--quantize turns it on)",
    )
    add(
        "--limit",
        type=options.positive,
        metavar="N",
        help="with --seeds or --hold-out all: score N rows",
    )
    add("--overwrite", action="store_true", help="replace an adapter or an unfinished run")
    parser.set_defaults(run=_finetune)


def _finetune(arguments: Namespace) -> None:
    from lm_eval_stance.predictors.kinds import is_encoder
    from stance_finetune.recipe import load_recipe

    every_fold = training_data.is_every_fold(arguments)
    if arguments.limit and not (every_fold or arguments.seeds):
        raise StanceError(
            "--limit is for --seeds and --hold-out all. To train on fewer rows, use --max-rows."
        )
    model = _model(arguments)
    # A language model learns to write one answer, so it has no use for probabilities.
    soft = arguments.probabilities and is_encoder(model)
    data = training_data.chosen(arguments, with_probabilities=soft)
    recipe = load_recipe(arguments.recipe or "default", for_encoder=is_encoder(model))
    if arguments.max_rows:
        recipe = recipe.model_copy(update={"max_rows": arguments.max_rows})

    # torch takes seconds to import, so it waits until the arguments are known to be good.
    from stance_finetune.job import Job, finetune
    from stance_finetune.learner import Setup
    from stance_finetune.series import run_series

    setup = Setup(
        model,
        recipe,
        seed=arguments.seed,
        wording=data.wording,
        precision=arguments.precision,
        rows_at_once=arguments.rows_at_once,
        gradient_checkpointing=arguments.gradient_checkpointing or model.is_quantized,
    )
    job = Job(setup, data.train, data.hold_out)
    output, overwrite = arguments.output.expanduser(), arguments.overwrite
    if not every_fold and not arguments.seeds:
        finetune(job, output, overwrite=overwrite)
    elif scores := run_series(
        job,
        output,
        every_fold=every_fold,
        seeds=arguments.seeds,
        limit=arguments.limit,
        metadata=data.metadata,
        overwrite=overwrite,
    ):
        print(scores)


def _model(arguments: Namespace) -> "ModelSpec":
    from dataclasses import replace

    from lm_eval_stance.backends.arguments import parse_pairs, quantizing
    from lm_eval_stance.backends.processes import confine_to
    from lm_eval_stance.backends.spec import ModelSpec
    from lm_eval_stance.predictors import baselines, classifier, nli
    from lm_eval_stance.predictors.defaults import completed
    from lm_eval_stance.predictors.kinds import is_encoder

    args = parse_pairs(arguments.model_args) | quantizing(arguments.quantize)
    if {"peft", "delta"} & args.keys():
        raise StanceError("Drop peft and delta. To start from an adapter, give --adapter.")
    device = confine_to(args.pop("device", arguments.device))
    asked = ModelSpec(
        arguments.model or "",
        args=args,
        adapter=arguments.adapter,
        apply_chat_template=arguments.apply_chat_template,
        device=device,
    )
    model = completed(asked)
    if baselines.recognises(model):
        raise StanceError(f"{model.name} needs no adapter. Give stance label --train a file.")
    if is_encoder(model) and (model.apply_chat_template or model.is_quantized):
        option = "--quantize" if model.is_quantized else "--apply-chat-template"
        raise StanceError(f"{model.name} is not prompted, so {option} does not apply.")
    if classifier.recognises(model) and not nli.recognises(model) and not model.label_map:
        return replace(model, label_map=arguments.label_map)
    return model
