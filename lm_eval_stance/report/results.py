"""Finds lm-eval's result files, and reads the stance runs out of them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lm_eval_stance.backends.arguments import as_text_pairs, defining
from lm_eval_stance.core.errors import StanceError, one_line
from lm_eval_stance.core.metrics import METRICS, Scorer
from lm_eval_stance.core.prediction import FAILED
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.datasets.catalog import CUSTOM
from lm_eval_stance.evaluation.probes import ProbeResult
from lm_eval_stance.evaluation.references import Reference
from lm_eval_stance.evaluation.scoring import language_metrics
from lm_eval_stance.evaluation.task import RESULT_VERSION
from lm_eval_stance.evaluation.timing import Timing
from lm_eval_stance.predictors import answer_file
from lm_eval_stance.prompts.wording import SCHEMES
from lm_eval_stance.report.runs import Entry, Run

_DATE = re.compile(r"\d{4}-\d\d-\d\dT[\d.-]+$")
_ADAPTER_ARGS = ("peft", "lora_local_path")
_BUDGET_KEYS = ("stance_answer_tokens", "stance_reasoning_tokens")
_CUSTOM_PROMPTS = {"stance_words": "for/against", "stance_target_field": "entity"}


class _Unusable(Exception):
    """Why a file is skipped."""


def read_results(folders: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """Every stance run, and a line for each file that had to be skipped."""
    runs: list[Run] = []
    skipped = []
    files = {path.resolve(): path for folder in folders for path in _files(folder)}.values()
    for path in (each for each in files if each.suffix == ".json"):
        try:
            runs += list(_runs(path, json.loads(path.read_bytes())))
        except _Unusable as reason:
            skipped.append(f"{path}: {reason}")
        except (OSError, ValueError) as error:
            skipped.append(f"{path}: half-written or unreadable ({one_line(error)})")
        except (AttributeError, KeyError, TypeError):
            skipped.append(f"{path}: not an lm-eval result file")
    claimed = {run.samples_file for run in runs}
    skipped += [
        f"{path}: no stance result file goes with it"
        for path in files
        if path.suffix == ".jsonl" and path not in claimed
    ]
    return runs, skipped


def _files(folder: Path) -> list[Path]:
    folder = folder.expanduser()
    if not folder.exists():
        raise StanceError(f"{folder} does not exist.")
    if folder.is_file():
        return [folder]
    return [
        path
        for path in sorted(folder.rglob("*.json*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (path.with_name("adapter_config.json").exists() and not _DATE.search(path.stem))
    ]


def _runs(path: Path, content: Mapping[str, Any]) -> Iterator[Run]:
    tasks = {
        name: config["metadata"]
        for name, config in content["configs"].items()
        if "stance_record" in (config.get("metadata") or {})
    }
    if not tasks:
        raise _Unusable("it has no stance task")
    date = match[0] if (match := _DATE.search(path.stem)) else ""
    for task, metadata in tasks.items():
        record, scores = metadata["stance_record"], content["results"][task]
        if record["format_version"] > RESULT_VERSION:
            raise _Unusable("a later release wrote it; upgrade lm_eval_stance")
        if "macro_f1,stance" not in scores:
            raise _Unusable("it has no scores, as after --predict_only")
        entry, limit = _entry(content, metadata), content["config"].get("limit")
        all_rows = int(content["n-samples"][task]["original"])
        # Early results do not say which rows --samples chose, so they match no other run.
        unknown_rows = str(path) if not limit and record["rows"] < all_rows else None
        scorer, stored_as = _scoring(record)
        is_written = record["scheme"] in (*SCHEMES, answer_file.SCHEME) or record.get("scheme_hash")
        modes = {"stance": "generated" if is_written else "direct"}
        if record["likelihood"]:
            modes["stance"] = "likelihood"
        for name, mode in (modes | {"calibrated": "calibrated"}).items():
            if f"macro_f1,{name}" not in scores:
                continue
            errors = {metric: scores[f"{key}_stderr,{name}"] for metric, key in stored_as.items()}
            yield Run(
                entry=entry,
                dataset=str(record["dataset"]),
                scheme=str(record["scheme"]),
                mode=mode,
                scorer=scorer,
                scores={
                    metric: float(scores[f"{key},{name}"]) for metric, key in stored_as.items()
                },
                standard_errors={k: None if v == "N/A" else float(v) for k, v in errors.items()},
                rows=int(record["rows"]),
                all_rows=all_rows,
                limit=float(limit) if limit else None,
                chosen_rows=record.get("samples_hash") or unknown_rows,
                version=str(metadata["version"]),
                data_hash=str(record["data_hash"]),
                wording_hash=str(record["wording_hash"]),
                caveats=_caveats(record, entry),
                shortened_rows=int(record["shortened_rows"]),
                scheme_hash=record.get("scheme_hash"),
                by_language={
                    language: (scores[f"{metric},{name}"], scores[f"{metric}_stderr,{name}"])
                    for language, metric in language_metrics(scores).items()
                },
                probes={}
                if mode == "calibrated"
                else {k: ProbeResult(**each) for k, each in record.get("probes", {}).items()},
                gaps=dict(record.get("gaps") or {}),
                remarks=_remarks(record),
                timing=Timing(**record["timing"]) if record.get("timing") else None,
                tokens=_tokens(record),
                references={
                    k: Reference(**each) for k, each in record.get("references", {}).items()
                },
                date=float(content.get("date") or 0),
                source=path,
                samples_file=path.with_name(f"samples_{task}_{date}.jsonl"),
            )


def _scoring(record: Mapping[str, Any]) -> tuple[Scorer, dict[str, str]]:
    """The rule that a run was scored by, and each metric's name in its file."""
    names = {metric: metric for metric in METRICS}
    if record["format_version"] == 1:
        return Scorer(silence_is_neutral=True), names | {"macro_f1_paper": "macro_f1"}
    return Scorer.of(record["stances"]), names


