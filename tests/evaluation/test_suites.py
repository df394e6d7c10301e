"""The datasets beyond the paper, the quick suite, and languages."""

import json
import math
import re
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import f1_score
from transformers import AutoTokenizer

from lm_eval_stance import StanceError
from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.posts import rows_hash
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.datasets.splits import load_splits
from tests import tiny_models
from tests.support import ScriptedLM, evaluate, records, samples, task_record

BEYOND = ["vast", "pstance", "covidstance", "mtcsd", "gwsd", "perspectrum", "xstance", "cstance"]
TWO_SIDED = {"pstance", "perspectrum", "xstance"}


def by_length(prompt):
    return ["for", "against"][len(prompt) % 2]


@pytest.mark.parametrize("name", BEYOND)
@pytest.mark.usefixtures("quick_runs")
def test_every_scheme_runs_and_offers_the_datasets_own_stances(real_data, stance, scripted, name):
    scripted.likelihood = lambda prompt, word: -len(word)
    model = "--backend scripted --model m --limit 2"
    # The schemes share their code, so the first dataset of each kind speaks for the rest.
    is_whole = name in (BEYOND[0], "pstance")
    tasks = (
        f"stance_{name} stance_{name}_ll"
        if is_whole
        else f"stance_{name}_fsp stance_{name}_coda_ll"
    )
    assert stance(f"sweep --tasks {tasks} {model}").code == 0
    files = list(Path("runs").glob("*/samples*"))
    assert len(files) == (14 if is_whole else 2)
    for file in files:
        record = json.loads(json.loads(file.read_text().splitlines()[0])["filtered_resps"][0])
        asked = json.dumps(record["steps"])
        assert bool(re.search(r"neutral|unrelated", asked)) == (name not in TWO_SIDED)


def test_a_model_that_is_not_prompted_takes_a_side_where_there_are_two(real_data, stance):
    models = [
        tiny_models.save_classifier("nli", tiny_models.NLI_3),
        tiny_models.save_classifier("classifier", ["none", "favor", "against"]),
    ]
    assert (
        stance(f"sweep --model {' --model '.join(models)} --tasks stance_pstance --limit 20").code
        == 0
    )
    for file in Path("runs").glob("*/samples*"):
        for line in file.open():
            found = json.loads(json.loads(line)["filtered_resps"][0])["probabilities"]
            assert found["neutral"] == 0 and sum(found.values()) == pytest.approx(1)


def test_each_language_gets_its_own_score(real_data, stance, scripted):
    task, scripted.reply = "stance_xstance_context_analyze", by_length
    results = evaluate(scripted, task, limit=80)
    printed = stance(f"sweep --backend scripted --model m --tasks {task} --limit 80").out
    report = stance("report runs").out
    for language, name in (("de", "German"), ("fr", "French")):
        own = [(r["label"], a["label"]) for r, a in samples(results) if r["language"] == language]
        expected = f1_score(*zip(*own, strict=True), average="macro")
        assert results["results"][task][f"macro_f1_{language},none"] == pytest.approx(expected)
        assert results["results"][task][f"macro_f1_{language}_stderr,none"] > 0
        assert re.search(rf"{language} +{expected:.3f} ±", printed)
        assert re.search(rf"{name} +xstance .* {expected:.3f} \[", report)
    assert "what the question proposes" in records(results)[0]["steps"][0]["prompt"]


def test_a_model_that_cannot_spell_the_language_is_refused(real_data):
    lm = ScriptedLM()
    lm.tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    with pytest.raises(StanceError, match=r"cannot read most of its posts \(unknown tokens\)"):
        evaluate(lm, "stance_multilingual", limit=2)
    assert not lm.calls
    assert task_record(evaluate(lm, "stance_xstance_fsp", limit=2))["rows"] == 2


def test_tfidf_reads_chinese_by_its_characters(stance):
    rows = [
        f"第{n}号大家{word}这个计划,计划,{label}"
        for n in range(20)
        for word, label in (("支持", "agree"), ("反对", "disagree"))
    ]
    Path("gold.csv").write_text("\n".join(["text,target,label", *rows]), encoding="utf-8")
    Path("study.yaml").write_text("datasets: {own: {file: gold.csv}}")
    assert "1.000 ±" in stance("sweep --study study.yaml --model tfidf").out


