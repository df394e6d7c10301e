"""Where the user has not chosen, stance requests get the fast setting, and other tasks stock's."""

from argparse import Namespace

import pytest
import torch
from lm_eval.api.instance import Instance
from lm_eval.api.registry import get_model
from lm_eval.config.evaluate_config import EvaluatorConfig

from lm_eval_stance.backends.hf import precision
from tests import tiny_models
from tests.support import evaluate, records, task_record

OTHER = [Instance("loglikelihood", {}, (f"Question {n}", " yes"), 0) for n in range(4)]


def watch(lm):
    """The rows and the number format of each pass."""
    passes = []
    embeddings = lm.model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, __, out: passes.append((len(out), out.dtype)))
    return passes


@pytest.mark.parametrize(
    ("options", "file", "batched"),
    [
        ({}, "", True),
        ({"tasks": ["stance_demo_fsp", "hellaswag"]}, "", True),
        ({"batch_size": "1"}, "", False),
        ({}, "batch_size: 1", False),
    ],
)
def test_batch_size(tiny_llama, tmp_path, options, file, batched):
    (tmp_path / "run.yaml").write_text(f"model: hf\ntasks: [stance_demo_fsp]\n{file}")
    config = EvaluatorConfig.from_cli(Namespace(config=str(tmp_path / "run.yaml"), **options))
    lm = get_model("hf")(tiny_llama, batch_size=config.batch_size)
    passes = watch(lm)
    evaluate(lm, "stance_demo_task_only_ll", limit=4)
    assert (max(rows for rows, _ in passes) > 1) == batched
    if "tasks" in options:
        passes.clear()
        lm.loglikelihood(OTHER)
        assert [rows for rows, _ in passes] == [1] * 4


@pytest.mark.parametrize(
    ("stored", "has_bfloat16", "options", "used"),
    [
        ("bfloat16", False, {}, "float32"),
        ("float16", True, {}, "float32"),
        ("bfloat16", True, {}, "bfloat16"),
        ("bfloat16", False, {"dtype": "bfloat16"}, "bfloat16"),
    ],
)
def test_number_format(tmp_path, monkeypatch, stored, has_bfloat16, options, used):
    monkeypatch.setattr(precision, "cpu_has_bfloat16", lambda: has_bfloat16)
    tiny_models.build("llama").to(getattr(torch, stored)).save_pretrained(tmp_path)
    tiny_models.tokenizer().save_pretrained(tmp_path)
    lm, chosen = (
        get_model("hf")(str(tmp_path), device="cpu", **o) for o in (options, {"dtype": used})
    )
    before, passes = lm.loglikelihood(OTHER), watch(lm)
    found, expected = (evaluate(each, "stance_demo_fsp_ll", limit=2) for each in (lm, chosen))
    assert {dtype for _, dtype in passes} == {getattr(torch, used)}
    assert (records(found), task_record(found)["dtype"]) == (records(expected), used)
    assert lm.loglikelihood(OTHER) == before
