import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import lm_eval_stance
from tests import tiny_models

TEXTS = ["Build the lanes now", "No more of this", "Lunch was fine"]


@pytest.mark.parametrize("model_type", tiny_models.ENCODERS)
@pytest.mark.parametrize("inputs", ["text+target", "target+text", "text"])
def test_probabilities_equal_plain_transformers(tmp_path, model_type, inputs):
    name = tiny_models.save_classifier(
        tmp_path, ["against", "Unrelated", "FAVOR", "none"], model_type
    )
    frame = pd.DataFrame({"text": TEXTS})
    found = lm_eval_stance.label(frame, target="bikes", model=name, model_args={"inputs": inputs})
    model = AutoModelForSequenceClassification.from_pretrained(name)
    for text, (_, row) in zip(TEXTS, found.iterrows(), strict=True):
        pair = [{"text": text, "target": "bikes"}[part] for part in inputs.split("+")]
        with torch.no_grad():
            p = model(**AutoTokenizer.from_pretrained(name)(*pair, return_tensors="pt")).logits
        against, unrelated, favor, none = p[0].softmax(-1).tolist()
        expected = [favor, against, unrelated + none]
        assert list(row.filter(like="_p_")) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("labels", [["LABEL_0", "LABEL_1"], ["POSITIVE", "NEGATIVE"]])
def test_labels_that_are_not_stances_must_be_mapped(stance, labels):
    tiny_models.save_classifier("m", labels)
    pd.DataFrame({"text": TEXTS}).to_csv("posts.csv", index=False)
    label = "label posts.csv --target bikes --model m --overwrite --output out.csv"
    sweep = "sweep --model m --tasks stance_demo --limit 3"
    assert all(
        labels[0] in stance(c).err and "--label-map" in stance(c).err for c in (label, sweep)
    )
    found = []
    for first, second in (labels, labels[::-1]):
        mapped = f" --label-map {first}=agree,{second}=disagree"
        assert stance(label + mapped).code == stance(sweep + mapped).code == 0
        found.append(pd.read_csv("out.csv"))
    assert list(found[0]["stance_p_agree"]) == list(found[1]["stance_p_disagree"])
    assert stance("report runs").out.count("\nm (label_map=") == 2


def test_what_it_trained_on_is_unknown_to_the_report_and_to_shares(stance, checkpoints):
    model = f"--model {checkpoints['classifier']}"
    stance(f"sweep {model} --tasks stance_demo --limit 3")
    assert "training data not stated" in stance("report runs").out
    pd.DataFrame({"text": TEXTS}).to_csv("posts.csv", index=False)
    stance(f"label posts.csv --target bikes {model} --output out.csv")
    stance("sample out.csv --output sheet.csv")
    pd.read_csv("sheet.csv").assign(stance="agree").to_csv("sheet.csv", index=False)
    assert "people's labels alone" in stance("shares out.csv --checked sheet.csv").out


def test_an_encoder_with_no_head_is_refused_in_one_line(stance):
    tiny_models.save_classifier("m", ["a", "b"], "bert")
    config = json.loads(Path("m/config.json").read_text())
    Path("m/config.json").write_text(json.dumps(config | {"architectures": ["BertForMaskedLM"]}))
    pd.DataFrame({"text": TEXTS}).to_csv("posts.csv", index=False)
    (line,) = stance("label posts.csv --target bikes --model m --output out.csv").err.splitlines()
    assert "no NLI or stance head" in line