def test_the_quick_suites_rows_change_only_with_the_task_version(real_data):
    rows = [row for part in QUICK_PARTS.values() for row in load_splits(part).test]
    assert (len(rows), TASK_VERSION, rows_hash(rows)[:12]) == (1200, 7, "dfd977e9290d")


@pytest.mark.parametrize("part", QUICK_PARTS.values(), ids=QUICK_PARTS)
def test_a_quick_part_is_open_and_keeps_its_datasets_balance(real_data, part):
    rows, whole = load_splits(part).test, load_splits(part.part_of).test
    assert not part.needs_acceptance and set(rows) <= set(whole)
    assert len({post_key(row.text) for row in rows}) == len(rows) == part.rows
    for stance, count in Counter(row.label for row in whole).items():
        share = sum(row.label == stance for row in rows) / len(rows)
        assert share == pytest.approx(count / len(whole), abs=0.01)


def test_the_quick_suite_gives_one_number_by_every_door(real_data, stance, scripted):
    scripted.reply = by_length
    results = evaluate(scripted, "stance_quick")["results"]
    parts = [results[f"stance_{name}"] for name in QUICK_PARTS]
    mean = sum(each["macro_f1,none"] for each in parts) / 6
    error = math.hypot(*(each["macro_f1_stderr,none"] for each in parts)) / 6
    assert results["stance_quick"]["macro_f1,none"] == pytest.approx(mean)
    assert results["stance_quick"]["macro_f1_stderr,none"] == pytest.approx(error)
    sweep = "sweep --backend scripted --model m --tasks stance_quick stance_gwsd_context_analyze"
    assert re.search(
        rf"stance_quick \(mean\) +1,200 +{mean:.3f} ± {1.96 * error:.3f}", stance(sweep).out
    )
    report = stance("report runs").out
    assert report.startswith("The quick suite") and f" {mean:.3f} [" in report


@pytest.mark.usefixtures("quick_runs")
def test_only_a_training_split_is_trained_on(real_data, stance, tiny_llama):
    train = f"finetune --model {tiny_llama} --max-rows 8 --precision fp32 --output adapter"
    for name in ("cstance", "xstance", "quick_gwsd"):
        assert "never trained on" in stance(f"{train} --train {name}").err
    assert "for training only" in stance("score a.csv --dataset chatstance").err
    assert stance(f"{train} --train gwsd chatstance").code == 0
    sweep = f"sweep --model {tiny_llama} --adapter adapter --limit 1 --tasks stance_gwsd_fsp_ll"
    assert stance(sweep).code == 0


def test_num_fewshot_leaves_stance_tasks_their_own_number(warnings_logged):
    tasks = "stance_demo_cot", "stance_demo_fsp"
    usual, mixed = (evaluate(ScriptedLM(), *tasks, limit=1, num_fewshot=n) for n in (None, 3))
    assert mixed["n-shot"] == usual["n-shot"] == dict(zip(tasks, (0, 5), strict=True))
    assert all(records(mixed, task) == records(usual, task) for task in tasks)
    assert "stance_demo_fsp keeps its own 5" in warnings_logged()


def test_two_wordings_of_one_of_our_schemes_are_tested_as_a_pair(stance, scripted):
    scripted.reply = lambda prompt: "for" if "Mine." in prompt else by_length(prompt)
    Path("mine.yaml").write_text("phrases: {definition: Mine.}")
    sweep = "sweep --backend scripted --model m --tasks stance_demo_fsp"
    stance(sweep)
    stance(f"""{sweep} --metadata '{{"stance_wording": "mine.yaml"}}'""")
    table = stance("report runs").out.partition("One scheme in two wordings")[2]
    found = re.search(r"default wording: (\S+) +wording \w{7}: (\S+) +(\S+) \[.*p[<=]", table)
    higher, lower, gap = map(float, found.groups())
    assert gap == pytest.approx(higher - lower, abs=0.002)
