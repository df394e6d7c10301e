from types import SimpleNamespace

import pytest
from lm_eval.api.registry import get_model

from lm_eval_stance import StanceError
from lm_eval_stance.backends.lm import traits
from tests import tiny_models
from tests.support import ScriptedLM, evaluate, records

OPTIONS = {"limit": 2, "gen_kwargs": "max_gen_toks=4"}


@pytest.fixture
def run(tmp_path):
    return lambda lm, task="stance_demo_cot": evaluate(
        lm, task, use_cache=str(tmp_path / "cache"), **OPTIONS
    )


def load(folder, **options):
    return get_model("hf")(str(folder), device="cpu", **options)


def save_adapter(folder, **settings):
    tiny_models.with_adapter(tiny_models.build("llama"), **settings).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("task", ["stance_demo_coda", "stance_demo_cot_ll"])
def test_the_same_model_is_served_every_step(run, tiny_llama, tmp_path, task):
    adapter = save_adapter(tmp_path / "adapter")
    first = run(load(tiny_llama, peft=adapter), task)
    again = load(tiny_llama, peft=adapter, batch_size=3)
    again.model.get_input_embeddings().register_forward_pre_hook(lambda *_: pytest.fail("it ran"))
    assert records(run(again, task)) == records(first)


@pytest.mark.parametrize("change", ["weights", "dtype", "adapter", "retrained", "rescaled"])
def test_another_models_cache_is_refused_and_left_whole(run, tmp_path, change):
    folder, adapter = tiny_models.save("llama", tmp_path / "model"), tmp_path / "adapter"
    options = {"peft": save_adapter(adapter)} if change.startswith("re") else {}
    first = load(folder, **options)
    expected = records(run(first))
    if change == "weights":
        folder = tiny_models.save("llama", tmp_path / "other", seed=1)
    elif change == "dtype":
        options["dtype"] = "bfloat16"
    else:
        settings = {"lora_alpha": 99} if change == "rescaled" else {"seed": 1}
        options["peft"] = save_adapter(adapter, **settings)
    with pytest.raises(StanceError, match="another model, adapter or dtype"):
        run(load(folder, **options))
    assert records(run(first)) == expected


def test_an_adapter_that_is_switched_off_is_another_model(run, tiny_llama, tmp_path):
    lm = load(tiny_llama, peft=save_adapter(tmp_path / "adapter"))
    run(lm)
    with lm.model.disable_adapter(), pytest.raises(StanceError, match="another model"):
        run(lm)


def test_a_backend_like_vllm_is_known_by_its_arguments_and_files(run, tmp_path):
    def like_vllm(dtype="auto", max_num_seqs=8):
        lm = ScriptedLM()
        lm.model_args = {"model": "some/model", "dtype": dtype, "max_num_seqs": max_num_seqs}
        lm.lora_request = SimpleNamespace(lora_path=str(tmp_path / "adapter"))
        return lm

    save_adapter(tmp_path / "adapter")
    run(like_vllm())
    again = like_vllm(max_num_seqs=2)
    run(again)
    assert again.calls == []
    with pytest.raises(StanceError, match="another model"):
        run(like_vllm(dtype="float16"))
    save_adapter(tmp_path / "adapter", seed=1)
    with pytest.raises(StanceError, match="another model"):
        run(like_vllm())


def test_a_new_commit_under_the_same_name_is_another_model(tmp_path, monkeypatch):
    """As for vLLM, whose weights cannot be hashed."""
    options = {"limit": 1, "use_cache": str(tmp_path / "cache")}
    for commit in (None, "a", "a", None):  # the first is a cache that recorded none
        monkeypatch.setattr(traits, "hub_commit", lambda _, commit=commit: commit)
        evaluate(ScriptedLM(), "stance_demo_fsp", **options)
    monkeypatch.setattr(traits, "hub_commit", lambda _: "b")
    with pytest.raises(StanceError, match="another model"):
        evaluate(ScriptedLM(), "stance_demo_fsp", **options)
