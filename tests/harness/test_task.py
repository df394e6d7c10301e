"""The tasks, through lm-eval, on a scripted model."""

import itertools
import random
from dataclasses import replace

import lm_eval
import numpy as np
import pytest
from sklearn.metrics import f1_score

from lm_eval_stance import StanceError, load_dataset
from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets import catalog
from lm_eval_stance.prompts.wording import DEFAULT_WORDING, SCHEMES
from tests.core.test_metrics import reference
from tests.support import (
    PAPER,
    ScriptedLM,
    evaluate,
    records,
    samples,
    statement,
    task_manager,
    task_record,
)

ANSWERS = {"For.": "agree", "against": "disagree", "unrelated": "neutral", "pass": None, None: None}


def by_chance(prompt):
    return random.Random(statement(prompt)).choice(list(ANSWERS))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_scores_equal_scikit_learns_on_the_models_answers(scheme):
    task = f"stance_demo_{scheme}"
    results = evaluate(ScriptedLM(by_chance), task)
    logged = samples(results)
    expected = reference(
        [(r["label"], ANSWERS[by_chance(s["steps"][-1]["prompt"])]) for r, s in logged]
    )
    assert len(logged) == 85
    for metric, value in expected.items():
        assert results["results"][task][f"{metric},none"] == pytest.approx(value)
        assert 0.03 < results["results"][task][f"{metric}_stderr,none"] < 0.08


@pytest.mark.parametrize(
    ("scheme", "reads"),
    [
        ("cot", [[], [0]]),
        ("coda", [[], [], [], [0, 1, 2], [0, 1, 2], [3, 4]]),
    ],
)
def test_each_step_gets_its_own_rows_earlier_outputs_even_among_twins(monkeypatch, scheme, reads):
    demo = catalog.DATASETS["demo"]
    twins = [Row(f"twin{n}", "The very same post", "Trams", "", "agree") for n in range(20)]
    with_twins = replace(demo, read=lambda paths: [*demo.read(paths), *twins])
    monkeypatch.setitem(catalog.DATASETS, "demo", with_twins)
    counter = itertools.count()
    lm = ScriptedLM(lambda prompt: f"({next(counter):04})")
    logged = records(evaluate(lm, f"stance_demo_{scheme}", metadata=PAPER))

    assert [len(call) for call in lm.calls] == [105] * len(reads)
    everything = [f"({n:04})" for n in range(next(counter))]
    for row, record in enumerate(logged):
        outputs = [everything[step * 105 + row] for step in range(len(reads))]
        assert [step["output"] for step in record["steps"]] == outputs
        for step, call, earlier in zip(record["steps"], lm.calls, reads, strict=True):
            assert step["prompt"] == call[row][0]
            assert [o for o in everything if o in step["prompt"]] == [outputs[i] for i in earlier]


def test_every_step_has_the_template_the_instruction_and_the_gen_kwargs():
    lm = ScriptedLM()
    options = {"system_instruction": "Be fair.", "gen_kwargs": "top_k=3,until=END", "limit": 2}
    evaluate(lm, "stance_demo_coda", apply_chat_template=True, **options)
    assert len(lm.calls) == 6
    for prompt, settings in itertools.chain(*lm.calls):
        assert prompt.startswith("[system]Be fair.[user]")
        assert prompt.endswith("[assistant]")
        assert (settings["top_k"], settings["until"]) == (3, ["END"])
    lm = ScriptedLM()
    evaluate(lm, "stance_demo_coda", **options)
    assert all(prompt.startswith("Be fair.\n\n") for prompt, _ in itertools.chain(*lm.calls))


@pytest.mark.parametrize(
    ("gen_kwargs", "metadata", "budgets"),
    [
        (None, None, [256, 50]),
        ("max_gen_toks=9", None, [9, 9]),
        ("max_new_tokens=9", None, [9, 9]),
        (None, {"stance_answer_tokens": 3}, [256, 3]),
        ("max_tokens=9", {"stance_reasoning_tokens": "20"}, [20, 9]),
    ],
)
def test_token_budgets(gen_kwargs, metadata, budgets):
    lm = ScriptedLM()
    evaluate(lm, "stance_demo_cot", limit=1, gen_kwargs=gen_kwargs, metadata=metadata)
    assert [{k: v for k, v in call[0][1].items() if "max" in k} for call in lm.calls] == [
        {"max_gen_toks": budget} for budget in budgets
    ]


