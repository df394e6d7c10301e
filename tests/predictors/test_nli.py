import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import lm_eval_stance
from lm_eval_stance.backends.adapters import loaded as adapters
from lm_eval_stance.backends.adapters.training_record import parse_record
from lm_eval_stance.backends.adapters.weights import sample_weights
from lm_eval_stance.backends.encoder.deberta import TunedDeberta
from lm_eval_stance.backends.encoder.model import Encoder
from lm_eval_stance.backends.language import reads_english_only
from lm_eval_stance.backends.lm.traits import base_model
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post, Texts
from lm_eval_stance.core.prediction import most_likely
from lm_eval_stance.core.seen import post_hashes
from lm_eval_stance.core.stances import SUPPORTS_DENIES
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.evaluation.sweep.plan import load_plan
from lm_eval_stance.labelling import request
from lm_eval_stance.predictors import defaults, nli
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli_readings import reading_named
from lm_eval_stance.tables.settings import TableSettings
from tests import tiny_models
from tests.support import evaluate

BASE = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
ROWS = load_splits(DEMO).test
READING = reading_named()
STORED = Path(__file__).parents[1] / "stored"


def predict(name, posts, method=None, **args):
    return nli.load(ModelSpec(name, args=args))(method or Method("nli")).predict(posts)


def with_adapter(name, folder):
    torch.manual_seed(0)
    config = LoraConfig(
        task_type="SEQ_CLS", r=2, target_modules="all-linear", init_lora_weights=False
    )
    model = get_peft_model(AutoModelForSequenceClassification.from_pretrained(name), config)
    model.save_pretrained(folder)
    return model.eval()


@pytest.mark.parametrize("labels", [tiny_models.NLI_2, tiny_models.NLI_3])
@pytest.mark.parametrize("model_type", tiny_models.ENCODERS)
def test_the_rule_is_given_the_log_odds_of_plain_transformers(tmp_path, model_type, labels):
    name = tiny_models.save_classifier(tmp_path, labels, model_type)
    model, posts = (
        AutoModelForSequenceClassification.from_pretrained(name),
        [r.post for r in ROWS[:5]],
    )
    tokenizer, entails = (
        AutoTokenizer.from_pretrained(name),
        [s.lower() for s in labels].index("entailment"),
    )
    for post, found in zip(posts, predict(name, posts, one_pass=False), strict=True):
        log_odds = {}
        for kind, hypothesis in nli.question_for(post, Method("nli"), READING)[1].items():
            with torch.no_grad():
                logits = model(**tokenizer(post.text, hypothesis, return_tensors="pt")).logits
            log_odds[kind] = logits[0].double().softmax(-1)[entails].logit().item()
        assert found.probabilities == pytest.approx(READING.rule.probabilities(log_odds), abs=1e-4)


@pytest.mark.parametrize("adapter", [False, True])
@pytest.mark.parametrize("batch_size", ["1", "3", "auto"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"position_buckets": -1, "max_relative_positions": 8},
        {"type_vocab_size": 2, "position_biased_input": True},
    ],
)
def test_the_tuned_pass_equals_transformers_at_any_length(tmp_path, changes, batch_size, adapter):
    name = tiny_models.save_classifier(tmp_path / "m", tiny_models.NLI_3, **changes)
    model = AutoModelForSequenceClassification.from_pretrained(name)
    model = with_adapter(name, tmp_path / "a") if adapter else model
    path = str(tmp_path / "a") if adapter else None
    encoder = Encoder(ModelSpec(name, adapter=path, batch_size=batch_size))
    texts = ["", "a", *(row.text for row in ROWS[:4]), " ".join(row.text for row in ROWS[:3])]
    assert isinstance(base_model(encoder.model).forward, TunedDeberta)
    scored = encoder.score(Texts(texts, ["So."] * 7), quiet=True)
    for text, found in zip(texts, scored, strict=True):
        with torch.no_grad():
            expected = model(**encoder.tokenizer([text], ["So."], return_tensors="pt")).logits[0]
        assert found.logits == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_real_model_gives_the_pipelines_probabilities_and_sensible_stances():
    posts = [
        Post("Bike lanes are wonderful, build more of them! https://t.co/x", "bike lanes"),
        Post("Rip out these useless bike lanes.", "bike lanes"),
        Post("I had soup for lunch.", "bike lanes"),
        Post("No, a new stadium would be a terrible waste.", "Should we build a stadium?"),
    ]
    found = predict(BASE, posts, dtype="float32", one_pass=False)
    assert [each.stance for each in found] == ["agree", "disagree", "neutral", "disagree"]
    classify = pipeline("zero-shot-classification", BASE, dtype="float32", device="cpu")
    for step in found[0].steps:
        premise, hypothesis = step.prompt.split("\n")
        (expected,) = classify(premise, [hypothesis], hypothesis_template="{}")["scores"]
        entailment = torch.tensor(step.log_likelihoods["entailment"]).exp().item()
        assert entailment == pytest.approx(expected, abs=1e-4)


