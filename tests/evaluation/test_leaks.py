import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from huggingface_hub import ModelCard
from lm_eval.api.registry import get_model
from lm_eval.loggers import EvaluationTracker
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from lm_eval_stance.backends.adapters.files import with_vllm_rank
from lm_eval_stance.backends.adapters.training_record import parse_record
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.tables.leaderboard import leaderboard
from stance_finetune.job import finetune
from tests import tiny_models
from tests.finetune.jobs import job
from tests.support import ScriptedLM, evaluate, task_record

pytestmark = pytest.mark.usefixtures("quick_runs")
LEAK = {"stance_allow_leak": True}


@pytest.fixture(scope="module")
def adapter(tiny_llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "adapter"
    finetune(job(tiny_llama), folder)
    return str(folder)


def hf(model, **arguments):
    return get_model("hf")(model, device="cpu", **arguments)


def wrapped(model):
    return hf(model, tokenizer=tiny_models.tokenizer())


def as_peft_model(base, adapter):
    return wrapped(PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), adapter))


def as_loaded_by_transformers(base, adapter):
    model = AutoModelForCausalLM.from_pretrained(base)
    model.load_adapter(adapter)
    return wrapped(model)


def as_merged_in_place(base, adapter):
    lm = as_peft_model(base, adapter)
    lm.model.merge_adapter()
    return lm


def as_vllm(base, adapter):
    """The two attributes that lm-eval's VLLM class sets."""
    lm = ScriptedLM()
    lm.lora_request = SimpleNamespace(lora_path=adapter)
    lm._config = SimpleNamespace(name_or_path=base)
    return lm


WAYS = [lambda base, adapter: hf(base, peft=adapter), as_peft_model, as_vllm]
WAYS += [as_loaded_by_transformers, as_merged_in_place]


def run(lm, task="stance_demo_task_only", **options):
    return task_record(evaluate(lm, task, limit=1, gen_kwargs="max_gen_toks=1", **options))


@pytest.mark.parametrize("load", WAYS)
def test_training_rows_are_refused_unless_the_override_is_recorded(load, tiny_llama, adapter):
    lm = load(tiny_llama, adapter)
    for metadata in (None, {"stance_allow_leak": "false"}, {"stance_allow_mismatch": True}):
        with pytest.raises(StanceError, match="trained on the posts of 14 of its 85 rows"):
            run(lm, metadata=metadata)
    record = run(lm, metadata=LEAK)
    (about,) = record["adapters"]
    assert record["overrides"] == ["stance_allow_leak"]
    assert (about["leaked_rows"], about["training_data"]) == (14, "recorded")  # 8, and 6 validated


@pytest.mark.parametrize("load", WAYS)
def test_another_base_model_is_refused(load, adapter, tmp_path):
    lm = load(tiny_models.save("llama", tmp_path, seed=1), adapter)
    with pytest.raises(StanceError, match="this is another model"):
        run(lm, metadata=LEAK)
    (about,) = run(lm, metadata=LEAK | {"stance_allow_mismatch": True})["adapters"]
    assert "another model" in about["mismatch"]


@pytest.mark.parametrize(("name", "changes"), [("llama", {"hidden_size": 64}), ("gpt2", {})])
def test_a_base_model_of_another_shape_names_the_right_one(
    name, changes, adapter, tiny_llama, tmp_path
):
    tiny_models.build(name, **changes).save_pretrained(tmp_path)
    with pytest.raises(StanceError, match=f"trained on {tiny_llama}, and does not fit"):
        hf(str(tmp_path), peft=adapter, tokenizer=tiny_llama)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_base_model_is_known_in_any_folder_and_dtype(dtype, tiny_llama, adapter, tmp_path):
    moved = str(shutil.copytree(tiny_llama, tmp_path / "moved"))
    (about,) = run(hf(moved, peft=adapter, dtype=dtype), metadata=LEAK)["adapters"]
    assert (about["mismatch"], about["training_data"]) == (None, "recorded")