@pytest.mark.parametrize(
    ("output", "label"),
    [
        ("\n\nagainst", "disagree"),
        ("\n\nentity: Trams\nstatement: Lovely\nstance: for", None),
        ("\n\nEntity: Trams\nStance: for", None),
    ],
)
def test_a_newline_ends_no_answer_but_a_new_example_does(output, label):
    (record,) = records(evaluate(ScriptedLM(lambda _: output), "stance_demo_fsp", limit=1))
    assert record["label"] == label


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("fsp", {"metadata": {"stance_wordings": "x"}}, "Unknown --metadata key"),
        ("fsp", {"metadata": {"stance_wording": "absent.yaml"}}, "wording file absent.yaml"),
        ("fsp", {"metadata": {"stance_answer_tokens": 0}}, "whole number"),
        ("fsp", {"gen_kwargs": "max_length=99"}, "Use max_gen_toks"),
        ("fsp", {"samples": {"stance_demo_fsp": [-1]}}, "from 0 to 84"),
        ("fsp", {"limit": 0}, "Raise --limit"),
        ("cot_ll", {}, "Run the task without _ll"),
    ],
)
def test_refusals_come_before_any_generation(task, options, message):
    lm = ScriptedLM()
    with pytest.raises(StanceError, match=message):
        evaluate(lm, f"stance_demo_{task}", **options)
    assert lm.calls == []


def test_limit_and_unsorted_samples_choose_and_number_the_right_rows():
    ids = list(load_dataset("demo")["test"]["id"])
    for options, chosen in (
        ({"limit": 3}, [0, 1, 2]),
        ({"samples": {"stance_demo_cot": [40, 2, 7, 2]}}, [2, 7, 40]),
    ):
        results = evaluate(ScriptedLM(), "stance_demo_cot", **options)
        logged = results["samples"]["stance_demo_cot"]
        assert [(s["doc_id"], s["doc"]["id"]) for s in logged] == [(n, ids[n]) for n in chosen]
        assert all(row["text"][:9] in r["steps"][1]["prompt"] for row, r in samples(results))


def test_predict_only_runs_and_logs_every_step():
    results = evaluate(ScriptedLM(), "stance_demo_coda", limit=2, predict_only=True)
    assert [len(record["steps"]) for record in records(results)] == [6, 6]
    assert "macro_f1,none" not in results["results"]["stance_demo_coda"]


