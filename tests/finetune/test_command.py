import json

import pytest

from lm_eval_stance.backends.lm.loading import load_lm
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.cli.main import main
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.catalog import BENCHMARK
from stance_finetune.workspace import Workspace
from tests.finetune.jobs import recipe
from tests.support import changed, evaluate


@pytest.fixture
def finetune(tiny_llama, tmp_path, monkeypatch, no_environment_info):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.yaml").write_text(recipe().model_dump_json())
    start = f"finetune --model {tiny_llama} --recipe r.yaml --output out"
    return lambda options: main(changed(start, options).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Say what to train on"),
        ("--hold-out semevl", "Unknown dataset 'semevl'"),
        ("--train demo,semevaltest", "never trained on"),
        ("--train demo --hold-out demo", "No dataset is left"),
        ("--train demo --recipe best", "Unknown recipe 'best'"),
        ("--train demo --limit 5", "use --max-rows"),
        ("--train wtwt --hold-out demo", "--accept-terms"),
        ("--train demo --output r.yaml", "cannot be replaced"),
        ("--train demo --output r.yaml/out", "Cannot write"),
        ("--train demo --model-args float32", "key=value"),
    ],
)
def test_a_mistake_is_one_line_before_the_model_loads(
    finetune, options, message, capsys, monkeypatch, tmp_path
):
    monkeypatch.delattr("lm_eval_stance.backends.hf.lm.StanceHFLM")
    assert finetune(options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("out*"))


def test_nothing_is_overwritten_unasked_and_only_an_adapter_when_asked(finetune, tmp_path, capsys):
    adapter = tmp_path / "out/adapter_model.safetensors"
    assert finetune("--train demo") == 0
    first = adapter.read_bytes()
    assert finetune("--train demo --seed 1") == 1
    assert "already holds an adapter" in capsys.readouterr().err
    (tmp_path / "out/notes.txt").write_text("mine")
    assert finetune("--train demo --seed 1 --overwrite") == 1
    assert adapter.read_bytes() == first
    (tmp_path / "out/notes.txt").unlink()
    assert finetune("--train demo --seed 1 --overwrite") == 0
    assert adapter.read_bytes() != first
    assert "Seed 1" in (tmp_path / "out/README.md").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "r.yaml"]


def test_a_failed_overwrite_keeps_the_old_runs_checkpoints(finetune, tmp_path, monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt  # not a real SIGINT, which a background job ignores

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "publish", interrupt)
        assert finetune("--train demo") == 130
    saved = set(tmp_path.glob("out.partial/**/checkpoint-*"))
    assert finetune("--train demo --overwrite --model-args subfolder=mistyped") == 1
    assert saved and set(tmp_path.glob("out.partial/**/checkpoint-*")) == saved
    assert finetune("--train demo --seed 1") == 1
    assert "unfinished run with another seed" in capsys.readouterr().err
    assert finetune("--train demo --seed 1 --overwrite") == 0
    assert not (tmp_path / "out.partial").exists()


def test_two_runs_cannot_share_an_output(finetune, tmp_path, capsys):
    with Workspace(tmp_path / "out", {}, overwrite=False).claimed():
        assert finetune("--train demo") == 1
    assert "Another run" in capsys.readouterr().err


def test_a_token_is_not_written_into_the_adapter(finetune, tmp_path):
    assert finetune("--train demo --model-args token=hf_secret") == 0
    assert not any(b"hf_secret" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_all_folds_are_trained_and_scored_once(
    made_up_data, finetune, tmp_path, capsys, monkeypatch
):
    assert finetune("--hold-out all --limit 3") == 0
    table = capsys.readouterr().out
    cells = {line.split()[1]: line.split("|") for line in table.splitlines() if "| " in line}
    files = [json.loads(path.read_text()) for path in tmp_path.glob("out/results/*/results*")]
    assert len(files) == 12
    for results in files:
        ((task, scores),) = results["results"].items()
        column = 4 if "peft" in results["config"]["model_args"] else 3
        assert f"{scores['macro_f1,none']:.3f}" in cells[task.split("_")[1]][column]
    for name in BENCHMARK:
        record = json.loads((tmp_path / "out" / name / "stance_training.json").read_text())
        assert set(record["data_hashes"]) == set(BENCHMARK) - {name}

    monkeypatch.delattr("lm_eval_stance.backends.hf.lm.StanceHFLM")
    assert finetune("--hold-out all --limit 3") == 0
    assert capsys.readouterr().out == table
    assert finetune("--hold-out all --limit 3 --seed 1") == 1
    assert "trained with another seed" in capsys.readouterr().err


def test_a_labelled_file_can_be_trained_on_and_is_then_refused(finetune, tmp_path, tiny_llama):
    lines = [f"post {n};tax;{n % 3 - 1}" for n in range(45)]
    (tmp_path / "gold.csv").write_text("\n".join(["Tweet;Target;Label", *lines]))
    assert finetune("--train gold.csv") == 1
    assert finetune("--train gold.csv,demo --label-map=-1=disagree,0=none,1=pro") == 0
    record = json.loads((tmp_path / "out/stance_training.json").read_text())
    assert list(record["rows_seen"]) == ["gold.csv", "demo"]
    lm = load_lm(ModelSpec(tiny_llama, adapter="out"))
    metadata = {
        "stance_file": "gold.csv",
        "stance_label_map": {"-1": "con", "0": "none", "1": "pro"},
    }
    with pytest.raises(StanceError, match="trained on the posts"):
        evaluate(lm, "stance_custom_fsp", metadata=metadata)