def test_the_chat_template_must_be_trainings(tiny_llama, adapter, tmp_path):
    with pytest.raises(StanceError, match="without the chat template"):
        run(hf(tiny_llama, peft=adapter), metadata=LEAK, apply_chat_template=True)
    finetune(job(tiny_llama, chat=True), tmp_path / "chat")
    lm = hf(tiny_llama, peft=str(tmp_path / "chat"))
    with pytest.raises(StanceError, match="with the chat template"):
        run(lm, metadata=LEAK)
    assert run(lm, metadata=LEAK, apply_chat_template=True)["adapters"][0]["mismatch"] is None
    lm.tokenizer.chat_template = "Now: " + tiny_models.CHAT_TEMPLATE
    with pytest.raises(StanceError, match="another chat template"):
        run(lm, metadata=LEAK, apply_chat_template=True)


def test_the_tasks_named_as_clean_run(real_data, tiny_llama, tmp_path):
    finetune(replace(job(tiny_llama), train=(DATASETS["semeval"],)), tmp_path / "a")
    lm = hf(tiny_llama, peft=str(tmp_path / "a"))
    with pytest.raises(StanceError, match="Clean tasks") as caught:
        run(lm, "stance_semeval_cot_ll")
    assert "stance_semevaltest_*" in str(caught.value)
    assert "stance_semeval_*" not in str(caught.value)
    assert run(lm, "stance_semevaltest_fsp")["adapters"][0]["leaked_rows"] == 0


@pytest.mark.parametrize("load", WAYS)
def test_another_trainers_adapter_runs_as_not_stated(load, tiny_llama, tmp_path, warnings_logged):
    tiny_models.with_adapter(tiny_models.build("llama")).save_pretrained(tmp_path)
    (about,) = run(load(tiny_llama, str(tmp_path)))["adapters"]
    assert (about["training_data"], about["leaked_rows"]) == ("not stated", None)
    assert "training data is not stated" in warnings_logged()


def test_an_adapter_trained_further_keeps_its_guard_and_becomes_not_stated(
    tiny_llama, adapter, tmp_path
):
    model = as_peft_model(tiny_llama, adapter).model
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter += 0.01 * ("lora_B" in name)
    model.save_pretrained(tmp_path)  # without the record's file
    lm = hf(tiny_llama, peft=str(tmp_path))
    with pytest.raises(StanceError, match="trained on the posts"):
        run(lm)
    assert run(lm, metadata=LEAK)["adapters"][0]["training_data"] == "not stated"


def without(file, part):
    tensors = load_file(file)
    lost = [name for name in tensors if part in name]
    save_file({name: each for name, each in tensors.items() if name not in lost}, file)
    assert 0 < len(lost) < len(tensors)


@pytest.mark.parametrize("part", ["layers.1.", "layers.0.self_attn.k_proj.lora_B"])
@pytest.mark.parametrize("load", WAYS)
def test_an_adapter_with_missing_weights_is_refused(load, part, tiny_llama, adapter, tmp_path):
    folder = shutil.copytree(adapter, tmp_path / "a")
    without(folder / "adapter_model.safetensors", part)
    with pytest.raises(StanceError, match="lacks some weights"):
        run(load(tiny_llama, str(folder)), metadata=LEAK | {"stance_allow_mismatch": True})


@pytest.mark.parametrize("fault", ["adapter", "deeper adapter", "model"])
def test_anyones_missing_weights_stop_a_task_and_a_job(fault, stance, tmp_path):
    model = tiny_models.save("llama", tmp_path / "model")
    layers = 3 if fault == "deeper adapter" else 2
    tiny_models.with_adapter(tiny_models.build("llama", num_hidden_layers=layers)).save_pretrained(
        "a"
    )
    if file := {"adapter": "a/adapter_model", "model": "model/model"}.get(fault):
        without(f"{file}.safetensors", "layers.1.mlp")
    with pytest.raises(StanceError, match="lacks some weights"):
        run(hf(model, peft="a"))
    (tmp_path / "p.csv").write_text("text\nYes")
    done = stance("label p.csv --target t --model model --adapter a --output o.csv")
    assert done.code == 1 and "lacks some weights" in done.err


def test_a_base_model_or_a_disabled_adapter_has_nothing_to_leak(tiny_llama, adapter):
    assert run(hf(tiny_llama))["adapters"] == []
    lm = as_peft_model(tiny_llama, adapter)
    with lm.model.disable_adapter():
        assert run(lm)["adapters"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "Cannot read"), ('{"format_version": 99}', "Upgrade"), ("{}", "is missing")],
)
def test_a_record_that_cannot_be_read_is_refused(text, message, tiny_llama, adapter, tmp_path):
    folder = shutil.copytree(adapter, tmp_path / "a")
    (folder / "stance_training.json").write_text(text)
    with pytest.raises(StanceError, match=message):
        run(hf(tiny_llama, peft=str(folder)))


