import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from lm_eval.api.registry import get_model
from transformers import AutoTokenizer, MambaConfig, MambaForCausalLM

from lm_eval_stance.backends.hf import engine
from lm_eval_stance.backends.hf.teaching import Teacher
from lm_eval_stance.backends.lm.loading import chat_of, load_lm
from lm_eval_stance.backends.lm.model import HarnessModel
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from stance_finetune import trainer
from stance_finetune.job import finetune
from stance_finetune.learner import Learner
from stance_finetune.lora import add_adapter
from stance_finetune.students.answer_loss import AnswerExample, answer_loss, collate
from stance_finetune.students.student import examples_of
from tests import tiny_models
from tests.finetune.jobs import job, recipe, weights
from tests.support import evaluate, in_two_processes, records

T5, SMOL = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "stance_demo_context_analyze"
DROPOUT = {"dropout": 0.3, "base_dropout": True}


def loaded(spec):
    lm = load_lm(spec)
    return HarnessModel(lm, chat_of(spec, lm), spec)


@pytest.mark.parametrize(
    ("name", "chat", "answer"),
    [(T5, False, "{}</s>"), (SMOL, False, " {}<|im_end|>"), (SMOL, True, "{}<|im_end|>")],
)
def test_training_shows_the_tokens_that_the_task_does(name, chat, answer, monkeypatch):
    student = Learner(job(name, chat).setup).student
    model = student._asked
    demo, shown = DATASETS["demo"], []

    def note_rows(lm, rows, *_, **__):
        shown.extend(list(row) for row in rows)
        return enumerate([lm.tok_encode("for")] * len(rows))

    monkeypatch.setattr(engine, "in_batches", note_rows)
    evaluate(model.backend, TASK, apply_chat_template=chat)
    rows = load_splits(demo).test
    examples = examples_of(student, [(demo, row) for row in rows])
    assert [example.prompt for example in examples] == shown
    answers = [model.backend.tokenizer.decode(example.answer) for example in examples]
    assert answers == [answer.format(demo.words.word_for(row.label)) for row in rows]


def test_a_chat_model_learns_the_token_that_ends_its_turn(tmp_path):
    tiny_models.build("llama", eos_token_id=[1, 2]).save_pretrained(tmp_path)
    template = tiny_models.CHAT_TEMPLATE.replace("</s>", "<|turn|>\n")
    tiny_models.tokenizer(template).save_pretrained(tmp_path)
    for chat, end in ((True, 2), (False, 1)):
        _, answer = Teacher(loaded(job(str(tmp_path), chat).setup.model)).tokens("Q:", "for")
        assert answer[-1] == end


@pytest.mark.parametrize("name", ["llama", "gpt2", "t5", "bart"])
def test_the_loss_is_on_the_answer_and_end_token_alone(name):
    model = tiny_models.build(name)
    seq2seq = model.config.is_encoder_decoder
    examples = [AnswerExample([5, 6, 7, 8, 9], [10, 1]), AnswerExample([11, 12], [13, 14, 15, 1])]

    def reference(example):
        inputs = example.prompt + ([] if seq2seq else example.answer)
        labels = ([] if seq2seq else [-100] * len(example.prompt)) + example.answer
        mean = model(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss
        return mean.item() * len(example.answer)

    loss = answer_loss(model, model, collate(examples, encoder_decoder=seq2seq))
    assert loss.item() == pytest.approx(sum(map(reference, examples)) / 2, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "projections", "attention_layers"),
    [
        ("llama", {"q_proj", "k_proj", "v_proj", "o_proj"}, 2),
        ("phi", {"q_proj", "k_proj", "v_proj", "dense"}, 2),
        ("falcon", {"query_key_value", "dense"}, 2),
        ("gpt2", {"c_attn", "c_proj"}, 2),
        ("t5", {"q", "k", "v", "o"}, 6),
    ],
)
def test_every_attention_projection_and_nothing_else_is_adapted(
    name, projections, attention_layers
):
    adapted = add_adapter(tiny_models.build(name), recipe()).targeted_module_names
    assert {each.rpartition(".")[2] for each in adapted} == projections
    assert len(adapted) == len(projections) * attention_layers


def test_layers_that_the_model_lacks_are_refused():
    mamba = MambaForCausalLM(MambaConfig(hidden_size=8, num_hidden_layers=1, vocab_size=20))
    with pytest.raises(StanceError, match=r"no 'attention' layers.*in_proj"):
        add_adapter(mamba, recipe())
    with pytest.raises(StanceError, match="no 'v_prj' layers"):
        add_adapter(tiny_models.build("llama"), recipe(layers=["q_proj", "v_prj"]))


@pytest.mark.parametrize(("name", "chat"), [(T5, False), (SMOL, True)])
def test_the_harness_answers_as_the_trainers_own_model_does(name, chat, tmp_path):
    own = finetune(job(name, chat, learning_rate=2e-3, validation_rows=2), tmp_path / "adapter")
    lm = get_model("hf")(name, peft=str(tmp_path / "adapter"), device="cpu", dtype="float32")
    options = {"limit": 4, "apply_chat_template": chat, "gen_kwargs": "max_gen_toks=5"}
    results = evaluate(lm, TASK, f"{TASK}_ll", metadata={"stance_allow_leak": True}, **options)
    tokenizer = AutoTokenizer.from_pretrained(name)
    for record in records(results, TASK):
        (step,) = record["steps"]
        assert step["output"] == tiny_models.reference_output(own, tokenizer, step["prompt"], 5)
    (step,) = records(results, f"{TASK}_ll")[0]["steps"]

    def likelihood():
        return tiny_models.reference_likelihood(own, tokenizer, step["prompt"], "against")

    assert step["log_likelihoods"]["against"] == pytest.approx(likelihood(), abs=5e-3)
    with own.disable_adapter():
        assert step["log_likelihoods"]["against"] != pytest.approx(likelihood(), abs=0.05)


