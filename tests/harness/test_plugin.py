"""The installed plugin, in fresh interpreters outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml
from lm_eval.api.registry import get_model
from lm_eval.tasks import TaskManager

from lm_eval_stance.backends.hf.lm import StanceHFLM
from lm_eval_stance.harness.plugin import TASKS_FOLDER


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


def test_the_stock_command_with_a_config_file(python, tmp_path):
    config = {
        "model": "hf",
        "model_args": {"pretrained": "google/flan-t5-small"},
        "tasks": ["stance_demo_cot"],
        "limit": 3,
        "metadata": {"stance_reasoning_tokens": 10},
    }
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(config))
    done = python("-m", "lm_eval", "--config", "run.yaml", "--log_samples", "--output_path", "out")
    assert done.returncode == 0, done.stderr
    assert "|macro_f1" in done.stdout and "batch_size: 1" not in done.stdout
    assert "fatal" not in done.stderr and "tie" not in done.stderr
    (results,) = tmp_path.glob("out/*/results*.json")
    task = json.loads(results.read_text())["configs"]["stance_demo_cot"]
    assert task["metadata"]["stance_record"]["reasoning_tokens"] == 10
    (log,) = tmp_path.glob("out/*/samples*.jsonl")
    logged = [json.loads(json.loads(line)["filtered_resps"][0]) for line in log.open()]
    assert [(len(r["steps"]), r["label"] is not None) for r in logged] == [(2, True)] * 3


def test_a_refusal_is_one_line_and_no_traceback(python, tiny_llama):
    model = f"pretrained={tiny_llama}"
    done = python("-m", "lm_eval", "--model_args", model, "--tasks", "stance_wtwt_fsp")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].endswith("run: stance data fetch wtwt --accept-terms")


def test_starting_python_imports_only_the_hook(python):
    code = "import sys; print(*sys.modules)"
    bare = python("-S", "-c", f"import site; {code}").stdout.split()
    hooked = python(
        "-S",
        "-c",
        f"import site, lm_eval_stance.harness.hook as h; h.install(); {code}",
        PYTHONPATH=str(TASKS_FOLDER.parent),
    ).stdout.split()
    ours = {"lm_eval_stance", "lm_eval_stance.harness", "lm_eval_stance.harness.hook"}
    assert set(hooked) - set(bare) == ours
    assert ours <= set(python("-c", code).stdout.split())


@pytest.mark.parametrize("earlier", ["", "import lm_eval.tasks, lm_eval.api.registry"])
def test_importing_us_is_enough_in_a_notebook_that_has_just_installed_us(python, earlier):
    # Without `site`, no .pth file is read.
    code = f"""{earlier}
import lm_eval_stance, lm_eval.tasks, lm_eval.api.registry
print(hasattr(lm_eval.api.registry.get_model, "__wrapped__"))
print(hasattr(lm_eval.tasks.TaskManager.__init__, "__wrapped__"))"""
    path = os.pathsep.join([str(TASKS_FOLDER.parent), sysconfig.get_path("purelib")])
    assert python("-S", "-c", code, PYTHONPATH=path).stdout.split() == ["True", "True"]


def test_the_plugin_can_be_turned_off(python):
    code = "from lm_eval.api.registry import get_model; print(hasattr(get_model, '__wrapped__'))"
    assert python("-c", code).stdout.strip() == "True"
    assert python("-c", code, STANCE_PLUGIN="0").stdout.strip() == "False"


@pytest.mark.parametrize("version", ["0.4.9.2", "0.5.0", "0.4.14.dev0"])
def test_an_lm_eval_that_we_cannot_patch_still_imports_with_one_message(python, tmp_path, version):
    (tmp_path / "lm_eval").mkdir()
    (tmp_path / "lm_eval/__init__.py").write_text(f"__version__ = {version!r}")
    (tmp_path / "lm_eval/tasks.py").touch()
    done = python("-c", "import lm_eval.tasks")
    assert done.returncode == 0
    (line,) = done.stderr.splitlines()
    assert line.startswith("The stance tasks do not work with")
    assert line.endswith("pip install 'lm-eval>=0.4.13,<0.5'")


def test_only_the_hf_backend_is_replaced():
    assert {get_model(name) for name in ("hf", "hf-auto", "huggingface")} == {StanceHFLM}
    assert get_model("dummy").__name__ == "DummyLM"


def test_lm_evals_tasks_and_the_users_are_still_found(tmp_path):
    (tmp_path / "own.yaml").write_text("task: stance_demo_cot")
    index = TaskManager(None, tmp_path).task_index
    assert {"hellaswag", "stance_semeval_fsp"} <= index.keys()
    assert index["stance_demo_cot"].yaml_path == tmp_path / "own.yaml"


def test_the_wheel_holds_the_hook_the_tasks_and_the_data_files(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=TASKS_FOLDER.parent, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    tasks = [*TASKS_FOLDER.glob("*/*.yaml"), *TASKS_FOLDER.glob("_*_yaml")]
    inside = [Path("tasks") / path.relative_to(TASKS_FOLDER) for path in tasks]
    inside += map(Path, ("datasets/demo.tsv", "prompts/wording.yaml"))
    inside += map(
        Path,
        ("evaluation/sweep/paper.yaml", "reporting/tables/paper.yaml", "reporting/assets/state.js"),
    )
    assert "stance_finetune/recipes/default.yaml" in names
    assert {"lm_eval_stance.pth", *(f"lm_eval_stance/{p.as_posix()}" for p in inside)} <= names
