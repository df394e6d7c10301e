import pytest

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.stances import STANCES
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
    assert results["results"]["stance_custom_fsp"]["acc,none"] == 1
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


@pytest.mark.parametrize("labels", [["pro", "con"], ["pro", "none"], ["con"] * 2])
def test_a_perfect_model_scores_1_whichever_stances_the_file_has(tmp_path, labels):
    lm = ScriptedLM(lambda prompt: statement(prompt).split()[-1].replace("con", "against"))
    results = evaluate(lm, "stance_custom_fsp", metadata=write(tmp_path, labels * 4))
    scores = results["results"]["stance_custom_fsp"]
    assert [scores[f"{metric},none"] for metric in METRICS] == [1] * len(METRICS)


def test_repeating_the_posts_does_not_shrink_the_errors(tmp_path):
    def errors(copies):
        rows = [f"{n} http://t.co/{c},t,{STANCES[n % 3]}" for n in range(90) for c in range(copies)]
        (tmp_path / "gold.csv").write_text("\n".join(["text,target,label", *rows]))
        lm = ScriptedLM(lambda prompt: [*STANCES, ""][int(statement(prompt).split()[0]) % 4])
        metadata = {"stance_file": str(tmp_path / "gold.csv")}
        scores = evaluate(lm, "stance_custom_fsp", metadata=metadata)["results"]
        return [scores["stance_custom_fsp"][f"{metric}_stderr,none"] for metric in METRICS]

    assert errors(9) == pytest.approx(errors(1), rel=0.15)
