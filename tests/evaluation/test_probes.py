import json
from pathlib import Path

import pytest
from sklearn.metrics import f1_score

from lm_eval_stance.predictors.kinds import KINDS
from tests import tiny_models
from tests.support import statement

POSTS = ["Yes @ann", "yes http://t.example/a", "Yes @TramsNow", "yes", "@bob"]
GOLD = ["agree", "disagree", "neutral"]


@pytest.fixture
def sweep(stance):
    rows = [f"{post},trams,{GOLD[n % 3]}" for n, post in enumerate(POSTS)]
    Path("gold.csv").write_text("\n".join(["text,target,label", *rows]))
    more = (f"other {n},trams,{GOLD[n % 3]}" for n in range(9))
    Path("train.csv").write_text("\n".join(["text,target,label", *more]))
    Path("study.yaml").write_text("datasets: {own: {file: gold.csv, train: train.csv}}")

    def run(options):
        done = stance(f"sweep --study study.yaml {options}")
        assert done.code == 0, done.err
        (config,) = json.loads(max(Path("runs").glob("*/results*")).read_text())["configs"].values()
        return done, config["metadata"]["stance_record"]["probes"]

    return run


def moves(probes):
    return {name: (each["moved"], each["rows"]) for name, each in probes.items()}


def test_each_probe_counts_the_labels_that_move_among_the_rows_that_it_changes(
    sweep, scripted, stance
):
    def reply(prompt):
        if "entity: trams" not in prompt:
            return "unrelated"
        return "for" if statement(prompt)[0] == "Y" else "against"

    scripted.reply = reply
    done, probes = sweep("--backend scripted --model m --probe")
    assert moves(probes) == {
        "unrelated target": (5, 5),
        "lower case": (2, 2),
        "no links": (0, 1),
        "no mentions": (0, 1),  # not the one that names the target, or is the whole post
    }
    expected = f1_score([GOLD[n % 3] for n in range(5)], ["neutral"] * 5, average="macro")
    assert probes["unrelated target"]["macro_f1"] == pytest.approx(expected)
    report = stance("report runs --output report.html")
    assert "100.0% of 5" in done.out and "100.0% of 5" in report.out and "skipped" not in report.err
    assert "Does the model read the target?" in Path("report.html").read_text()
    (samples,) = Path("runs").glob("*/samples*")
    logged = [json.loads(line) for line in samples.open()]
    assert [each["doc"]["text"] for each in logged if each["filter"] == "probe: no links"] == [
        "yes"
    ]


def test_a_scheme_that_hides_the_target_never_moves_with_it(sweep, scripted):
    scripted.reply = lambda prompt: ["for", "against"][len(prompt) % 2]
    _, probes = sweep("--backend scripted --model m --probe --tasks stance_own_task_only")
    assert moves(probes)["unrelated target"] == (0, 5)


def test_a_finished_run_is_probed_when_asked_and_a_probed_one_is_finished(sweep):
    assert sweep("--model majority")[1] == {}
    assert moves(sweep("--model majority --probe")[1])["unrelated target"] == (0, 5)
    assert "0 to run" in sweep("--model majority")[0].err


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_predictor_is_probed(sweep, kind, tiny_llama):
    labels = {"nli": tiny_models.NLI_2, "classifier": GOLD}
    model = {"baselines": "tfidf", "prompted": f"{tiny_llama} --tasks stance_own_fsp_ll"}.get(kind)
    model = model or tiny_models.save_classifier(kind, labels[kind])
    assert [rows for _, rows in moves(sweep(f"--probe --model {model}")[1]).values()] == [
        5,
        2,
        1,
        1,
    ]


def test_a_changed_post_is_judged_by_the_fold_that_never_saw_it(stance):
    """Each post's own word gives its label away, to a model that has seen that post."""
    rows = (f"@user word{n}x,trams,{GOLD[n % 3]}" for n in range(90))
    Path("gold.csv").write_text("\n".join(["text,target,label", *rows]))
    Path("study.yaml").write_text("datasets: {own: {file: gold.csv}}")
    stance("sweep --study study.yaml --model tfidf --probe")
    (config,) = json.loads(max(Path("runs").glob("*/results*")).read_text())["configs"].values()
    assert config["metadata"]["stance_record"]["probes"]["no mentions"]["macro_f1"] < 0.5
