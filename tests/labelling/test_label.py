import json
import os
import sqlite3
import subprocess
import sys

import pandas as pd
import pytest

import lm_eval_stance
from lm_eval_stance.backends.lm.loading import load_lm
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.harness.plugin import TASKS_FOLDER
from lm_eval_stance.labelling.progress import Progress
from lm_eval_stance.tables.settings import TableRow
from tests.support import ScriptedLM, changed, evaluate, in_two_processes, samples, statement

LABEL = "label posts.csv --target tax --backend scripted --model m --output out.csv"
PROBABILITIES = ["stance_p_agree", "stance_p_disagree", "stance_p_neutral"]


def write_posts(*texts):
    pd.DataFrame({"id": [f"00{n}" for n in range(len(texts))], "text": texts}).to_csv(
        "posts.csv", index=False
    )


def read(name="out.csv"):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def flan_t5():
    return load_lm(ModelSpec("google/flan-t5-small"))


@pytest.mark.parametrize("scheme", ["context_analyze", "fsp_ll"])
def test_labels_are_the_harnesss(flan_t5, scheme):
    expected = samples(evaluate(flan_t5, f"stance_demo_{scheme}", limit=8))
    scored = samples(evaluate(flan_t5, f"stance_demo_{scheme.removesuffix('_ll')}_ll", limit=8))
    frame = pd.DataFrame([row for row, _ in expected], index=[5] * 8)
    shown = {"demonstrations": "demo"} if "fsp" in scheme else {}
    found = lm_eval_stance.label(
        frame, target_column="target", model=flan_t5, scheme=scheme, **shown
    )
    assert list(found["stance"]) == [record["label"] for _, record in expected]
    for row, (_, record) in zip(found[PROBABILITIES].to_numpy(), scored, strict=True):
        assert list(row) == pytest.approx(list(record["probabilities"].values()), abs=1e-4)
    pd.testing.assert_frame_equal(found[list(frame)], frame)
    assert len(found.attrs["stance"]["revision"]) == 40


@pytest.mark.parametrize("scheme", ["task_only", "context_question", "fsp", "cot", "coda"])
def test_prompts_are_the_harnesss(scheme):
    harness, ours = ScriptedLM(), ScriptedLM()
    frame = pd.DataFrame([row for row, _ in samples(evaluate(harness, f"stance_demo_{scheme}"))])
    shown = {"demonstrations": "demo"} if scheme == "fsp" else {}
    columns = {"target_column": "target", "context_column": "context"}
    lm_eval_stance.label(frame, model=ours, scheme=scheme, **columns, **shown)
    assert ours.calls == harness.calls


def test_a_post_that_the_model_cannot_read_gets_no_label(flan_t5):
    statuses = {
        "我反对这项税 https://t.co/abcdefghijklmnop @someone_long": "unknown tokens",
        "@ann look https://t.co/abc我反对这项税因为它太贵了": "unknown tokens",
        "أنا ضد هذه الضريبة": "unknown tokens",
        "Я против этого налога": "unknown tokens",
        "😀😀": "unknown tokens",
        "Très bien 😀😀😀😀😀😀😀😀😀😀": "ok",
        " \u200b&nbsp;": "empty post",
        None: "empty post",
        "a" * 10_001: "too long",
    }
    found = lm_eval_stance.label(
        pd.DataFrame({"text": list(statuses)}), target="tax", model=flan_t5
    )
    assert list(found["stance_status"]) == list(statuses.values())
    assert list(found["stance"].notna()) == [status == "ok" for status in statuses.values()]


def test_the_output_has_every_row_the_models_word_and_a_side_file(stance, scripted, tmp_path):
    scripted.reply = statement
    write_posts("Unrelated.", "neutral", "", "NA", "It is against", "=1+1")
    assert stance(LABEL).code == 0
    assert read().to_numpy().tolist() == [
        ["000", "Unrelated.", "neutral", "unrelated", "ok", "1"],
        ["001", "neutral", "neutral", "neutral", "ok", "2"],
        ["002", "", "", "", "empty post", "3"],
        ["003", "NA", "", "", "not a post", "4"],
        ["004", "It is against", "disagree", "against", "ok", "5"],
        ["005", "'=1+1", "", "'=1+1", "unreadable", "6"],
    ]
    record = json.loads((tmp_path / "out.csv.stance.json").read_text())
    assert (record["model"], record["stances"]) == ("m", {"neutral": 2, "disagree": 1})
    assert {path.name for path in tmp_path.iterdir()} == {
        "posts.csv",
        "out.csv",
        "out.csv.stance.json",
    }


def test_a_lopsided_file_is_calibrated_only_on_request(stance, scripted):
    scripted.likelihood = lambda p, word: {" for": -0.1 * int(statement(p))}.get(word, -3.0)
    write_posts(*"123456")
    stance(f"{LABEL} --scheme context_analyze_ll")
    assert set(read()["stance"]) == {"agree"}
    stance(f"{LABEL} --scheme context_analyze_ll --calibrate --overwrite")
    assert list(read()["stance"] == "agree") == [True] * 3 + [False] * 3


