"""`stance finetune`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from lm_eval_stance.cli import options
from lm_eval_stance.core.errors import StanceError


def add_commands(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("finetune", help="train a LoRA adapter")
    add = parser.add_argument
    add("--model", required=True, help="the base model: a name on the Hub, or a folder")
    add("--output", required=True, type=Path, metavar="FOLDER", help="where the adapter goes")
    add("--hold-out", metavar="NAME", help="train on the other datasets; `all` does each in turn")
    add(
        "--train",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="datasets, or your labelled files",
    )
    add("--recipe", default="default", help="default, paper or a YAML file")
    add("--max-rows", type=options.positive, metavar="N", help="show the model at most N rows")
    add("--seed", type=options.seed, default=0)
    add("--wording", type=Path, metavar="FILE", help="your own prompts")
    add("--study", type=Path, metavar="FILE", help="your own datasets and prompts")
    options.add_model_options(parser)
    options.add_table_options(parser)
    add("--label-column", metavar="NAME", help="in your own file (default: stance or label)")
    options.add_label_map(parser)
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
    add("--limit", type=options.positive, metavar="N", help="with --hold-out all: score N rows")
    add("--overwrite", action="store_true", help="replace an adapter or an unfinished run")
    parser.set_defaults(run=_finetune)


def _finetune(arguments: Namespace) -> None:
    from lm_eval_stance.backends.arguments import parse_pairs, quantizing
    from lm_eval_stance.backends.processes import confine_to
    from lm_eval_stance.backends.spec import ModelSpec
    from lm_eval_stance.datasets.catalog import BENCHMARK, find_dataset
    from lm_eval_stance.datasets.dataset import Dataset
    from lm_eval_stance.datasets.gold_file import GoldFile
    from lm_eval_stance.evaluation.study import study_and_wording
    from lm_eval_stance.tables.settings import TableSettings
    from stance_finetune.recipe import load_recipe

    study, wording = study_and_wording(arguments.study, arguments.wording)

    def dataset(name: str) -> Dataset:
        if study and name.lower() in study.dataset_names:
            # Only --hold-out all scores it, and until then its labels may be a model's.
            return study.dataset(name.lower(), scored=every_fold)
        if not Path(name).suffix:
            return find_dataset(name)
        file = GoldFile(options.path(name), TableSettings.among(vars(arguments)), option="--{}")
        return file.dataset(name, scored=False)

    if not arguments.train and not arguments.hold_out:
        raise StanceError("Say what to train on: --hold-out NAME, --hold-out all or --train NAMES.")
    every_fold = (arguments.hold_out or "").lower() == "all"
    if arguments.limit and not every_fold:
        raise StanceError("--limit is for --hold-out all. To train on fewer rows, use --max-rows.")
    held = None if every_fold else arguments.hold_out
    names = [
        name
        for given in arguments.train or BENCHMARK
        for name in ([given] if options.path(given).is_file() else options.split_names([given]))
    ]
    found = {name: dataset(name) for name in dict.fromkeys([*names, held]) if name}
    hold_out, train = found.get(held or ""), dict.fromkeys(found[name] for name in names)
    recipe = load_recipe(arguments.recipe)
    if arguments.max_rows:
        recipe = recipe.model_copy(update={"max_rows": arguments.max_rows})
    files = {"stance_wording": arguments.wording, "stance_study": arguments.study}
    metadata = {key: str(path) for key, path in files.items() if path}

    model_args = parse_pairs(arguments.model_args) | quantizing(arguments.quantize)
    device = confine_to(model_args.pop("device", arguments.device))

    # torch takes seconds to import, so it waits until the arguments are known to be good.
    from stance_finetune.folds import run_folds
    from stance_finetune.job import Job, finetune

    model = ModelSpec(
        arguments.model,
        args=model_args,
        apply_chat_template=arguments.apply_chat_template,
        device=device,
    )
    job = Job(
        model,
        recipe,
        tuple(train),
        hold_out,
        seed=arguments.seed,
        wording=wording,
        precision=arguments.precision,
        rows_at_once=arguments.rows_at_once,
        gradient_checkpointing=arguments.gradient_checkpointing or model.is_quantized,
    )
    output, overwrite = arguments.output.expanduser(), arguments.overwrite
    if not every_fold:
        finetune(job, output, overwrite=overwrite)
    elif table := run_folds(
        job, output, limit=arguments.limit, metadata=metadata, overwrite=overwrite
    ):
        print(table)