def test_results_record_the_version_data_and_wording(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(DEFAULT_WORDING.read_text().replace("A stance is", "Stance {{means}}"))
    usual = evaluate(ScriptedLM(), "stance_demo_fsp", limit=1, cache_requests=True)
    own = evaluate(
        ScriptedLM(),
        "stance_demo_fsp",
        limit=1,
        cache_requests=True,
        metadata={"stance_wording": str(path)},
    )
    assert records(own)[0]["steps"][0]["prompt"].startswith("Stance {means} the")
    assert task_record(own)["wording_hash"] != task_record(usual)["wording_hash"]
    assert task_record(own)["data_hash"] == task_record(usual)["data_hash"]
    assert (usual["versions"], usual["n-shot"]) == ({"stance_demo_fsp": 7}, {"stance_demo_fsp": 5})
    assert usual["results"]["stance_demo_fsp"]["macro_f1_stderr,none"] == "N/A"


def test_a_loaded_task_can_be_run_on_a_second_model():
    tasks = task_manager().load(["stance_demo_cot"])
    for word, label in (("for", "agree"), ("against", "disagree")):
        results = lm_eval.evaluate(ScriptedLM(lambda _, word=word: word), tasks, limit=2)
        assert [record["label"] for record in records(results)] == [label] * 2


def test_almost_no_valid_answers_is_said_with_samples(warnings_logged):
    evaluate(ScriptedLM(by_chance), "stance_demo_fsp")
    assert warnings_logged() == ""
    evaluate(ScriptedLM(lambda _: "reheatreheat"), "stance_demo_fsp")
    assert "ALMOST NO VALID ANSWERS (0 of 85)" in warnings_logged()
    assert "'reheatreheat'" in warnings_logged()


def test_groups_are_unweighted_means_and_tags_have_none(real_data):
    lm = ScriptedLM(by_chance)
    results = evaluate(lm, "stance_open", "stance_demo", limit=0.02)["results"]
    parts = [results[f"stance_{name}_fsp"] for name in ("semeval", "pheme", "srq")]
    mean = sum(part["macro_f1,none"] for part in parts) / 3
    error = sum(part["macro_f1_stderr,none"] ** 2 for part in parts) ** 0.5 / 3
    assert results["stance_open"]["macro_f1,none"] == pytest.approx(mean)
    assert results["stance_open"]["macro_f1_stderr,none"] == pytest.approx(error)
    assert "stance_demo" not in results


def by_lottery(prompt, word):
    """Likelihoods that vary by row, and all but always favour "for"."""
    return -random.Random(statement(prompt) + word).uniform(1, 2) - 3 * (word.strip() != "for")


@pytest.mark.parametrize(("scheme", "calls"), [("fsp", 1), ("cot", 2), ("coda", 6)])
def test_likelihood_tasks_equal_a_calculation_in_numpy(scheme, calls):
    task, lm = f"stance_demo_{scheme}_ll", ScriptedLM(likelihood=by_lottery)
    results = evaluate(lm, task, gen_kwargs="max_gen_toks=7")
    assert len(lm.calls) == calls  # the two filters share one run
    assert all(call[0][1]["max_gen_toks"] == 7 for call in lm.calls[:-1])
    assert [word for _, word in lm.calls[-1][:4]] == [" for", " against", " neutral", " unrelated"]

    words = np.exp([by_lottery(*request) for request in lm.calls[-1]]).reshape(85, 4)
    plain = np.column_stack([words[:, 0], words[:, 1], words[:, 2:].sum(1)])
    plain /= plain.sum(1, keepdims=True)
    for name, weights in (("none", plain), ("calibrated", plain / plain.mean(0))):
        logged = samples(results, filter_name=name)
        probabilities = [[record["probabilities"][s] for s in STANCES] for _, record in logged]
        assert probabilities == pytest.approx(weights / weights.sum(1, keepdims=True))
        gold, answers = [row["label"] for row, _ in logged], np.array(STANCES)[weights.argmax(1)]
        expected = f1_score(gold, answers, average="macro")
        assert results["results"][task][f"macro_f1,{name}"] == pytest.approx(expected)
        assert len(set(answers)) == (1 if name == "none" else 3)


@pytest.mark.parametrize("value", [float("nan"), float("-inf"), 0.0])
def test_meaningless_likelihoods_give_no_score(value):
    with pytest.raises(StanceError, match="no usable likelihoods"):
        evaluate(ScriptedLM(likelihood=lambda *_: value), "stance_demo_fsp_ll", limit=2)


def test_the_records_keep_their_formats():
    results = evaluate(ScriptedLM(likelihood=by_lottery), "stance_demo_cot_ll", limit=1)
    (record,) = records(results)
    assert (
        " ".join(record) == "format_version label status asked_again probabilities shortened steps"
    )
    assert [list(step) for step in record["steps"]] == [
        ["name", "prompt", "output"],
        ["name", "prompt", "log_likelihoods"],
    ]
    assert (record["format_version"], task_record(results)["format_version"]) == (3, 4)


def test_silence_earns_nothing_on_a_dataset_that_is_mostly_neutral(real_data):
    task = "stance_covid_task_only"
    scores = evaluate(ScriptedLM(lambda _: ""), task, limit=300)["results"][task]
    assert [scores[f"{name},none"] for name in ("acc", "macro_f1", "f_avg")] == [0, 0, 0]
    assert scores["macro_f1_paper,none"] == pytest.approx(0.32, abs=0.01)