def test_schemes_vote_and_a_tie_is_no_label_without_probabilities(stance, scripted):
    def reply(prompt):
        place = 2 if "Which stance" in prompt else 1 if "entity:" in prompt else 0
        return "eh" if "You wrote" in prompt else statement(prompt).split()[place]

    scripted.reply = reply
    write_posts("for against against", "for eh eh", "for against eh", "eh eh eh")
    command = f"{LABEL} --scheme task_only,context_analyze,context_question --overwrite"
    stance(command)
    columns = ["stance", "stance_status", "stance_agreement", "stance_task_only"]
    assert read()[columns].to_numpy().tolist() == [
        ["disagree", "ok", "0.666667", "agree"],
        ["agree", "ok", "0.333333", "agree"],
        ["", "tie", "", "agree"],
        ["", "unreadable", "", ""],
    ]
    scripted.likelihood = lambda prompt, word: {" against": -1.0, " for": -2.0}.get(word, -0.5)
    stance(command)
    assert list(read()["stance"]) == ["disagree", "agree", "disagree", ""]


def test_a_dry_run_shows_the_prompt_that_is_then_sent(stance, scripted, tmp_path):
    write_posts("a {post}", "")
    (tmp_path / "shots.csv").write_text("text,stance\nlove it,FAVOR\nhate it,against\n")
    command = f"{LABEL} --scheme fsp --demonstrations shots.csv --words supports/denies"
    shown = stance(f"{command} --dry-run").out
    assert not scripted.calls and "1 would get no label" in shown and "1 generations" in shown
    stance(command)
    (((prompt, _),),) = scripted.calls
    assert shown.endswith(prompt + "\n")
    assert "claim: tax\nstatement: love it\nstance: supports" in prompt


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--text-column body", "Its columns: 'id', 'text'"),
        ("--output posts.csv --overwrite", "never overwritten"),
        ("--output link.csv --overwrite", "never overwritten"),
        ("--output taken.csv", "already exists"),
        ("--stance-column ID", "already has 'id'"),
        ("--target-column id", "either --target"),
        ("--scheme best", "Unknown scheme"),
        ("--scheme cot_ll", "need likelihoods"),
        ("--words yes/no", "answer words"),
        ("--demonstrations posts.csv", "Only the fsp"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(stance, scripted, tmp_path, options, message):
    write_posts("a")
    (tmp_path / "taken.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to("posts.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = stance(changed(LABEL, options))
    assert (done.code, len(done.err.splitlines()), scripted.calls) == (1, 1, [])
    assert message in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_job_resumes_only_with_the_same_input_and_settings(stance, scripted, posts_at_once):
    posts_at_once(2)
    scripted.reply = lambda prompt: ["for"][statement(prompt) == "d"]
    write_posts(*"abcde")
    assert "again to resume" in stance(LABEL).err
    scripted.reply = lambda prompt: "against"
    assert "whose layout was different" in stance(changed(LABEL, "--target other")).err
    assert "whose model was different" in stance(changed(LABEL, "--model other")).err
    write_posts(*"abcdf")
    assert "whose input file was different" in stance(LABEL).err
    write_posts(*"abcde")
    posts_at_once(3)  # as on another device
    assert stance(LABEL).code == 0
    assert list(read()["stance"]) == ["agree"] * 2 + ["disagree"] * 3


def test_version_1_progress_still_opens(tmp_path):
    with sqlite3.connect(tmp_path / "p") as database:
        database.executescript((TASKS_FOLDER.parent / "tests/stored/progress_v1.sql").read_text())
    progress = Progress(tmp_path / "p")
    rows = [TableRow(number, [], Post("a", "t"), None) for number in (1, 2)]
    (vote,), (refusal,) = (votes for _, votes in progress.with_votes(progress.job({}), rows))
    assert (vote.stance, list(vote.probabilities.values())) == ("agree", [0.5, 0.3, 0.2])
    assert (refusal.stance, refusal.status) == (None, "empty post")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_job_resumes_to_the_same_table_asking_each_row_once(tmp_path):
    script = TASKS_FOLDER.parent / "benchmarks/label_scale.py"
    done = subprocess.run(
        [sys.executable, script, tmp_path / "job", "2500"], capture_output=True, text=True
    )
    assert "2,500 rows asked, same table: True" in done.stdout, done.stderr
    assert done.returncode == 0


def test_two_processes_write_the_table_that_one_does(stance, tiny_llama):
    write_posts(*(f"post {n}" for n in range(150)))
    label = f"label posts.csv --target tax --model {tiny_llama} --scheme task_only_ll --output"
    in_two_processes("lm_eval_stance", *label.split(), "two.csv")
    stance(f"{label} one.csv")
    pd.testing.assert_frame_equal(pd.read_csv("two.csv"), pd.read_csv("one.csv"), atol=1e-4)


def test_an_accent_gives_one_prompt_however_it_is_typed():
    lm, texts = ScriptedLM(), ["caf\u00e9", "cafe\u0301"]
    found = lm_eval_stance.label(pd.DataFrame({"text": texts}), target="tax", model=lm)
    assert (len(lm.calls[0]), list(found["text"])) == (1, texts)


NOT_POSTS = [
    *("[deleted]", " [Removed] ", "[ Removed by Reddit ]", "[deleted by user]", "<Media omitted>"),
    *("NA", "N/A", "nan", "NULL", "None", "#N/A", "\\N", ".", "-99"),
    "This Tweet is unavailable.",
    "This Post was deleted by the Post author. Learn more",
    "@ann's account is temporarily unavailable because it violates the Twitter Media Policy.",
    "This Tweet from @ann has been withheld in Germany based on local law(s). Learn more.",
    *("https://t.co/a", "https://t.co/a\nhttp://b.example/c?d=1", "www.example.org"),
    *("pic.twitter.com/Ab1", "[https://a.example](https://a.example)", "![gif](giphy|Ab1)"),
]
POSTS = ["NA beer", "My post got [removed] again", "This post is unavailable, like our buses", "no"]
POSTS += ["Yes https://t.co/a", "https://t.co/a我反对", "https://t.co/a 👍", "[removed] the tax!"]


def test_what_is_not_a_post_keeps_its_place_and_counts_nowhere(stance, scripted):
    write_posts(*NOT_POSTS, *POSTS)
    done = stance(LABEL)
    assert list(read()["stance_status"]) == ["not a post"] * len(NOT_POSTS) + ["ok"] * len(POSTS)
    assert len(scripted.calls[0]) == len(POSTS) and "chat" not in done.err
    assert f"left out of everything: {len(NOT_POSTS)}." in stance("shares out.csv").out
    assert f"Wrote {len(POSTS)} random rows" in stance("sample out.csv --output s.csv").out


def test_a_missing_value_is_neither_a_target_nor_a_parent():
    lm, frame = ScriptedLM(), pd.DataFrame({"text": "a", "t": ["NA", "tax"], "c": "[deleted]"})
    found = lm_eval_stance.label(frame, target_column="t", context_column="c", model=lm)
    assert list(found["stance_status"]) == ["no target", "ok"]
    assert "context:" not in lm.calls[0][0][0]


@pytest.mark.parametrize(
    "extra",
    [
        [["Start Date", "Your view?"], ['{"ImportId":"startDate"}', '{"ImportId":"QID2_TEXT"}']],
        [["", "Your view?"], ["", '{"ImportId":"QID2_TEXT"}']],
        [["Start Date", "Your view?"]],
        [],
    ],
)
def test_a_surveys_extra_header_rows_are_not_posts(stance, scripted, extra):
    frame = pd.DataFrame([*extra, ["2024-03-04", "Fine"]], columns=["StartDate", "text"])
    frame.to_csv("posts.csv", index=False)
    stance(LABEL)
    from_python = lm_eval_stance.label(frame, target="tax", model=scripted)
    for found in (read(), from_python):
        assert list(found["stance_status"]) == ["not a post"] * len(extra) + ["ok"]


def test_the_output_joins_to_the_input_by_row_or_by_text(stance, scripted):
    texts = ["@ann yes", "'@ann yes", "-1 for this", "=1+1", "'quoted'", "+1", "plain"]
    write_posts(*texts)
    stance(LABEL)
    assert list(read()["stance_row"].astype(int)) == list(range(1, len(texts) + 1))
    found = lm_eval_stance.read_table("out.csv")
    assert list(found["text"]) == list(lm_eval_stance.read_table("posts.csv")["text"]) == texts
    assert (list(found["stance_row"])[-1], found["id"][1]) == (len(texts), "001")


def test_the_chat_template_is_suggested_only_for_unreadable_answers(stance, scripted):
    write_posts("a", *[""] * 5)
    assert "warning" not in stance(LABEL).err
    scripted.reply = lambda prompt: "eh"
    assert "--apply-chat-template" in stance(f"{LABEL} --overwrite").err


def test_a_repeated_post_is_judged_once_in_a_job_even_across_a_resume(
    stance, scripted, posts_at_once
):
    posts_at_once(2)
    write_posts(*"abcabcdabcde" * 5)
    scripted.reply = lambda prompt: ["for"][statement(prompt) == "e"]
    stance(LABEL)
    scripted.reply = lambda prompt: "against"
    stance(LABEL)
    assert [statement(prompt) for call in scripted.calls for prompt, _ in call] == list("abcdee")
    assert list(read()["stance"] == "disagree") == list(read()["text"] == "e")
