"""What large models need: fewer bits, a fixed date, the right GPU."""

import json
import os
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from lm_eval_stance import StanceError
from lm_eval_stance.backends import processes
from lm_eval_stance.backends.hf.lm import StanceHFLM
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.sweep.plan import load_plan
from lm_eval_stance.prompts.text import tidy
from tests import tiny_models
from tests.support import ScriptedLM, evaluate, records, task_record


@pytest.fixture
def wide_llama(tmp_path):
    """bitsandbytes works in blocks of 64 values."""
    folder = tmp_path / "model"
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "initializer_range": 0.1}
    tiny_models.build("llama", **sizes).save_pretrained(folder)
    tiny_models.tokenizer().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("bits", ["4bit", "8bit"])
def test_a_quantized_model_scores_as_in_plain_transformers(stance, wide_llama, bits):
    sweep = f"sweep --model {wide_llama} --tasks stance_demo_task_only_ll --limit 2"
    assert stance(f"{sweep} --quantize {bits}").code == 0
    (samples,) = Path("runs").glob("*/samples*")
    sample = json.loads(samples.read_text().splitlines()[0])
    (step,) = json.loads(sample["filtered_resps"][0])["steps"]
    nf4 = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
    errors = []
    for config in (BitsAndBytesConfig(**{f"load_in_{bits}": True}, **nf4), None):
        model = AutoModelForCausalLM.from_pretrained(wide_llama, quantization_config=config)
        reference = tiny_models.reference_likelihood(
            model, tiny_models.tokenizer(), step["prompt"], " against"
        )
        errors.append(abs(step["log_likelihoods"]["against"] - reference))
    assert errors[0] < errors[1] / 4
    assert stance(sweep).code == 0
    assert f"load_in_{bits}" in stance("report runs").out


def test_an_adapter_trains_on_a_4_bit_model_and_labels_with_or_without_it(stance, wide_llama):
    Path("posts.csv").write_text("text\nNo to this\n")
    train = f"finetune --model {wide_llama} --train demo --max-rows 16 --precision fp32"
    assert stance(f"{train} --quantize 4bit --output adapter").code == 0
    record = json.loads(Path("adapter/stance_training.json").read_text())
    assert record["model_args"] == {"load_in_4bit": True} and record["trained_tensors"] > 14
    label = f"label posts.csv --target tax --model {wide_llama} --scheme context_analyze_ll"
    options = ("--adapter adapter --quantize 4bit", "--adapter adapter", "--quantize 4bit")
    for number, each in enumerate(options):
        assert stance(f"{label} {each} --output {number}.csv").code == 0
    assert len({pd.read_csv(f"{number}.csv").stance_p_agree[0] for number in range(3)}) == 3


def test_a_template_that_asks_the_date_is_always_told_the_same_one():
    tokenizer = tiny_models.tokenizer("{{ strftime_now('%d %b %Y') }}" + tiny_models.CHAT_TEMPLATE)
    lm = StanceHFLM(tiny_models.build("llama"), tokenizer=tokenizer)
    options = {"limit": 1, "apply_chat_template": True, "gen_kwargs": "max_gen_toks=2"}
    results = evaluate(lm, "stance_demo_cot", **options)
    assert [step["prompt"][:11] for step in records(results)[0]["steps"]] == ["26 Jul 2024"] * 3
    assert task_record(results)["chat_template_date"] == "2024-07-26"
    for_other_tasks = lm.apply_chat_template([{"role": "user", "content": "?"}])
    assert for_other_tasks.startswith(datetime.now().strftime("%d %b %Y"))


@pytest.mark.parametrize(
    ("output", "label"),
    [
        ("<|channel|>analysis<|message|>against?assistant<|channel|>final<|message|>for", "agree"),
        ("analysisagainst?assistantfinalfor", "agree"),
        ("<|channel|>analysis<|message|>It is against.", None),
        ("analysisthe stance is against.", None),
    ],
)
def test_gpt_oss_is_read_from_its_final_channel_with_no_setting(output, label):
    lm = ScriptedLM(lambda prompt: "assistantfinalfor" if first not in prompt else output)
    first = tidy(load_splits(DATASETS["demo"]).test[0].text)
    lm.tokenizer = tiny_models.tokenizer(tiny_models.CHAT_TEMPLATE + "<|channel|><|message|>")
    results = evaluate(lm, "stance_demo_fsp", limit=3, apply_chat_template=True)
    assert records(results)[0]["label"] == label
    assert task_record(results)["answer_tokens"] > 2000


@pytest.mark.parametrize(("visible", "chosen"), [(None, "1"), ("4, 7", "7"), ("a,GPU-b", "GPU-b")])
def test_a_chosen_gpu_is_the_only_one_that_training_sees(stance, monkeypatch, visible, chosen):
    seen = []
    monkeypatch.setattr(processes, "_VISIBLE_AT_START", visible)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")

    def finetune(job, *_, **__):
        seen.append((job.setup.model.device, os.environ["CUDA_VISIBLE_DEVICES"]))
        raise StanceError("far enough")

    monkeypatch.setattr("stance_finetune.job.finetune", finetune)
    assert (
        "far enough" in stance("finetune --model any --train demo --output out --device cuda:1").err
    )
    assert seen == [("cuda", chosen)]
    if visible:
        with pytest.raises(StanceError, match="no cuda:2"):
            processes.confine_to("cuda:2")


def test_nothing_asks_after_a_gpu_before_vllm_forks(stance, scripted, monkeypatch):
    for module in (torch.cuda, torch.accelerator):
        for name in ("is_available", "device_count"):
            monkeypatch.setattr(module, name, lambda: pytest.fail("CUDA was touched"))
    Path("posts.csv").write_text("text\nNo to this\n")
    model = "--backend vllm --model any"
    assert stance(f"label posts.csv --target tax --output out.csv {model}").code == 0
    assert stance(f"sweep --tasks stance_demo_fsp --limit 2 {model}").code == 0


def test_the_papers_large_and_chat_models_have_what_they_need():
    specs = {spec.name.partition("/")[2]: spec for spec in load_plan("paper", {}).specs()}
    assert specs["falcon-40b-instruct"].args == {"dtype": "bfloat16", "parallelize": True}
    chatting = {name for name, spec in specs.items() if spec.apply_chat_template}
    assert chatting == {"Mistral-7B-Instruct-v0.1", "Llama-2-7b-chat-hf", "Llama-2-13b-chat-hf"}