def test_the_seed_alone_decides_the_adapter(tiny_llama, tmp_path):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        finetune(job(tiny_llama, seed=seed, **DROPOUT), tmp_path / folder)
    a, b, c = ((tmp_path / each / "adapter_model.safetensors").read_bytes() for each in "abc")
    assert a == b != c


def test_training_lowers_the_loss_and_keeps_the_best_step(tiny_llama, tmp_path):
    finetune(job(tiny_llama, max_rows=88, evaluate_every=5), tmp_path / "a")
    record = json.loads((tmp_path / "a/stance_training.json").read_text())
    losses = record["validation_losses"]
    assert list(losses) == ["5", "10", "15", "20", "22"]
    assert losses[str(record["best_step"])] == min(losses.values()) < 0.9 * losses["5"]
    assert sum(record["rows_seen"]["demo"].values()) == 88


def test_training_stops_when_patience_runs_out(tiny_llama, tmp_path, monkeypatch):
    losses, kept = iter([3.0, 1.0, 2.0, 2.0]), []

    def scripted(self, **_):
        kept.append({n: p.clone() for n, p in self.model.named_parameters() if p.requires_grad})
        self.log(metrics := {"eval_loss": next(losses)})
        self.control.should_evaluate = False
        return metrics

    monkeypatch.setattr(trainer.RecipeTrainer, "evaluate", scripted)
    model = finetune(job(tiny_llama, max_rows=80, evaluate_every=2, patience=2), tmp_path / "a")
    record = json.loads((tmp_path / "a/stance_training.json").read_text())
    assert (record["best_step"], sum(record["rows_seen"]["demo"].values())) == (4, 32)
    assert all(torch.equal(model.get_parameter(name), kept[1][name]) for name in kept[1])


def test_a_loss_that_is_not_finite_leaves_nothing(tiny_llama, tmp_path):
    with pytest.raises(StanceError, match="The loss is nan at step"):
        finetune(job(tiny_llama, learning_rate=1e30, max_rows=40), tmp_path / "a")
    assert list(tmp_path.iterdir()) == []


def test_mixed_precision_keeps_the_adapter_in_float32(tiny_llama, tmp_path):
    model = finetune(job(tiny_llama, precision="bf16"), tmp_path / "a")
    assert model.dtype == torch.bfloat16
    assert {tensor.dtype for tensor in weights(tmp_path / "a").values()} == {torch.float32}


def test_two_processes_train_the_adapter_that_one_does(tiny_llama, tmp_path):
    chosen = job(tiny_llama, max_rows=24, evaluate_every=4, rows_at_once=1)
    (tmp_path / "r.yaml").write_text(chosen.setup.recipe.model_dump_json())
    command = "finetune --train demo --recipe r.yaml --precision fp32 --output two --model"
    in_two_processes("lm_eval_stance", *command.split(), tiny_llama, cwd=tmp_path)
    finetune(chosen, tmp_path / "one")
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-3, rtol=0
    )


KILLED_RUN = f"""
import os, pathlib, signal, sys
from stance_finetune import job as jobs, trainer
from tests.finetune.jobs import job

save = trainer.RecipeTrainer._save_rng_state
def until_killed(self, folder):
    if self.state.global_step == 6:  # halfway through writing the third checkpoint
        os.kill(os.getpid(), signal.SIGKILL)
    save(self, folder)
trainer.RecipeTrainer._save_rng_state = until_killed
chosen = job(sys.argv[1], max_rows=32, evaluate_every=2, **{DROPOUT})
jobs.finetune(chosen, pathlib.Path(sys.argv[2]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_adapter(tiny_llama, tmp_path, monkeypatch):
    command = [sys.executable, "-c", KILLED_RUN, tiny_llama, tmp_path / "resumed"]
    killed = subprocess.run(command, cwd=TASKS_FOLDER.parent, capture_output=True, timeout=300)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert not (tmp_path / "resumed").exists()

    settings = {"max_rows": 32, "evaluate_every": 2, **DROPOUT}
    with pytest.raises(StanceError, match="unfinished run with another seed"):
        finetune(job(tiny_llama, seed=5, **settings), tmp_path / "resumed")
    finetune(job(tiny_llama, **settings), tmp_path / "unbroken")
    step, steps = trainer.RecipeTrainer.training_step, []
    monkeypatch.setattr(
        trainer.RecipeTrainer, "training_step", lambda *a: steps.append(1) or step(*a)
    )
    finetune(job(tiny_llama, **settings), tmp_path / "resumed")
    assert len(steps) == 4
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "unbroken"]


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_gradient_checkpointing_keeps_less_and_trains_the_same_adapter(name, tmp_path):
    model, kept = tiny_models.save(name, tmp_path / "model"), []

    def count(tensor):
        kept[-1] += tensor.numel()
        return tensor

    for folder in ("usual", "recomputed"):
        kept.append(0)
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            finetune(job(model, gradient_checkpointing=folder != "usual"), tmp_path / folder)
    torch.testing.assert_close(weights(tmp_path / "recomputed"), weights(tmp_path / "usual"))
    assert kept[1] < kept[0] / 2
