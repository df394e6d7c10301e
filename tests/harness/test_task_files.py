import pytest

from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.evaluation.task_names import TaskNames
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from lm_eval_stance.harness.task_files import our_files
from lm_eval_stance.prompts.wording import SCHEMES
from tests.support import ScriptedLM, evaluate, samples, task_manager


def test_the_task_files_are_up_to_date():
    assert {path: path.read_text() for path in TASKS_FOLDER.glob("*/*.yaml")} == our_files()


def test_tags_and_groups():
    index = task_manager().task_index
    for suffix in ("", "_ll"):
        assert len(index[f"stance{suffix}"].tags) == 42
        assert index[f"stance_srq{suffix}"].tags == {f"stance_srq_{s}{suffix}" for s in SCHEMES}
        grouped = {task for s in SCHEMES for task in index[f"stance_{s}{suffix}"].cfg["task"]}
        assert grouped == index[f"stance{suffix}"].tags


@pytest.mark.usefixtures("quick_runs")
def test_every_task_runs_and_a_datasets_tasks_score_the_same_rows(real_data):
    lm = ScriptedLM(likelihood=lambda prompt, word: -len(word))
    results = evaluate(lm, "stance", "stance_ll", limit=3)
    rows = {
        (task.split("_")[1], tuple(row["id"] for row, _ in samples(results, task)))
        for task in results["results"]
    }
    assert (len(results["results"]), len(rows)) == (84, 6)


def test_lm_eval_and_sweeps_agree_on_the_names_and_the_version():
    manager = task_manager()
    assert set(manager.all_subtasks) == set(map(str, TaskNames().expand(["*", "*custom*"])))
    assert set(manager.all_tags) == TaskNames().tags.keys()
    assert manager.task_index["stance_demo_fsp"].cfg["metadata"]["version"] == TASK_VERSION
