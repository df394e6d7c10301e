import pytest

from lm_eval_stance.errors import StanceError
from tests.support import ScriptedLM, evaluate, samples, statement

SPELT = {"FAVOR": "agree", " pro ": "agree", "Against": "disagree", "NONE": "neutral"}


def write(tmp_path, labels, header="text,target,label"):
    lines = [f"post {n} {label.strip()},tax,{label}" for n, label in enumerate(labels * 4)]
    (tmp_path / "gold.csv").write_text("\n".join([header, *lines]))
    return {"stance_file": str(tmp_path / "gold.csv")}


def test_usual_spellings_are_scored_and_demonstrations_set_aside(tmp_path):
    metadata = write(tmp_path, [*SPELT, ""])
    lm = ScriptedLM(lambda prompt: statement(prompt).split()[-1])
    results = evaluate(lm, "stance_custom_fsp", "stance_custom_task_only", metadata=metadata)
    pairs = samples(results, "stance_custom_fsp")
    assert len(pairs) == 16 - 5
    assert results["results"]["stance_custom_fsp"]["acc,stance"] == 1
    assert [row for row, _ in pairs] == [
        row for row, _ in samples(results, "stance_custom_task_only")
    ]
    for row, record in pairs:
        prompt = record["steps"][0]["prompt"]
        assert prompt.count(f"statement: {row['text']}\n") == 1
        assert all(f"stance: {word}\n" in prompt for word in ("for", "against", "neutral"))


def test_other_labels_are_listed_until_they_are_mapped(tmp_path):
    metadata = write(tmp_path, ["1", "1.0", "positive", "NA", "against"])
    with pytest.raises(StanceError, match=r"'1', '1.0', 'positive', 'NA'.*stance_label_map"):
        evaluate(ScriptedLM(), "stance_custom_cot", metadata=metadata)
    metadata["stance_label_map"] = {"1": "agree", "Positive": "agree", "na": "skip"}
    assert len(samples(evaluate(ScriptedLM(), "stance_custom_cot", metadata=metadata))) == 11


def test_columns_target_and_words_can_be_named(tmp_path):
    metadata = write(tmp_path, list(SPELT), "what,topic,view")
    with pytest.raises(StanceError, match="'what', 'topic', 'view'"):
        evaluate(ScriptedLM(), "stance_custom_fsp", metadata=metadata)
    metadata |= {"stance_text_column": "What", "stance_label_column": "view"}
    metadata |= {"stance_target": "it rains", "stance_words": "supports/denies"}
    results = evaluate(ScriptedLM(), "stance_custom_context_analyze", metadata=metadata)
    prompt = samples(results)[0][1]["steps"][0]["prompt"]
    assert "claim: it rains\n" in prompt and '"supports"' in prompt
