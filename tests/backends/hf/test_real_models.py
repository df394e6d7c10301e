import pytest
import torch
from lm_eval.api.registry import get_model
from lm_eval.models.huggingface import HFLM
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from lm_eval_stance import StanceError
from tests import tiny_models
from tests.support import evaluate, records
from tests.tiny_models import reference_likelihood, reference_output

FLAN, SMOL = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
SHORT = {"stance_reasoning_tokens": 12, "stance_answer_tokens": 8}


def steps_of(results):
    return [
        step
        for task in results["samples"]
        for record in records(results, task)
        for step in record["steps"]
    ]


def test_the_stock_hf_gives_flans_own_answers_too():
    from lm_eval.models.huggingface import HFLM

    given, options = {"pretrained": FLAN}, {"limit": 4, "metadata": {"pretrained": FLAN}}
    stock = evaluate(HFLM(**given, device="cpu"), "stance_demo_fsp", **options)
    ours = evaluate(get_model("hf")(**given, device="cpu"), "stance_demo_fsp", **options)
    assert steps_of(stock) == steps_of(ours)


@pytest.mark.parametrize(("name", "chat"), [(FLAN, False), (SMOL, True)])
def test_logged_outputs_equal_plain_transformers(name, chat):
    auto = AutoModelForSeq2SeqLM if name == FLAN else AutoModelForCausalLM
    model = auto.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tasks = ("stance_demo_cot", "stance_demo_context_question_ll")
    runs = []
    for batch_size in (1, 8):
        lm = get_model("hf")(name, dtype="float32", device="cpu", batch_size=batch_size)
        runs.append(
            steps_of(evaluate(lm, *tasks, limit=3, metadata=SHORT, apply_chat_template=chat))
        )
    stop = [] if chat else ["\nentity:", "\nEntity:", "\nstatement:"]
    for alone, batched in zip(*runs, strict=True):
        prompt = alone["prompt"]
        if "output" in alone:
            budget = {"reasoning": 12, "follow-up": 32}.get(alone["name"], 8)
            assert alone == batched
            assert alone["output"] == reference_output(model, tokenizer, prompt, budget, stop)
        else:
            lead = "" if chat else " "
            for word in ("for", "unrelated"):
                expected = reference_likelihood(model, tokenizer, prompt, lead + word)
                for step in (alone, batched):
                    assert step["log_likelihoods"][word] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("how", ["name", "object", "peft", "peft object", "told to untie"])
def test_flan_t5_keeps_its_output_head(how, tmp_path):
    model = AutoModelForSeq2SeqLM.from_pretrained(FLAN)
    tokenizer = AutoTokenizer.from_pretrained(FLAN)
    head = model.lm_head.weight.clone()
    if "peft" in how:
        model = tiny_models.with_adapter(model, lora_alpha=0.1)
        model.save_pretrained(tmp_path)
    options = {"peft": str(tmp_path)} if how == "peft" else {}
    options |= {"tie_word_embeddings": False} if how == "told to untie" else {}
    lm = get_model("hf")(model if "object" in how else FLAN, device="cpu", **options)
    kept = lm.model.get_output_embeddings().weight
    assert torch.equal(kept, head[: len(kept)])  # lm-eval trims the vocabulary under `peft=`
    for step in steps_of(evaluate(lm, "stance_demo_context_analyze", limit=3)):
        assert step["output"] in ("for", "against", "neutral", "unrelated")
        assert step["output"] == reference_output(model, tokenizer, step["prompt"], 50)


@pytest.mark.parametrize("how", ["name", "peft", "rewrapped"])
def test_a_head_that_stock_hflm_overwrote_is_refused(how, tmp_path):
    options = {}
    if how == "peft":
        model = AutoModelForSeq2SeqLM.from_pretrained(FLAN)
        tiny_models.with_adapter(model).save_pretrained(tmp_path)
        options["peft"] = str(tmp_path)
    lm = HFLM(FLAN, device="cpu", **options)
    if how == "rewrapped":
        lm = get_model("hf")(lm.model)
    with pytest.raises(StanceError, match=r"overwritten.*get_model\('hf'\)"):
        evaluate(lm, "stance_demo_fsp", limit=1)


def test_a_model_that_really_is_tied_stays_tied():
    model = get_model("hf")(SMOL, device="cpu").model
    assert model.config.tie_word_embeddings
    assert model.lm_head.weight is model.get_input_embeddings().weight
