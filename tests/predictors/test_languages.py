"""With no options, each post goes to a model that reads it."""

import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from lm_eval_stance import StanceError, sample, shares
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.backends.vocabulary import Vocabulary
from lm_eval_stance.core.posts import PARENT, Post, join_thread
from lm_eval_stance.predictors import by_language, defaults, nli, nli_readings
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.prompts.wording import WordingChanges, changed_wording
from tests import tiny_models

NEAR = ["I am all for this tax", "Ich bin gegen diese Steuer", "Estoy en contra de este impuesto"]
FAR = ["我反对这项税", "Я против этого налога", "Vastustan tätä veroa ehdottomasti"]


@pytest.fixture
def second(tmp_path, monkeypatch):
    """Tiny models stand in for our two. The first is taken for an English one."""
    first = tiny_models.save_classifier(tmp_path / "first", tiny_models.NLI_2)
    other = tiny_models.save_classifier(tmp_path / "second", tiny_models.NLI_3)
    known = nli_readings._file().models
    monkeypatch.setitem(known, first, known[defaults.DEFAULT_MODEL])
    monkeypatch.setitem(known, other, known[defaults.MULTILINGUAL_MODEL])
    monkeypatch.setattr(defaults, "DEFAULT_MODEL", first)
    monkeypatch.setattr(by_language, "MULTILINGUAL_MODEL", other)
    monkeypatch.setattr(
        "lm_eval_stance.predictors.encoder.reads_english_only", lambda t: t.name_or_path == first
    )
    return other


def test_each_row_says_its_model_and_one_sheet_corrects_them_all(stance, second):
    pd.DataFrame({"text": NEAR + FAR}).to_csv("posts.csv", index=False)
    done = stance("label posts.csv --target tax --output out.csv")
    found, side = pd.read_csv("out.csv"), json.loads(Path("out.csv.stance.json").read_text())
    assert (
        list(found.stance_model == second) == [False] * 3 + [True] * 3
        and found.stance.notna().all()
    )
    assert side["other_model"]["rows"] == 3 and done.err.count("labels are weak") == 1
    assert side["dtype"] == "int8"
    corrected = shares("out.csv", sample("out.csv").assign(stance="agree"), by="stance_model")
    assert (
        "3 in the whole file" in " ".join(corrected.methods.split()) and corrected.estimate[0] == 1
    )

    pd.DataFrame({"text": ["So am I", *FAR]}).to_csv("posts.csv", index=False)
    Path(second).rename("gone")  # so its labels can only be the earlier ones
    assert stance("label posts.csv --target tax --output out.csv --overwrite").code == 0
    assert list(pd.read_csv("out.csv").stance_model == second) == [False] + [True] * 3


def test_the_second_model_is_not_loaded_unless_it_is_needed(stance, second):
    Path(second).rename("gone")
    pd.DataFrame({"text": NEAR}).to_csv("posts.csv", index=False)
    assert (
        stance("label posts.csv --target tax --model-args dtype=float32 --output out.csv").code == 0
    )
    assert (
        "stance_model" not in pd.read_csv("out.csv") and pd.read_csv("out.csv").stance.notna().all()
    )
    assert json.loads(Path("out.csv.stance.json").read_text())["dtype"] == "float32"


def test_the_multilingual_models_own_classes_are_the_stances(second):
    model, tokenizer = (
        each.from_pretrained(second) for each in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    with torch.no_grad():
        said = (
            model(**tokenizer(FAR[0], "I am in favour of tax.", return_tensors="pt"))
            .logits[0]
            .softmax(0)
        )
    by_label = dict(zip(map(str.lower, tiny_models.NLI_3), said.tolist(), strict=True))
    (found,) = nli.load(ModelSpec(second))(Method("nli")).predict([Post(FAR[0], "tax")])
    expected = [by_label[each] for each in ("entailment", "contradiction", "neutral")]
    assert list(found.probabilities.values()) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(StanceError, match="no reading 'other'"):
        nli.load(ModelSpec(second, args={"reading": "other"}))(Method("nli"))


def test_a_reply_is_read_with_its_parent_alone_and_toward_it_as_a_dialogue():
    def asked(target, reading=None, **changes):
        method = Method("nli", wording=changed_wording(WordingChanges(**changes)))
        post = Post("No.", target, join_thread(["Root.", "Parent."]))
        return nli.question_for(post, method, nli_readings.reading_named(reading))

    assert asked("tax").premise == 'No. (This is a reply to: "Parent.")'
    assert "Root." in asked("tax", "first").premise
    assert asked(PARENT).premise == 'Alice wrote: "Parent." Bob replied: "No."'
    own = asked(PARENT, hypotheses={"event": {"agree": "Yes.", "disagree": "No."}})
    assert "Bob" not in own.premise and own.rule == asked("tax").rule


def test_one_rare_character_does_not_make_a_sentence_unreadable():
    tokenizer = SimpleNamespace(unk_token_id=0, encode=lambda each, **_: [int(each not in "砸税")])
    cannot_read = Vocabulary(tokenizer).cannot_read
    assert not cannot_read(Post("你砸人家饭碗", "tax")) and cannot_read(Post("砸税", "tax"))
