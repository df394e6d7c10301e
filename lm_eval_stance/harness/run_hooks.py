"""What the plugin wraps around a run of lm-eval: no key is shown, and stance tasks are batched."""

import inspect
import subprocess
from collections.abc import Mapping
from dataclasses import fields
from functools import wraps
from importlib.metadata import version
from typing import Any

from lm_eval_stance.backends.arguments import HF_NAMES, SELF_BATCHING, UNCHOSEN_BATCH_SIZE
from lm_eval_stance.backends.checkpoint import check_is_generative, read_config
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.errors import print_uncaught_plainly, secrets_hidden
from lm_eval_stance.core.secrets import protect, without_secrets


class _PrintedWithoutSecrets(dict[str, Any]):
    def __repr__(self) -> str:
        return repr(without_secrets(self))


def wrap_command_line(module: Any) -> None:
    configure = module.EvaluatorConfig._configure

    @wraps(configure)
    def configured(config: Any) -> Any:
        result = configure(config)
        for name in (field.name for field in fields(config)):
            if isinstance(value := getattr(config, name), dict):
                protect(value)
                setattr(config, name, _PrintedWithoutSecrets(value))
        # An option's value is text, so the number 1 is the default unless a file gave it.
        in_file = config.config and "batch_size" in config.load_yaml_config(config.config)
        tasks = config.tasks.split(",") if isinstance(config.tasks, str) else config.tasks
        all_ours = all(map(_is_ours, tasks))
        if config.batch_size == 1 and not in_file:
            # Other tasks keep lm-eval's default. Our `hf` then still batches the stance requests.
            is_batched = all_ours and config.model in (*HF_NAMES, *SELF_BATCHING)
            config.batch_size = "auto" if is_batched else UNCHOSEN_BATCH_SIZE
        usual = next(field.default for field in fields(config) if field.name == "device")
        if all_ours and config.model in HF_NAMES and config.device == usual:
            config.device = None  # for any GPU, where lm-eval's default finds only NVIDIA's
        print_uncaught_plainly()
        return result

    module.EvaluatorConfig._configure = configured


def _is_ours(task: object) -> bool:
    if not isinstance(task, str) or not task.startswith("stance"):
        return False
    from lm_eval_stance.evaluation.task_names import TaskNames  # which other runs do without

    names = TaskNames()
    return task in {*names.tags, *names.groups, *map(str, names.tasks)}


def wrap_evaluator(evaluator: Any) -> None:
    evaluate, parse = evaluator.simple_evaluate, evaluator.simple_parse_args_string
    signature = inspect.signature(evaluate)

    def as_pairs(settings: Any) -> Mapping[str, Any]:
        return dict(parse(settings) if isinstance(settings, str) else settings or {})

    @wraps(evaluate)
    def simple_evaluate(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        given = call.arguments
        model_args, gen_kwargs = (as_pairs(given.get(n)) for n in ("model_args", "gen_kwargs"))
        for settings in (model_args, gen_kwargs, given.get("metadata") or {}):
            protect(settings)
        has_stance = any(map(_is_ours, given.get("tasks") or ()))
        name = model_args.get("pretrained")
        if has_stance and given["model"] in HF_NAMES and isinstance(name, str):
            # Before lm-eval loads it, which for most encoders ends in a traceback.
            check_is_generative(name, read_config(ModelSpec(name, args=model_args)))
        if given["model"] == "vllm" and "lora_local_path" in model_args:
            from lm_eval_stance.backends.adapters.files import with_vllm_rank

            given["model_args"] = with_vllm_rank(model_args)
        with secrets_hidden():
            results = evaluate(*call.args, **call.kwargs)
        if results:  # since it has a hand in any run of `hf`
            results["lm_eval_stance_version"] = version("lm_eval_stance")
        if results and any("stance_record" in metadata for metadata in _metadata(results)):
            _remove_secrets(results, model_args, gen_kwargs)
        return results

    evaluator.simple_evaluate = simple_evaluate
    evaluator.get_git_commit_hash = _git_commit


def _metadata(results: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [config.get("metadata") or {} for config in results["configs"].values()]


def _remove_secrets(
    results: dict[str, Any], model_args: Mapping[str, Any], gen_kwargs: Mapping[str, Any]
) -> None:
    """lm-eval copies the model's arguments into every task's metadata, not only into ours."""
    for name, settings in (("model_args", model_args), ("gen_kwargs", gen_kwargs)):
        if without_secrets(settings) != settings:
            results["config"][name] = without_secrets(settings)
    for config in results["configs"].values():
        for name in config.keys() & {"metadata", "generation_kwargs"}:
            config[name] = without_secrets(config[name])
    if without_secrets(gen_kwargs) != gen_kwargs:
        for samples in results.get("samples", {}).values():
            for sample in samples:
                sample["arguments"] = [
                    (prompt, *map(without_secrets, rest)) for prompt, *rest in sample["arguments"]
                ]


def _git_commit() -> str | None:
    """lm-eval's own lets git say "fatal: not a git repository"."""
    try:
        done = subprocess.run(["git", "describe", "--always"], capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() or None
