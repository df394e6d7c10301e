import json
import zlib

import pytest
from lm_eval.loggers import EvaluationTracker

from tests.support import ScriptedLM, evaluate

REPLIES = ("for", "It is against it.", "neutral", "against", "Hard to say, really.")


@pytest.fixture
def save_run(tmp_path, no_environment_info):
    """Runs a scripted model, and saves its output as plain lm_eval does. Gives the results file."""

    def run(name, *tasks, reply=None, with_samples=True, edit=None, more_args=None, **options):
        def chance(*texts):
            return zlib.crc32(" ".join([name, *texts]).encode())

        lm = ScriptedLM(
            reply or (lambda prompt: REPLIES[chance(prompt) % 5]),
            lambda prompt, word: -1 - chance(word, prompt) % 50 / 10,
        )
        tracker = EvaluationTracker(str(tmp_path / "runs"))
        arguments = {"pretrained": name} | (more_args or {})
        results = evaluate(lm, *tasks, model_args=arguments, evaluation_tracker=tracker, **options)
        logged = results.pop("samples")
        for config in results["configs"].values() if edit else ():
            edit(config["metadata"])
        tracker.save_results_aggregated(results, logged)
        for task in logged if with_samples else ():
            tracker.save_results_samples(task, logged[task])
        (path,) = tmp_path.glob(f"runs/*/results_{tracker.date_id}.json")
        return path

    return run


@pytest.fixture
def gold_file(tmp_path):
    """Writes (text, target, label) rows, and gives the metadata that runs tasks on them."""

    def write(rows):
        lines = (json.dumps(dict(zip(("text", "target", "label"), r, strict=True))) for r in rows)
        (tmp_path / "gold.jsonl").write_text("\n".join(lines))
        return {"stance_file": str(tmp_path / "gold.jsonl")}

    return write