def _entry(content: Mapping[str, Any], metadata: Mapping[str, Any]) -> Entry:
    config = content["config"]
    given = config.get("model_args") or {}
    if isinstance(given, str):
        given = dict(pair.partition("=")[::2] for pair in given.split(",") if pair)
    args = defining(given)
    model = args.pop("pretrained", None) or args.pop("model", None) or config["model"]
    paths = [str(args.pop(key)) for key in _ADAPTER_ARGS if key in args]
    adapters = metadata["stance_record"].get("adapters") or []
    settings = args | without_secrets(config.get("gen_kwargs") or {})
    settings |= {key: metadata[key] for key in _BUDGET_KEYS if key in metadata}
    if metadata["stance_record"]["dataset"] == CUSTOM:
        settings |= {k: metadata[k] for k, usual in _CUSTOM_PROMPTS.items() if metadata[k] != usual}
    dtype = metadata["stance_record"].get("dtype") or config.get("model_dtype")
    settings |= {
        "dtype": str(dtype or args.get("dtype", "")).removeprefix("torch."),
        "backend": re.sub("^(hf-auto|huggingface)$", "hf", content.get("model_source") or ""),
        "revision": "" if args.get("revision") == "main" else args.get("revision"),
        "commit": (config.get("model_sha") or "")[:7],
        "served_as": metadata["stance_record"].get("served_as"),
        "chat_template": (content.get("chat_template_sha") or "")[:7]
        or ("on" if content.get("chat_template") is not None else ""),
        "hypotheses": (metadata["stance_record"].get("hypotheses_hash") or "")[:7],
        "label_map": as_text_pairs(metadata["stance_record"].get("label_map")),
        "system_instruction": (content.get("system_instruction_sha") or "")[:7],
    }
    return Entry(
        model=str(model).rstrip("/"),
        adapter=" + ".join(str(Path(each)) for each in paths or [a["name"] for a in adapters]),
        adapter_weights="".join(adapter["weights_hash"] for adapter in adapters),
        settings=tuple(sorted((k, str(v)) for k, v in settings.items() if v not in (None, ""))),
    )


def _tokens(record: Mapping[str, Any]) -> int | None:
    usage = record.get("usage")
    if not usage or record.get("probes"):  # whose requests are counted with the rows'
        return None
    return int(usage["input_tokens"] + usage["output_tokens"]) or None


def _remarks(record: Mapping[str, Any]) -> tuple[str, ...]:
    found = {
        "likelihoods from a server's top tokens": record.get("likelihood_source") == "top_logprobs",
        "the server chose the temperature": "temperature"
        not in (record.get("request_settings") or ["temperature"]),
    }
    return tuple(remark for remark, applies in found.items() if applies)


def _caveats(record: Mapping[str, Any], entry: Entry) -> tuple[str, ...]:
    adapters = record.get("adapters") or []
    leaked = record.get("leaked_rows") or any(adapter["leaked_rows"] for adapter in adapters)
    known = adapters and all(adapter["training_data"] == "known" for adapter in adapters)
    found = {
        "trained on these rows": leaked,
        "the server failed on some rows": FAILED in (record.get("gaps") or ()),
        "leak check overridden": not leaked and "stance_allow_leak" in record.get("overrides", ()),
        "training data unknown": (entry.adapter and not known)
        or record.get("training_data") == "unknown",
        "not the adapter's base model or template": any(each["mismatch"] for each in adapters),
    }
    return tuple(caveat for caveat, applies in found.items() if applies)
