"""Which entry a run belongs to, and a name for it that just tells it from the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.backends.sameness import distinguishing
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.evaluation.task_results import ADAPTER_ARGS, TaskResult
from lm_eval_stance.reporting.results.runs import Entry, Run

_BUDGET_KEYS = ("stance_answer_tokens", "stance_reasoning_tokens")
_CUSTOM_PROMPTS = {"stance_words": "for/against", "stance_target_field": "entity"}


def entry_of(result: TaskResult) -> Entry:
    """The model of a run, with every setting that could change its answers."""
    identity, run, metadata = result.identity, result.record.run, result.metadata
    settings = distinguishing(identity) | without_secrets(result.file.config.gen_kwargs)
    paths = [str(settings.pop(key)) for key in ADAPTER_ARGS if key in settings]
    if seed_of(result):
        settings.pop("seed", None)
    settings |= {key: metadata[key] for key in _BUDGET_KEYS if key in metadata}
    if result.record.dataset == CUSTOM:
        settings |= {k: metadata[k] for k, usual in _CUSTOM_PROMPTS.items() if metadata[k] != usual}
    settings |= {
        "protocol": "paper" if run.protocol == "paper" else "",
        "hypotheses": (run.hypotheses_hash or "")[:7],
        "label_map": as_text_pairs(run.label_map),
        "system_instruction": (result.file.system_instruction_sha or "")[:7],
    }
    adapters = paths or [adapter.name for adapter in identity.adapters]
    return Entry(
        model=identity.model,
        adapter=" + ".join(str(Path(each)) for each in adapters),
        adapter_weights="".join(adapter.weights_hash for adapter in identity.adapters),
        settings=tuple(sorted((k, str(v)) for k, v in settings.items() if v not in (None, ""))),
    )


def seed_of(result: TaskResult) -> str | None:
    """All that seeded a run's sampling, or None if it took the likeliest tokens."""
    asked = result.file.config
    decoding = asked.gen_kwargs
    if not (decoding.get("do_sample") or float(str(decoding.get("temperature") or 0))):
        return None
    return str([asked.torch_seed, decoding.get("seed"), asked.model_args.get("seed")])


def name_entries(runs: Sequence[Run]) -> None:
    """Sets each run's `label`."""
    by_model = defaultdict(list)
    for run in runs:
        by_model[run.entry.model].append(run)
    for same_model in by_model.values():
        # A run made offline knows no commit, which alone does not make it another model.
        commits = {dict(run.entry.settings).get("commit") for run in same_model} - {None}
        for run in same_model if len(commits) < 2 else ():
            kept = tuple(pair for pair in run.entry.settings if pair[0] != "commit")
            run.entry = replace(run.entry, settings=kept)
        entries = {run.entry for run in same_model}
        labels = {entry: _label(entry, entries) for entry in entries}
        for run in same_model:
            run.label = labels[run.entry]


def _label(entry: Entry, same_model: set[Entry]) -> str:
    own, others = dict(entry.settings), [dict(other.settings) for other in same_model]
    details = [
        f"{key}={value}"
        for key, value in own.items()
        if key != "chat_template" and any(other.get(key) != value for other in others)
    ]
    if template := own.get("chat_template"):
        several = {other.get("chat_template") for other in others} - {None, template}
        details.insert(0, f"chat template {template}" if several else "chat template")
    retrained = {e.adapter_weights for e in same_model if e.adapter == entry.adapter}
    if len(retrained) > 1:
        details.append(f"weights {entry.adapter_weights[:7] or 'unknown'}")
    name = f"{entry.model} + {entry.adapter}" if entry.adapter else entry.model
    return f"{name} ({', '.join(details)})" if details else name


def name_own_schemes(runs: Sequence[Run]) -> None:
    """Two wordings of a user's scheme stand side by side, as two schemes do."""
    hashes = defaultdict(set)
    for run in runs:
        hashes[run.scheme].add(run.scheme_hash)
    for run in runs:
        if run.scheme_hash and len(hashes[run.scheme]) > 1:
            run.scheme += f" ({run.scheme_hash[:7]})"