def test_a_version_1_record_still_opens_and_knows_its_posts():
    text = Path(__file__).parents[1].joinpath("stored/training_record_v1.json").read_text()
    record = parse_record(text, "stored")
    assert json.loads(record.model_dump_json(include=set(json.loads(text)))) == json.loads(text)
    assert "A  stored POST https://t.co/x" in record.seen and "Another post" not in record.seen


def declared(names, task="stance_demo_task_only"):
    return run(ScriptedLM(), task, metadata={"stance_trained_on": names})


def test_nothing_is_claimed_of_a_model_that_may_have_been_merged():
    record = run(ScriptedLM())
    assert (record["training_data"], record["leaked_rows"]) == ("not stated", None)
    assert declared([])["training_data"] == "declared"


@pytest.mark.parametrize(
    ("names", "task", "track"),
    [
        (["semeval"], "semevaltest_fsp", "in-domain"),
        ("SemEval, vast", "vast_fsp", "in-domain"),
        (["pheme"], "quick_pheme", "in-domain"),
        (["semeval", "me/my-data"], "pheme_fsp", "zero-shot"),
        (["semeval"], "semeval_fsp", None),
        (["pheme"], "pheme_fsp", None),
        (["semevaltest"], "semevaltest_fsp", None),
    ],
)
def test_a_declaration_gives_the_track_or_a_refusal(real_data, names, task, track):
    if track:
        record = declared(names, f"stance_{task}")
        assert (record["track"], record["leaked_rows"]) == (track, 0)
    else:
        with pytest.raises(StanceError, match="trained on the posts"):
            declared(names, f"stance_{task}")


@pytest.mark.parametrize("names", [["semval"], 5, [1], True])
def test_a_misspelt_declaration_is_refused(names):
    with pytest.raises(StanceError, match="stance_trained_on"):
        declared(names)


def test_a_model_that_saw_a_part_of_the_suite_gets_the_others_and_no_mean(real_data, tmp_path):
    tracker, metadata = EvaluationTracker(str(tmp_path)), {"stance_trained_on": ["quick_pheme"]}
    results = evaluate(ScriptedLM(), "stance_quick", metadata=metadata, evaluation_tracker=tracker)
    scored = {name for name, each in results["results"].items() if each["macro_f1,none"] >= 0}
    assert len(scored) == 5 and not scored & {"stance_quick", "stance_quick_pheme"}
    tracker.save_results_aggregated(results, results.pop("samples"))
    report = build_report([tmp_path])
    assert not report.boards[0].ranked
    assert "missing" in leaderboard(report, report.boards[0]).rows[-1]


def test_an_adapter_from_the_hub_loads_on_a_pinned_base(tiny_llama, adapter, monkeypatch):
    def download(name, revision=None, **_):
        if revision:
            raise huggingface_hub.errors.LocalEntryNotFoundError("no such revision")
        return adapter

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    lm = hf(tiny_llama, peft="someone/adapter", revision="abc123")
    assert run(lm, metadata=LEAK)["adapters"][0]["training_data"] == "recorded"


@pytest.mark.parametrize(("rank", "room"), [(8, None), (16, None), (17, 32), (64, 64), (300, 320)])
def test_vllm_gets_room_for_an_adapters_rank(tmp_path, rank, room):
    (tmp_path / "adapter_config.json").write_text(f'{{"r": {rank}}}')
    given = {"lora_local_path": str(tmp_path)}
    assert with_vllm_rank(given).get("max_lora_rank") == room
    assert with_vllm_rank(given | {"max_lora_rank": 1})["max_lora_rank"] == 1


def test_our_own_pheme_adapter_gets_the_whole_quick_suite(real_data, tiny_llama, tmp_path):
    finetune(replace(job(tiny_llama), train=(DATASETS["pheme"],)), tmp_path / "a")
    record = run(hf(tiny_llama, peft=str(tmp_path / "a")), "stance_quick_pheme")
    assert (record["track"], record["training_data"], record["leaked_rows"]) == (
        "in-domain",
        "recorded",
        0,
    )
    assert ModelCard.load(tmp_path / "a/README.md").data.eval_results[0].dataset_type == "pheme"