def test_the_english_model_makes_up_no_label_for_another_language(stance):
    texts = ["Ich bin gegen diese Steuer", "Estoy en contra de este impuesto", "我反对这项税"]
    texts += ["Я против", "lol nah bruh dis aint it", "No way José", "👍", "Très chic, I love it"]
    pd.DataFrame({"text": texts}).to_csv("posts.csv", index=False)
    done = stance(f"label posts.csv --target tax --model {BASE} --output out.csv")
    assert list(pd.read_csv("out.csv")["stance_status"]) == ["not English"] * 4 + ["ok"] * 4
    assert f"--model {defaults.MULTILINGUAL_MODEL}" in done.err


@pytest.mark.parametrize(
    ("name", "english_only"),
    [
        (BASE, True),
        ("facebook/bart-large-mnli", True),
        ("google-bert/bert-base-uncased", True),
        (defaults.MULTILINGUAL_MODEL, False),
        ("FacebookAI/xlm-roberta-base", False),
        ("google-bert/bert-base-multilingual-cased", False),
        ("google-bert/bert-base-german-cased", False),
    ],
)
def test_only_a_model_of_english_alone_is_kept_from_other_languages(name, english_only):
    assert reads_english_only(AutoTokenizer.from_pretrained(name)) == english_only


@settings(derandomize=True)
@given(*[st.floats(-1e4, 1e4)] * 3, st.floats(0.1, 5))
def test_more_entailment_never_counts_against_a_stance(agree, disagree, topic, more):
    before = READING.rule.probabilities({"agree": agree, "disagree": disagree, "topic": topic})
    after = READING.rule.probabilities(
        {"agree": agree + more, "disagree": disagree, "topic": topic}
    )
    assert sum(before.values()) == pytest.approx(1) and min(before.values()) >= 0
    assert after["agree"] >= before["agree"] - 1e-12 and after["neutral"] <= before["neutral"]


def test_weak_entailment_is_a_stance_and_none_is_neutral():
    cases = {(-2, -7): "agree", (-7, -2): "disagree", (-7, -7): "neutral"}
    for (agree, disagree), stance in cases.items():
        assert (
            most_likely(READING.rule.probabilities({"agree": agree, "disagree": disagree}))
            == stance
        )


@pytest.mark.parametrize(
    ("post", "method", "premise", "hypothesis"),
    [
        (Post("A &amp; {b} https://t.co/x #SemST", "{tax}"), {}, "A & {b}", "supports {tax}."),
        (
            Post("A", "It rains."),
            {"words": SUPPORTS_DENIES, "target_field": "rumor"},
            "A",
            "claim that It rains.",
        ),
        (Post("A", "Is it so?"), {}, "A", 'yes to the question "Is it so?"'),
        (Post("A", "tax", "B"), {}, 'A (This is a reply to: "B")', "supports tax."),
    ],
)
def test_hypotheses_fit_the_target(post, method, premise, hypothesis):
    shown, hypotheses, _ = nli.question_for(post, Method("nli", **method), reading_named("first"))
    assert shown == premise and hypotheses["agree"].endswith(hypothesis)


def test_a_long_post_loses_its_parent_and_its_end_but_never_the_hypothesis(checkpoints):
    predictor = nli.load(ModelSpec(checkpoints["nli, two classes"], args={"one_pass": False}))(
        Method("nli")
    )
    encoder, shown = predictor._encoder, []
    tuned = encoder.model.forward
    encoder.model.forward = lambda **inputs: shown.extend(inputs["input_ids"]) or tuned(**inputs)
    long, endless = predictor.predict([Post("so " * 900, "tax", "Parent"), Post("a", "tax " * 900)])
    assert (long.shortened, endless.stance, endless.status) == (True, None, "too long")
    texts = [encoder.tokenizer.decode(ids) for ids in shown]
    assert all(text.endswith(" tax.</s>") and "</s>This text" in text for text in texts)
    assert {len(ids) for ids in shown} == {256} and "Parent" not in "".join(texts)


