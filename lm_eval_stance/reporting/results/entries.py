"""Names each entry by no more than it takes to tell it from the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from lm_eval_stance.reporting.results.runs import Entry, Run


def name_entries(runs: Sequence[Run]) -> None:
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
