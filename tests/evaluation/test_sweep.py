import json
import os
import signal
import subprocess
import sys

import pytest

from lm_eval_stance.evaluation.sweep.plan import load_plan
from lm_eval_stance.evaluation.task_names import TaskNames
from lm_eval_stance.predictors import prompted
from tests import tiny_models
from tests.support import changed, evaluate, task_record

SCRIPTED = "sweep --backend scripted --model a"


def result_files(folder):
    return {path: json.loads(path.read_text()) for path in folder.glob("runs/[!.]*/results*")}


def test_each_model_loads_once_and_gives_lm_evals_own_scores(
    stance, tiny_llama, tmp_path, monkeypatch
):
    tiny_models.with_adapter(tiny_models.build("llama")).save_pretrained(tmp_path / "lora")
    load, loaded = prompted.load_lm, []
    monkeypatch.setattr(prompted, "load_lm", lambda spec: loaded.append(spec) or load(spec))
    tasks = "stance_demo_fsp_ll,stance_demo_task_only_ll"
    assert stance(f"sweep --model {tiny_llama} --adapter lora --tasks {tasks} --limit 6").code == 0
    assert [spec.adapter for spec in loaded] == [None, "lora"]
    files = result_files(tmp_path)
    assert len(files) == len(list(tmp_path.glob("runs/*/samples*"))) == 4
    for file, found in files.items():
        lm = load(loaded["peft" in found["config"]["model_args"]])
        ((task, scores),) = found["results"].items()
        expected = evaluate(lm, task, limit=6)
        assert scores == expected["results"][task]
        for key in ("versions", "n-shot", "n-samples"):
            assert found[key] == expected[key]
        record, harness = found["configs"][task]["metadata"]["stance_record"], task_record(expected)
        assert record["timing"]["seconds"] > 0 and record | {"timing": None} == harness
        (path,) = tmp_path.glob(f"runs/*/samples_{task}_{file.stem.removeprefix('results_')}.jsonl")
        for line, sample in zip(path.open(), expected["samples"][task], strict=True):
            ours = json.loads(line)
            assert ours["filtered_resps"][0] == sample["filtered_resps"][0]
            assert all(ours[key] == sample[key] for key in ("doc_id", "doc", "target", "filter"))

    tiny_models.with_adapter(tiny_models.build("llama"), seed=1).save_pretrained(tmp_path / "lora")
    stance(f"sweep --model {tiny_llama} --adapter lora --tasks {tasks} --limit 6")
    assert [spec.adapter for spec in loaded[2:]] == ["lora"]


@pytest.mark.parametrize(
    ("change", "runs_again"),
    [
        ("", False),
        ("--model b --model b", True),
        ("--batch-size 3 --model-args timeout=9", False),
        ("--limit 4", True),
        ("--apply-chat-template", True),
        ("--model-args revision=b", True),
        ("--gen-kwargs max_gen_toks=3", True),
        ("""--metadata '{"stance_answer_tokens": 3}'""", True),
    ],
)
def test_work_is_skipped_only_if_it_would_come_out_the_same(stance, scripted, change, runs_again):
    command = f"{SCRIPTED} --tasks stance_demo_fsp --limit 3"
    assert stance(command).code == stance(changed(command, change)).code == 0
    assert len(scripted.calls) == 1 + runs_again


def test_failures_are_listed_at_the_end_and_the_rest_is_done(stance, tiny_llama, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "s.yaml").write_text(f"""
        tasks: stance_demo_task_only_ll, stance_demo_cot
        limit: 2
        models:
          - ./broken
          - {{model: {tiny_llama}, model_args: max_length=290}}
        """)
    done = stance("sweep s.yaml")
    first, second, last = done.err.splitlines()[-3:]
    assert first.startswith("FAILED ./broken on 2 tasks: Cannot load")
    assert "on stance_demo_cot: The model's window" in second
    assert (done.code, len(result_files(tmp_path))) == (1, 1)
    assert "3 of 4 runs failed" in last


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tasks stance_demo_fps", "Did you mean stance_demo_fsp"),
        ("", "needs models and tasks"),
        ("--tasks stance_demo_fsp,stance_wtwt_fsp", "--accept-terms"),
        ("--tasks stance_demo_fsp --metadata stance", "takes JSON"),
        ("""--tasks stance_demo_fsp --metadata '{"stance_x": 1}'""", "Unknown --metadata key"),
        ("--tasks stance_demo_fsp --adapter b", "loads no adapters"),
        ("--tasks stance_custom_fsp", "stance_file"),
        (f"--tasks stance_demo_fsp --output {os.devnull}", "Cannot write"),
    ],
)
def test_a_mistake_stops_it_before_any_model_runs(stance, scripted, options, message):
    done = stance(f"{SCRIPTED} {options}")
    assert (done.code, scripted.calls, len(done.err.splitlines())) == (1, [], 1)
    assert message in done.err


def test_secrets_stay_out_of_the_results(stance, scripted, tmp_path):
    secrets = "api_key=hush,base_url=http://me:hush@127.0.0.1/v1?key=hush"
    assert stance(f"{SCRIPTED} --tasks stance_demo_fsp --limit 1 --model-args {secrets}").code == 0
    assert "hush" not in json.dumps(list(result_files(tmp_path).values()))


def test_a_dry_run_counts_what_a_run_then_sends(stance, scripted, tiny_llama, tmp_path):
    command = f"{SCRIPTED} --model-args tokenizer={tiny_llama} --limit 9 --tasks"
    scripted.reply = lambda prompt: "for" * prompt.endswith("stance:")
    total = stance(f"{command} stance_demo_coda,stance_demo_fsp --dry-run").out.splitlines()[3]
    assert not (tmp_path / "runs").exists()
    stance(f"{command} stance_demo_coda,stance_demo_fsp")
    prompts = [prompt for call in scripted.calls for prompt, _ in call]
    tokens = sum(len(tiny_models.tokenizer().encode(prompt)) for prompt in prompts)
    assert total.split()[:5] == ["total", "18", str(len(prompts)), "0", f"{tokens:,}"]


def test_the_papers_sweep_is_ten_models_on_42_tasks():
    plan = load_plan("paper", {"limit": 5})
    assert (len(plan.specs()), len(TaskNames().expand(plan.tasks)), plan.limit) == (10, 42, 5)
    assert len(TaskNames().expand(["stance_fsp", "stance_*_fsp"])) == 16


KILLED_RUN = """
import os, signal, sys
from lm_eval_stance.cli.main import main
from lm_eval_stance.evaluation import scoring

record = scoring.sample_record
def until_killed(prediction):
    if prediction.steps[0].name == "fsp":  # with its samples begun
        os.kill(os.getpid(), signal.SIGKILL)
    return record(prediction)
scoring.sample_record = until_killed
main(sys.argv[1:])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_sweep_resumes_without_redoing_finished_tasks(stance, tiny_llama, tmp_path):
    tasks = "stance_demo_task_only,stance_demo_fsp,stance_demo_cot"
    command = f"sweep --model {tiny_llama} --tasks {tasks} --limit 3 --gen-kwargs max_gen_toks=2"
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, *command.split()], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    (first,) = result_files(tmp_path)
    assert "1 tasks finished earlier, 2 to run" in stance(command).err
    assert len(result_files(tmp_path)) == 3 and first in result_files(tmp_path)
    assert stance("report runs").err == "" and not list(tmp_path.glob("runs/.*"))