def test_your_own_hypotheses_are_another_entry_on_the_same_board(stance, checkpoints):
    own = "format_version: 2\nhypotheses:\n"
    own += "  entity: {agree: 'Up {target}', disagree: 'Down {target}'}"
    Path("own.yaml").write_text(own)
    sweep = f"sweep --model {checkpoints['nli, two classes']} --tasks stance_demo --limit 5"
    stance(sweep)
    stance(f"""{sweep} --metadata '{{"stance_wording": "own.yaml"}}'""")
    report = stance("report runs").out
    assert report.count("default wording") == 1
    assert len(set(re.findall(r"\(hypotheses=\w+", report))) == 2
    Path("p.csv").write_text("text\nYes")
    model = f"--model {checkpoints['nli, two classes']} --wording own.yaml"
    assert stance(f"label p.csv --target tax {model} --dry-run").out.endswith(
        "  Up tax\n  Down tax\n"
    )


def test_an_adapter_is_refused_on_the_posts_that_it_trained_on(stance, checkpoints):
    name = checkpoints["nli, two classes"]
    model = with_adapter(name, "a")
    changes = {"format_version": 2, "trained_posts": sorted(post_hashes(r.text for r in ROWS[:4]))}
    changes["validation_posts"] = []
    changes["base_weights"] = sample_weights(adapters._base_tensors(model))
    stored = (STORED / "training_record_v1.json").read_text()
    record = parse_record(json.dumps(json.loads(stored) | {"format_version": 2}), "").model_copy(
        update=changes
    )
    Path("a/stance_training.json").write_text(record.model_dump_json())
    done = stance(f"sweep --model {name} --adapter a --tasks stance_demo --limit 2")
    assert (
        "trained on the posts of 4 of its 85 rows" in done.err and "1 of 2 runs failed" in done.err
    )


@pytest.mark.parametrize("kind", ["nli, two classes", "nli, three classes", "classifier"])
def test_lm_eval_says_to_use_a_sweep(checkpoints, kind):
    with pytest.raises(lm_eval_stance.StanceError, match=r"^[^\n]*Use: stance sweep --model"):
        evaluate("hf", "stance_demo_fsp", model_args={"pretrained": checkpoints[kind]})


@pytest.mark.parametrize(
    ("field", "options"),
    [
        (None, {}),
        (None, {"calibrate": True, "probabilities": False, "device": "cpu", "scheme": "nli"}),
        ("claim", {}),
        (None, {"backend": "huggingface"}),
    ],
)
def test_the_default_is_the_pinned_nli_model_even_with_no_config(field, options, monkeypatch):
    monkeypatch.setattr("lm_eval_stance.backends.checkpoint._download", lambda *_, **__: Path("no"))
    asked = request.Request(TableSettings(target_field=field), **options)
    (swept,) = load_plan(None, {"models": [defaults.DEFAULT_MODEL], "tasks": ["a"]}).specs()
    for spec in (asked.spec, swept):
        assert (spec.name, len(spec.args["revision"])) == (defaults.DEFAULT_MODEL, 40)
    assert [(each.scheme, each.target_field) for each in asked.methods] == [
        ("nli", field or "entity")
    ]


@pytest.mark.parametrize(
    "option",
    [
        *("--scheme cot", "--demonstrations demo", "--answer-tokens 5", "--target-field policy"),
        *("--backend vllm", "--apply-chat-template", "--quantize 4bit", "--gen-kwargs top_p=1"),
        f"--wording {STORED / '0.3.0/wording.yaml'}",
    ],
)
def test_no_option_for_prompts_chooses_a_model(stance, option):
    Path("p.csv").write_text("text\nYes")
    done = stance(f"label p.csv --target a {option} --dry-run")
    assert done.code == 1 and f"{option.split()[0]} is for a prompted model" in done.err


def test_a_prompt_option_on_an_nli_model_is_refused(stance, checkpoints):
    Path("p.csv").write_text("text\nYes")
    done = stance(
        f"label p.csv --target a --model {checkpoints['nli, two classes']} --scheme cot --dry-run"
    )
    assert "is not prompted, so --scheme does not apply" in done.err
