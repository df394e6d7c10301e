"""What every predictor must do. A new kind needs a line in conftest.py's `checkpoints`."""

import json
from dataclasses import asdict, replace

import pandas as pd
import pytest

import lm_eval_stance
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import OK, most_likely
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.labelling.progress import Progress
from lm_eval_stance.predictors.kinds import KINDS, kind_of
from lm_eval_stance.predictors.method import Method
from tests.support import in_two_processes

ROWS = load_splits(DEMO).test
POSTS = [row.post for row in ROWS[:12]]
CASES = ["prompted", "nli, two classes", "nli, three classes", "classifier"]
CASES += ["tfidf", "target", "majority"]
PROMPTED = "context_analyze_ll"


@pytest.fixture(params=CASES)
def spec(request, checkpoints):
    return ModelSpec(checkpoints[request.param], args={"token": "hush4hush"})


@pytest.fixture
def predictor(spec):
    kind = kind_of(spec)
    return kind.load(spec)(Method(kind.SCHEME or PROMPTED, training_rows=ROWS[12:]))


@pytest.fixture
def options(spec):
    """What `stance label` needs beside the model."""
    return {"baseline": {"train": "demo"}, None: {"scheme": PROMPTED}}.get(kind_of(spec).SCHEME, {})


def label_command(spec, options, output):
    pd.DataFrame(map(asdict, ROWS[:12])).to_csv("posts.csv", index=False)
    more = " ".join(f"--{name} {value}" for name, value in options.items())
    return f"label posts.csv --target-column target --model {spec.name} {more} --output {output}"


def test_every_kind_is_covered(checkpoints):
    found = {kind_of(ModelSpec(checkpoints[case])).__name__.rpartition(".")[2] for case in CASES}
    assert found == set(KINDS)


def test_each_post_gets_a_well_formed_prediction(predictor):
    awkward = [Post("{x} </s> <|turn|> &amp;", "{target}"), Post("Yes", "Why?", "A parent")]
    posts = [*POSTS, *awkward, Post("word " * 1900, "tax")]
    predictions = predictor.predict(posts)
    assert (len(predictions), predictor.predict([])) == (len(posts), [])
    for each in predictions:
        assert (each.stance in STANCES, each.status) == (True, OK)
        assert (each.probabilities is not None) == predictor.record.probabilities
        if each.probabilities:
            assert tuple(each.probabilities) == STANCES
            assert sum(each.probabilities.values()) == pytest.approx(1)
            assert each.stance == most_likely(each.probabilities)
    assert [each.shortened for each in predictions[-2:]] == [False, bool(predictions[-1].steps)]


def test_a_prediction_does_not_depend_on_the_other_posts(predictor):
    together = predictor.predict([*POSTS, POSTS[0]])
    alone = [predictor.predict([replace(post, row_id="")])[0] for post in [*POSTS, POSTS[0]]]
    assert [each.stance for each in alone] == [each.stance for each in together]
    for one, other in zip(alone, together, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-4)


def test_it_says_what_it_is_and_what_it_has_seen(predictor, spec):
    stored = json.dumps([asdict(predictor.identity), asdict(predictor.record)])
    assert predictor.identity.model == spec.name and "hush" not in stored
    assert (ROWS[-1].text in predictor.seen) == (predictor.record.scheme == "baseline")
    assert POSTS[0].text not in predictor.seen and predictor.cannot_read(POSTS[0]) is None


def test_a_stopped_job_resumes_to_the_labels_that_python_gives(stance, spec, options, monkeypatch):
    command, save = label_command(spec, options, "out.csv"), Progress.save

    def save_half_and_stop(self, job, votes):
        save(self, job, list(votes)[:6])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "save", save_half_and_stop)
        assert stance(command).code == 130
    assert "Resuming" in stance(command).err
    frame = lm_eval_stance.read_table("posts.csv")
    expected = lm_eval_stance.label(frame, target_column="target", model=spec.name, **options)
    found = lm_eval_stance.read_table("out.csv")
    assert (list(found), list(found["stance"])) == (list(expected), list(expected["stance"]))
    assert stance("sample out.csv --output sheet.csv").code == stance("shares out.csv").code == 0


def test_a_sweep_runs_it_once_and_the_report_shows_it(stance, spec):
    command = f"sweep --model {spec.name} --tasks stance_demo_{PROMPTED} --limit 12"
    assert stance(command).code == 0
    assert "1 tasks finished earlier, 0 to run" in stance(command).err
    assert "0 of 1" in stance(f"{command} --dry-run").out
    done = stance("report runs --output all.csv")
    assert done.code == 0 and "skipped" not in done.err
    run = pd.read_csv("all.csv").iloc[0]
    assert (run["model"], run["interval_from"], run["valid_rate"]) == (spec.name, "posts", 1)
    assert run["scheme"] == (kind_of(spec).SCHEME or "context_analyze")


def test_two_processes_give_what_one_does(stance, checkpoints):
    models = " ".join(f"--model {name}" for name in checkpoints.values())
    sweep = f"sweep {models} --tasks stance_demo_{PROMPTED} --limit 7 --output"
    label = label_command(ModelSpec(checkpoints["nli, two classes"]), {}, "")
    for command, name in ((sweep, "runs"), (label, "out.csv")):
        in_two_processes("lm_eval_stance", *command.split(), f"two_{name}")
        assert stance(f"{command} one_{name}").code == 0
    for each in ("one", "two"):
        stance(f"report {each}_runs --output {each}.csv --output {each}.html")
    one, two = (
        pd.read_csv(f"{n}.csv").drop(columns=["seconds", "hardware"]) for n in ("one", "two")
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    pd.testing.assert_frame_equal(pd.read_csv("two_out.csv"), pd.read_csv("one_out.csv"), atol=1e-4)
