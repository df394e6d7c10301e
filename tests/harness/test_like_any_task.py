"""What a benchmark engineer expects of any lm-eval task: groups, YAML keys, loggers, no hook."""

import json
import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import datasets
import lm_eval
import pytest
import yaml
from lm_eval.config.evaluate_config import EvaluatorConfig
from lm_eval.config.task import TaskConfig
from lm_eval.loggers import EvaluationTracker
from lm_eval.loggers.wandb_logger import WandbLogger
from lm_eval.tasks import TaskManager
from sklearn.metrics import matthews_corrcoef

from lm_eval_stance import StanceError
from lm_eval_stance.harness import task_keys
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from tests.harness.test_task import by_chance, by_lottery
from tests.support import ScriptedLM, evaluate, records, samples, statement, task_record

ROWS = [
    {"text": f"post {n}", "target": "tax", "label": ("FAVOR", "against", "neutral")[n % 3], "n": n}
    for n in range(12)
]
HELPERS = """
def first_ten(docs):
    return docs.select(range(10))

def renamed(docs):
    return docs.rename_column("body", "text")

def length(doc, results):
    return {"letters": len(results[0]), "n": doc.get("n", 0)}

def rows(**_):
    import datasets
    return {"test": datasets.Dataset.from_json("rows.jsonl")}
"""
OWN = "dataset_path: json\ndataset_kwargs: {data_files: {test: rows.jsonl}}\n"


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def run(tmp_path, monkeypatch, no_environment_info):
    """Runs a file that includes one of ours and adds these lines."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hf")
    write_rows("rows.jsonl", ROWS)
    Path("helpers.py").write_text(HELPERS)

    def run(lines, base="demo/fsp", lm=None, task="mine", **options):
        text = f"include: {TASKS_FOLDER / base}.yaml\ntask: mine\ntag: []\n{lines}"
        Path("mine.yaml").write_text(text)
        folders = [str(tmp_path), str(TASKS_FOLDER / "demo")]
        manager = TaskManager(include_path=folders, include_defaults=False)
        lm = lm or ScriptedLM(by_chance, by_lottery)
        return lm_eval.simple_evaluate(lm, tasks=[task], task_manager=manager, **options)

    return run


def rows_of(results):
    return task_record(results)["rows"]


def first_prompt(results):
    return records(results)[0]["steps"][0]["prompt"]


def shows(text):
    return lambda results: text in first_prompt(results)


TRAIN = "dataset_path: json\ndataset_kwargs: {data_files: {test: rows.jsonl, more: more.jsonl}}\n"
# For each key that is honoured: lines that set it, and what must then hold.
WORKS = {
    "task": ("", lambda r: "mine" in r["results"]),
    "task_alias": ("task_alias: Mine", lambda r: r["results"]["mine"]["alias"] == "Mine"),
    "tag": ("", lambda r: not r["configs"]["mine"].get("tag")),
    "metadata": ("metadata: {stance_answer_tokens: 9}", lambda r: r["versions"]["mine"] == 7),
    "unsafe_code": ("unsafe_code: false", lambda r: rows_of(r) == 85),
    "generation_kwargs": (
        "generation_kwargs: {max_gen_toks: 9}",
        lambda r: task_record(r)["answer_tokens"] == 9 and "\n\n" not in until(r),
    ),
    "dataset_path": (OWN, lambda r: (rows_of(r), task_record(r)["dataset"]) == (12, "custom")),
    "dataset_kwargs": (
        "dataset_path: json\ndataset_kwargs: {data_files: rows.jsonl}",
        shows("post 0"),
    ),
    "dataset_name": ("dataset_name: demo\nstance_dataset: semeval", lambda r: rows_of(r) == 85),
    "custom_dataset": ("custom_dataset: !function helpers.rows", lambda r: rows_of(r) == 12),
    "process_docs": (
        "process_docs: !function helpers.first_ten",
        lambda r: (rows_of(r), task_record(r)["dataset"]) == (10, "demo (changed)"),
    ),
    "test_split": (TRAIN + "test_split: more", lambda r: rows_of(r) == 6),
    "validation_split": (
        TRAIN + "test_split: null\nvalidation_split: more",
        lambda r: rows_of(r) == 6,
    ),
    "training_split": (TRAIN + "training_split: more", shows("statement: other")),
    "fewshot_split": (TRAIN + "fewshot_split: more", shows("statement: other")),
    "num_fewshot": (
        "num_fewshot: 2",
        lambda r: (r["n-shot"]["mine"], first_prompt(r).count("statement: ")) == (2, 3),
    ),
    "metric_list": (
        "metric_list: [{metric: exact_match, aggregation: mean}, {metric: acc}]",
        lambda r: r["results"]["mine"]["exact_match,none"] == r["results"]["mine"]["acc,none"],
    ),
    "process_results": (
        OWN + "process_results: !function helpers.length",
        lambda r: r["results"]["mine"]["n,none"] == 5.5 and "macro_f1,none" in r["results"]["mine"],
    ),
    "filter_list": (
        "filter_list: [{name: f, filter: [{function: regex, regex_pattern: (against)}]}]",
        lambda r: (
            {each["label"] for each in records(r, filter_name="f")} == {"disagree", None}
            and r["results"]["mine"]["acc,f"] < r["results"]["mine"]["acc,none"]
        ),
    ),
}
REFUSED = {"repeats": 2, "output_type": "multiple_choice", "fewshot_config": {"sampler": "first_n"}}


def until(results):
    return results["samples"]["mine"][0]["arguments"][0][1]["until"]


@pytest.mark.parametrize("key", [field.name for field in fields(TaskConfig)])
def test_every_key_of_a_task_file_works_or_is_refused(run, key):
    write_rows("more.jsonl", [row | {"text": f"other {row['n']}"} for row in ROWS[:6]])
    if key in task_keys.HONOURED:
        lines, holds = WORKS[key]
        assert holds(run(lines))
    else:
        with pytest.raises(StanceError, match=f"cannot take {key}. {task_keys.REFUSED[key][:9]}"):
            run(yaml.safe_dump({key: REFUSED.get(key, "text")}))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("test_split: dev", "no split 'dev' for test_split. It has test, fewshot"),
        ("fewshot_split: dev", "no split 'dev' for fewshot_split"),
        ("colour: red", "cannot take colour"),
        ("dataset_kwargs: {a: 1}", "no dataset_path"),
        ("dataset_path: json\ndataset_kwargs: {data_files: absent.jsonl}", "Cannot load"),
        ("dataset_path: json\ndataset_kwargs: {data_files: numbers.jsonl}", "stance_label_map"),
        ("dataset_path: json\ndataset_kwargs: {data_files: bodies.jsonl}", "no text in row 1"),
        ("metric_list: [{metric: f1}]", "Cannot use the metrics"),
        ("metric_list: [{metric: macro_f1, aggregation: mean}]", "works out macro_f1 itself"),
        ("filter_list: [{name: none, filter: [{function: regex}]}]", "another name"),
        ("filter_list: [{name: f, filter: [{function: nope}]}]", "Cannot use the metrics or"),
        ("scheme: cot\nnum_fewshot: 3", "shows no demonstrations"),
        ("num_fewshot: -1", "from 0 to 100"),
    ],
)
def test_a_mistake_is_one_line_before_any_row(run, lines, message):
    write_rows("numbers.jsonl", [row | {"label": row["n"] % 3} for row in ROWS])
    write_rows("bodies.jsonl", [{"body": "a", "target": "t", "label": "for"}])
    lm = ScriptedLM()
    with pytest.raises(StanceError, match=message) as caught:
        run(lines, lm=lm)
    assert "\n" not in str(caught.value) and lm.calls == []


def test_own_rows_need_no_download_and_may_have_class_numbers(run):
    names = datasets.ClassLabel(names=["against", "favor"])
    rows = [{"body": f"post {n}", "target": "t", "label": n % 2} for n in range(8)]
    datasets.Dataset.from_list(rows).cast_column("label", names).to_parquet("rows.parquet")
    lines = "dataset_path: parquet\ndataset_kwargs: {data_files: rows.parquet}\n"
    lm = ScriptedLM(lambda prompt: ("denies", "supports")[int(statement(prompt)[-1]) % 2])
    results = run(lines + "process_docs: !function helpers.renamed", "pheme/context_analyze", lm)
    assert results["results"]["mine"]["macro_f1,none"] == 1
    assert '"supports" or "denies"' in first_prompt(results)
    assert [each["target"] for each in results["samples"]["mine"][:2]] == ["denies", "supports"]


@pytest.mark.parametrize("shots", [0, 1, 5, 8])
def test_a_group_sets_the_number_of_demonstrations_and_none_is_scored(run, shots):
    group = {"group": "g", "task": [{"task": "stance_demo_fsp", "num_fewshot": shots}]}
    Path("group.yaml").write_text(yaml.safe_dump(group))
    results = run("", task="g")
    shown = [line[11:] for line in first_prompt(results).split("\n") if line[:11] == "statement: "]
    assert (len(shown), results["n-shot"]["stance_demo_fsp"]) == (shots + 1, shots)
    assert not {statement(each["steps"][0]["prompt"]) for each in records(results)} & {*shown[:-1]}


def test_a_further_metric_equals_scikit_learns(run):
    results = run("metric_list: [{metric: mcc}]", "demo/fsp_ll", bootstrap_iters=0)
    gold, said = zip(
        *((row["label"], each["label"]) for row, each in samples(results)), strict=True
    )
    assert results["results"]["mine"]["mcc,none"] == pytest.approx(matthews_corrcoef(gold, said))


@pytest.mark.parametrize(("option", "turns"), [({}, 6), ({"fewshot_as_multiturn": False}, 1)])
def test_demonstrations_are_sent_in_turns_as_lm_eval_says_and_recorded(option, turns):
    results = evaluate(ScriptedLM(), "stance_demo_fsp", limit=1, apply_chat_template=True, **option)
    assert first_prompt(results).count("[user]") == turns
    assert first_prompt(results).count("stance:[assistant]") == turns
    assert task_record(results)["fewshot_as_multiturn"] == (turns > 1)
    plain = evaluate(ScriptedLM(), "stance_demo_fsp", limit=1, **option)
    assert not task_record(plain)["fewshot_as_multiturn"]


@pytest.mark.parametrize("task", ["stance_demo_fsp", "stance_demo_fsp_ll", "stance_demo_cot_ll"])
def test_lm_evals_loggers_make_sound_tables(task, tmp_path):
    tracker = EvaluationTracker(str(tmp_path))
    results = evaluate(ScriptedLM(by_chance, by_lottery), task, limit=9, evaluation_tracker=tracker)
    assert not [key for key in results["results"][task] if "stderr_stderr" in key]
    logged = results.pop("samples")
    table = WandbLogger._generate_dataset(None, logged[task], results["configs"][task])
    assert set(table.labels) <= {"for", "against", "neutral"}
    assert all(isinstance(each, str) for each in table.raw_predictions)
    assert all("label" in json.loads(each) for each in table.filtered_predictions)
    # The Hub reads the samples file as a dataset, whose columns must each have one type.
    tracker.save_results_aggregated(results, logged)
    tracker.save_results_samples(task, logged[task])
    (path,) = tmp_path.glob("*/samples*")
    assert len(datasets.Dataset.from_json(str(path), cache_dir=str(tmp_path))) == len(table)


def test_only_our_own_tasks_get_our_batch_size_and_any_gpu():
    def chosen(model, tasks):
        config = EvaluatorConfig(model=model, tasks=tasks)._configure()
        return config.batch_size, config.device

    assert chosen("hf", "stance_quick,stance_demo_fsp") == ("auto", None)
    assert chosen("sglang", ["stance_quick"])[0] == "auto"
    for tasks in ("stance_of_someone_else", "stance_demo_fsp,arc_easy", [{"task": "stance"}]):
        assert chosen("hf", tasks) == (1, "cuda:0")


def test_processes_that_must_all_do_the_same_work_are_refused(tiny_llama):
    with pytest.raises(StanceError, match="cannot run under tp_plan"):
        evaluate("hf", "stance_demo_fsp", model_args={"pretrained": tiny_llama, "tp_plan": "auto"})


def test_hf_without_a_model_says_what_to_add():
    with pytest.raises(StanceError, match="add --model_args pretrained=NAME"):
        evaluate("hf", "stance_demo_fsp")


OTHERS = {
    "choice": {"output_type": "multiple_choice", "doc_to_choice": ["a", "b"], "doc_to_target": 0},
    "written": {"doc_to_target": "label", "generation_kwargs": {"max_gen_toks": 4}},
    "likely": {"output_type": "loglikelihood", "doc_to_target": "label"},
    "rolling": {"output_type": "loglikelihood_rolling", "doc_to_target": "text"},
}


def test_a_leaderboard_is_the_same_with_the_hook_and_without(tiny_llama, stance):
    write_rows("rows.jsonl", ROWS)
    Path("mine").mkdir()
    for name, keys in OTHERS.items():
        config = yaml.safe_load(OWN) | {"task": name, "test_split": "test", "doc_to_text": "text"}
        Path(f"mine/{name}.yaml").write_text(yaml.safe_dump(config | keys))
    mean = [{"metric": "acc", "weight_by_size": False}]
    members = [*OTHERS, "stance_demo_fsp_ll"]
    group = {"group": "board", "task": members, "aggregate_metric_list": mean}
    Path("mine/board.yaml").write_text(yaml.safe_dump(group))
    folders = ["mine", stance("tasks --path").out.strip()]
    script = f"""
import json, lm_eval, sys
from lm_eval.tasks import TaskManager
manager = TaskManager(include_path={folders!r}, include_defaults=False)
found = lm_eval.simple_evaluate("hf", {{"pretrained": {tiny_llama!r}}}, ["board"], device="cpu",
    limit=6, bootstrap_iters=0, task_manager=manager)
sent = {{t: [[s["arguments"], s["resps"]] for s in own] for t, own in found["samples"].items()}}
json.dump([found["results"], sent, found.get("lm_eval_stance_version")], open(sys.argv[1], "w"))
"""
    for hook in "01":
        settings = os.environ | {"STANCE_PLUGIN": hook, "HF_DATASETS_CACHE": "hf"}
        done = subprocess.run(
            [sys.executable, "-c", script, hook], env=settings, capture_output=True
        )
        assert done.returncode == 0, done.stderr
    stock, hooked = (json.loads(Path(hook).read_text()) for hook in "01")
    assert stock[:2] == hooked[:2] and stock[2] is None and hooked[2]
    parts = [hooked[0][name]["acc,none"] for name in ("choice", "likely", "stance_demo_fsp_ll")]
    assert hooked[0]["board"]["acc,none"] == pytest.approx(sum(parts) / 3)
