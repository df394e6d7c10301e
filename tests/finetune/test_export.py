"""`stance data export`, and the posts that no training may hold."""

import json
from pathlib import Path

import pytest

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import load_splits
from stance_finetune.mix import all_rows, training_pool
from tests.support import ScriptedLM, evaluate

EXPORT = "data export --train demo --output train.jsonl"


def exported():
    return [json.loads(line) for line in Path("train.jsonl").read_text().splitlines()]


def test_the_examples_are_the_tasks_own_prompts_and_targets(stance):
    logged = evaluate(ScriptedLM(), "stance_demo_context_analyze")["samples"]
    asked = {(s["arguments"][0][0], s["target"]) for s in logged["stance_demo_context_analyze"]}
    assert '{"stance_trained_on": ["demo"]}' in stance(EXPORT).out
    assert {(each["prompt"], each["completion"]) for each in exported()} == {
        (prompt, f" {word}") for prompt, word in asked
    }
    assert "--overwrite" in stance(f"{EXPORT} --chat").err
    assert stance(f"{EXPORT} --chat --overwrite --max-rows 20").code == 0
    turns = [each["messages"] for each in exported()]
    assert {(user["role"], model["role"]) for user, model in turns} == {("user", "assistant")}
    assert len(turns) == 20 and {(u["content"], m["content"]) for u, m in turns} <= asked


@pytest.mark.parametrize(
    "options",
    ["--output a.jsonl", "--hold-out all --output a.jsonl", "--train demo --output a.csv"],
)
def test_bad_options_write_nothing(stance, options):
    done = stance(f"data export {options}")
    assert done.code == 1 and done.err.count("\n") == 1 and not list(Path().glob("a.*"))


def test_no_dataset_gives_training_a_post_of_the_quick_suite(real_data):
    suite = {post_key(row.text) for part in QUICK_PARTS.values() for row in load_splits(part).test}
    for name, dataset in DATASETS.items():
        if dataset.is_trained_on:
            rows = all_rows(training_pool([dataset], None))
            assert not suite & {post_key(row.text) for _, row in rows}, name
