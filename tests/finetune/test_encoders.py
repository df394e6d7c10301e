"""Training NLI models, stance classifiers and plain encoders."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from peft import PeftModel
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import lm_eval_stance
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.stances import STANCES, TWO_STANCES
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli_readings import reading_named
from lm_eval_stance.prompts.wording import load_wording
from stance_finetune import head, trainer
from stance_finetune.job import finetune
from stance_finetune.learner import Learner
from stance_finetune.lora import last_layer
from stance_finetune.students.student import examples_of, predict
from tests import tiny_models
from tests.finetune.jobs import job, weights
from tests.packed_reference import packed_logits
from tests.support import in_two_processes

ROWS = load_splits(DEMO).test
FRAME = pd.DataFrame([row.doc for row in ROWS[:6]])
P_COLUMNS = [f"stance_p_{stance}" for stance in STANCES]
KINDS = {
    "deberta nli": (tiny_models.NLI_2, "deberta-v2"),
    "roberta nli": (tiny_models.NLI_3, "roberta"),
    "bart nli": (tiny_models.NLI_3, "bart"),
    "bert classifier": (["NONE", "AGAINST", "FAVOR"], "bert"),
    **{f"plain {name}": (None, name) for name in ("deberta-v2", "bert", "roberta")},
}
TOP_HALF = {"layers": "all-linear", "top_share": 0.5}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        name: tiny_models.save_classifier(tmp_path_factory.mktemp("encoder"), *kind)
        for name, kind in KINDS.items()
    }


def plain_peft_probabilities(base, adapter, kind):
    """With no code of ours but the NLI rule and its hypotheses."""
    labels = {"num_labels": 3} if "plain" in kind else {}
    loaded = AutoModelForSequenceClassification.from_pretrained(base, **labels)
    model, tokenizer = (
        PeftModel.from_pretrained(loaded, adapter),
        AutoTokenizer.from_pretrained(base),
    )

    @torch.no_grad()
    def ask(first, second):
        return model(**tokenizer(first, second, return_tensors="pt")).logits[0].double().softmax(0)

    for row in ROWS[: len(FRAME)]:
        if "nli" in kind:
            entails = [label.lower() for label in KINDS[kind][0]].index("entailment")
            _, hypotheses, rule = nli.question_for(
                row.post, Method("nli"), reading_named(one_pass="deberta" in kind)
            )
            said = [ask(row.text, each) for each in hypotheses.values()]
            if "deberta" in kind:
                said = (
                    packed_logits(model, tokenizer, row.text, hypotheses.values())
                    .double()
                    .softmax(1)
                )
            odds = {
                name: own[entails].logit().item()
                for name, own in zip(hypotheses, said, strict=True)
            }
            yield list(rule.probabilities(odds).values())
        else:
            found = ask(row.text, row.target).tolist()
            yield found if "plain" in kind else found[::-1]


@pytest.mark.parametrize("kind", KINDS)
def test_the_adapter_alone_labels_as_it_does_in_training_and_in_plain_peft(models, kind, tmp_path):
    chosen = job(models[kind], max_rows=16, **TOP_HALF)
    learner = Learner(chosen.setup)
    drawn = [(DEMO, row) for row in ROWS[: len(FRAME)]]
    before = [list(each.probabilities.values()) for each in predict(learner.student, drawn)]
    trained = finetune(chosen, tmp_path / "a")
    learner.set_weights({name: trained.get_parameter(name) for name in learner.weights()})
    after = [list(each.probabilities.values()) for each in predict(learner.student, drawn)]

    labelled = lm_eval_stance.label(FRAME, target_column="target", adapter=tmp_path / "a")
    found = torch.tensor(labelled[P_COLUMNS].to_numpy()).float()
    reference = list(plain_peft_probabilities(models[kind], tmp_path / "a", kind))
    torch.testing.assert_close(found, torch.tensor(reference), atol=1e-4, rtol=0)
    torch.testing.assert_close(found, torch.tensor(after), atol=1e-4, rtol=0)
    assert (found - torch.tensor(before)).abs().max() > 1e-3
    record = labelled.attrs["stance"]
    assert record["adapters"][0]["training_data"] == "known"
    assert record["seen_posts"]["complete"] == ("classifier" not in kind)


@pytest.mark.parametrize("kind", ["deberta nli", "bart nli", "bert classifier", "plain bert"])
def test_the_loss_is_that_of_the_predictors_own_probabilities(models, kind, tmp_path):
    reordered = "hypotheses:\n  entity:\n    disagree: No {target}.\n    agree: Up with {target}."
    (tmp_path / "w.yaml").write_text(reordered)
    sides = [row for row in ROWS if row.label != "neutral"]
    drawn = [(DEMO, row) for row in ROWS[:3]]
    drawn += [(replace(DEMO, stances=TWO_STANCES), row) for row in sides[3:5]]
    drawn += [(replace(DEMO, target_field="claim"), row) for row in ROWS[5:7]]
    drawn += [(DEMO, replace(ROWS[7], context="A parent.", probabilities=(0.2, 0.5, 0.3)))]
    drawn += [(replace(DEMO, target_field="event"), replace(ROWS[8], context="A parent."))]
    ways = [(load_wording(), {}), (load_wording(tmp_path / "w.yaml"), {})]
    for wording, args in ways + [(load_wording(), {"reading": "multilingual"})] * ("bart" in kind):
        setup = job(models[kind], wording=wording, label_smoothing=0.3).setup
        setup = replace(setup, model=setup.model.with_defaults(**args))
        student, expected = Learner(setup).student, []
        for (dataset, row), found in zip(drawn, predict(student, drawn), strict=True):
            rest = [0.1] * 3 if len(dataset.stances) == 3 else [0.15, 0.15, 0]
            smoothed = [0.7 * (s == row.label) + rest[at] for at, s in enumerate(STANCES)]
            target = torch.tensor(row.probabilities or smoothed)
            expected.append(-target.xlogy(torch.tensor([*found.probabilities.values()])).sum())
        loss = student.loss(student.model, student.collate(examples_of(student, drawn)))
        assert loss.item() == pytest.approx(sum(expected).item() / len(drawn), rel=1e-4)


@pytest.mark.parametrize("top_share", [0.5, 1.0])
def test_the_fast_path_trains_the_adapter_that_transformers_does(models, top_share, tmp_path):
    changes = {"top_share": top_share, "max_rows": 200, "learning_rate": 1e-4}
    fast = job(models["deberta nli"], layers="all-linear", **changes)
    fast = replace(
        fast, setup=replace(fast.setup, model=fast.setup.model.with_defaults(one_pass=False))
    )
    slow = replace(fast.setup, model=fast.setup.model.with_defaults(fast_path=False))
    model = finetune(fast, tmp_path / "fast")
    finetune(replace(fast, setup=slow), tmp_path / "slow")
    assert model.get_base_model().forward._kept  # and 200 rows are more than two epochs
    found = weights(tmp_path / "fast")
    torch.testing.assert_close(found, weights(tmp_path / "slow"), atol=2e-5, rtol=0)
    assert any("layer.0." in name for name in found) == (top_share == 1)


def test_kept_states_stop_at_their_limit(models, monkeypatch):
    monkeypatch.setattr("lm_eval_stance.backends.encoder.deberta._MOST_KEPT_BYTES", 50_000)
    student = Learner(job(models["deberta nli"], **TOP_HALF).setup).student
    drawn = [(DEMO, row) for row in ROWS[:20]]
    first, second = ([p.probabilities["agree"] for p in predict(student, drawn)] for _ in range(2))
    assert first == pytest.approx(second, abs=1e-5)
    kept = student.model.get_base_model().forward._kept.values()
    assert 50_000 <= sum(each.nbytes for each in kept) < 70_000


def test_a_head_is_scikit_learns_logistic_regression(models):
    learner = Learner(job(models["plain bert"]).setup)
    student, drawn = learner.student, [(DEMO, row) for row in ROWS]
    layer = last_layer(student.model)
    with torch.no_grad():
        layer.weight.zero_()
    examples = examples_of(student, drawn)
    features, _ = head._read(student, layer, examples)
    head.fit_head(student, examples)
    reference = LogisticRegression(C=1 / (2 * head._PENALTY), fit_intercept=False, tol=1e-8)
    reference.fit(features, [row.label for row in ROWS])
    found = [list(each.probabilities.values()) for each in predict(student, drawn)]
    assert torch.tensor(found).numpy() == pytest.approx(reference.predict_proba(features), abs=2e-3)


def test_mixed_precision_keeps_the_head_in_float32_too(models, tmp_path):
    finetune(job(models["plain deberta-v2"], precision="bf16"), tmp_path / "a")
    found = weights(tmp_path / "a")
    assert {tensor.dtype for tensor in found.values()} == {torch.float32}
    learnt = next(each for name, each in found.items() if "classifier.weight" in name)
    assert not torch.equal(learnt, learnt.bfloat16().float())


@pytest.mark.parametrize("changes", [{"evaluate_every": 2}, {"cross_validate_up_to": 500}])
def test_an_interrupted_run_resumes_to_the_same_adapter(models, changes, tmp_path, monkeypatch):
    chosen = job(models["plain deberta-v2"], max_rows=24, **TOP_HALF | changes)
    step, steps, stop = trainer.RecipeTrainer.training_step, [], None

    def counted(*arguments):
        if len(steps) == stop:
            raise KeyboardInterrupt
        steps.append(1)
        return step(*arguments)

    monkeypatch.setattr(trainer.RecipeTrainer, "training_step", counted)
    finetune(chosen, tmp_path / "unbroken")
    stop = len(steps) + len(steps) * 3 // 4 + 1
    with pytest.raises(KeyboardInterrupt):
        finetune(chosen, tmp_path / "resumed")
    left, stop = len(steps) * 2, None
    finetune(chosen, tmp_path / "resumed")
    assert len(steps) - left // 2 in (2, 6)  # since the last checkpoint, or the last whole fold
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"))
    checks = [record(tmp_path / each)["check"] for each in ("resumed", "unbroken")]
    assert checks[0] == checks[1]


def test_two_processes_train_the_adapter_that_one_does(models, tmp_path):
    chosen = job(models["deberta nli"], learning_rate=1e-3, cross_validate_up_to=500, **TOP_HALF)
    (tmp_path / "r.yaml").write_text(chosen.setup.recipe.model_dump_json())
    command = "finetune --train demo --recipe r.yaml --precision fp32 --output two --model"
    in_two_processes("lm_eval_stance", *command.split(), models["deberta nli"], cwd=tmp_path)
    finetune(chosen, tmp_path / "one")
    torch.testing.assert_close(
        weights(tmp_path / "two"), weights(tmp_path / "one"), atol=2e-4, rtol=0
    )


def record(folder):
    return json.loads(Path(folder, "stance_training.json").read_text())


@pytest.mark.parametrize("kind", ["deberta nli", "plain bert"])
def test_a_sweep_takes_the_adapter_alone_and_refuses_its_posts(models, kind, stance):
    finetune(job(models[kind]), Path("a"))
    refused = stance("sweep --adapter a --tasks stance_demo")
    assert refused.code == 1 and "trained on the posts" in refused.err
    allowed = """--tasks stance_demo --metadata '{"stance_allow_leak": true}'"""
    assert "All 1 runs" in stance(f"sweep --adapter a {allowed}").out
    beside_base = stance(f"sweep --model {models[kind]} --adapter a {allowed}")
    assert f"All {1 if 'plain' in kind else 2} runs" in beside_base.out


def test_a_head_from_another_trainer_is_refused_since_its_order_is_unknown(models, tmp_path):
    finetune(job(models["plain bert"]), tmp_path / "a")
    (tmp_path / "a/stance_training.json").unlink()
    config = json.loads((tmp_path / "a/adapter_config.json").read_text())
    (tmp_path / "a/adapter_config.json").write_text(json.dumps(config | {"auto_mapping": None}))
    with pytest.raises(StanceError, match="did not train"):
        lm_eval_stance.label(FRAME, target="x", adapter=tmp_path / "a")


def test_a_real_nli_model_learns_a_target_that_it_could_not_know(stance):
    """The target is a code name, so the untrained model is lost."""
    rows = ROWS[:45]
    frame = pd.DataFrame({"text": [r.text for r in rows], "stance": [r.label for r in rows]})
    frame.to_csv("gold.csv", index=False)
    model = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
    Path("r.yaml").write_text("top_share: 0.1\nlearning_rate: 3e-3\nwarmup_steps: 0\nhead_up_to: 0")
    done = stance(
        f"finetune --model {model} --train gold.csv --target Z9 --recipe r.yaml --output a"
    )
    assert done.code == 0
    assert record("a")["check"]["after"] > record("a")["check"]["before"] + 0.1
