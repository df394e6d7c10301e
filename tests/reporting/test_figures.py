"""The report's figures, against the harness's, SciPy's and scikit-learn's."""

import csv
import json
from collections import defaultdict
from dataclasses import asdict
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score
from statsmodels.stats.multitest import multipletests

from lm_eval_stance.core.metrics import METRICS
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import published_rows
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.comparisons import holm
from lm_eval_stance.reporting.tables import analyses, answer_length, paper
from lm_eval_stance.reporting.tables.text import verdict
from tests.support import PAPER, statement

TASK, CUSTOM = "stance_demo_context_analyze", "stance_custom_context_analyze"


def logged(results_file):
    """Each row's document, raw answer and label, by id."""
    (path,) = results_file.parent.glob("samples*")
    samples = sorted(map(json.loads, path.open()), key=lambda sample: sample["doc"]["id"])
    return [(each["doc"], each["resps"][0][0], each["valid_rate"][1]) for each in samples]


def references(folder):
    return [line.first for line in build_report([folder]).boards[0].references]


def macro_f1(gold, answers):
    """Written out, since scikit-learn's is too slow to resample."""
    gold, answers = np.asarray(gold), np.asarray(answers)
    hits = [2 * ((gold == s) & (answers == s)).sum() for s in STANCES]
    sizes = [(gold == s).sum() + (answers == s).sum() for s in STANCES]
    return np.mean(np.divide(hits, np.maximum(sizes, 1)))


@pytest.mark.parametrize("with_samples", [True, False])
def test_the_exported_scores_are_the_harnesss(save_run, stance, tmp_path, with_samples):
    path = save_run("a", TASK, f"{TASK}_ll", "stance_demo_cot_ll", with_samples=with_samples)
    done = stance("report runs --output board.csv --output board.md")
    harness = json.loads(path.read_text())["results"]
    rows = list(csv.DictReader((tmp_path / "board.csv").open()))
    assert (done.code, len(rows)) == (0, 8)
    assert [row["model"] for row in rows if row["reference"]] == ["majority", "target", "tfidf"]
    for row in rows[:5]:
        task = f"stance_demo_{row['scheme']}" + "_ll" * (row["mode"] != "generated")
        name = "calibrated" if row["mode"] == "calibrated" else "none"
        assert all(float(row[m]) == harness[task][f"{m},{name}"] for m in METRICS)
        width = float(row["macro_f1_high"]) - float(row["macro_f1_low"])
        assert width == pytest.approx(3.92 * harness[task][f"macro_f1_stderr,{name}"], rel=0.1)
        for text in (done.out, (tmp_path / "board.md").read_text()):
            assert f"{float(row['macro_f1']):.3f} [" in text
            assert ("†" in text) != with_samples


def test_the_analyses_of_one_run(save_run, tmp_path):
    rows = logged(save_run("a", TASK, metadata=PAPER))
    (run,) = build_report([tmp_path]).boards[0].runs
    valid = [(doc["label"], label, len(raw.split())) for doc, raw, label in rows if label]
    gold, answers, words = map(np.array, zip(*valid, strict=True))
    assert len(valid) < len(rows)
    assert analyses.on_valid_answers(run, "acc") == pytest.approx(accuracy_score(gold, answers))
    expected = f1_score(gold, answers, average="macro")
    assert analyses.on_valid_answers(run, "macro_f1") == pytest.approx(expected)
    shown = [list(map(int, row[1:4])) for row in analyses.confusion_table(run.answers).rows]
    assert shown == confusion_matrix(gold, answers).tolist()

    length = answer_length.length([run.answers])
    assert length.correlation == pytest.approx(stats.pointbiserialr(gold == answers, words)[0])
    assert length.mean_words == pytest.approx(np.mean([len(raw.split()) for _, raw, _ in rows]))
    assert set(zip(run.answers.words, run.answers.other_words, strict=True)) == {
        (1, 0),
        (4, 3),
        (4, 4),
    }

    by_target = defaultdict(list)
    for doc, _, label in rows:
        by_target[doc["target"]].append((doc["label"], label or "none"))
    for target, _, _, f_avg, _ in analyses.target_table(run.answers, run.scorer).rows:
        pairs = zip(*by_target.pop(target), strict=True)
        assert (
            f_avg == f"{f1_score(*pairs, labels=STANCES[:2], average='macro', zero_division=0):.3f}"
        )
    assert not by_target


def scripted_pair(save_run, gold_file, copies):
    """Two models of nearly equal skill, on 90 posts that each come `copies` times."""
    rows = [(f"{n} http://t.co/{c}", "t", STANCES[n % 3]) for n in range(90) for c in range(copies)]
    options = {"metadata": gold_file(rows)}
    files = []
    for name, wrong_every in (("a", 7), ("b", 4)):

        def reply(prompt, wrong_every=wrong_every):
            number = int(statement(prompt).split()[0])
            return STANCES[(number + (number % wrong_every == 0)) % 3]

        files.append(save_run(name, CUSTOM, reply=reply, **options))
    return map(logged, files)


@pytest.mark.parametrize("copies", [1, 8])
def test_a_paired_test_agrees_with_scipy_and_repeats_do_not_sharpen_it(
    save_run, gold_file, tmp_path, copies
):
    first, second = scripted_pair(save_run, gold_file, copies)
    once = [at for at, (doc, _, _) in enumerate(first) if doc["text"].endswith("/0")]
    gold = np.array([first[at][0]["label"] for at in once])
    a, b = (np.array([STANCES.index(rows[at][2]) for at in once]) for rows in (first, second))
    names = np.array(STANCES)

    def gap(x, y, truth=gold):
        return macro_f1(truth, names[x]) - macro_f1(truth, names[y])

    exact = stats.permutation_test((a, b), gap, permutation_type="samples", n_resamples=5000, rng=0)
    places = (np.arange(len(gold)),)
    resampled = stats.bootstrap(
        places, lambda at: gap(a[at], b[at], gold[at]), method="percentile", n_resamples=3000, rng=0
    )
    report = build_report([tmp_path / "runs"])
    one, other = report.boards[0].runs
    found = report.resampler.compare([one], [other])
    assert found.difference.value == pytest.approx(exact.statistic)
    assert 0.02 < exact.pvalue < 0.3
    assert found.p == pytest.approx(exact.pvalue, abs=0.03)
    ends = found.difference.low, found.difference.high
    assert ends == pytest.approx(tuple(resampled.confidence_interval), abs=0.015)


def test_a_verdict_never_contradicts_its_interval_or_its_test(save_run, gold_file, tmp_path):
    # Weak models that each favour another stance are where the two part ways.
    rng = np.random.default_rng(0)
    gold = rng.choice(STANCES, 200)
    metadata = gold_file([(f"{n} .", "t", label) for n, label in enumerate(gold.tolist())])
    for number, skill in enumerate(np.linspace(0, 0.25, 9)):
        said = np.where(rng.random(200) < skill, gold, STANCES[number % 3]).tolist()
        save_run(
            f"m{number}",
            CUSTOM,
            reply=lambda prompt, said=said: said[int(statement(prompt).split()[0])],
            metadata=metadata,
        )
    report = build_report([tmp_path / "runs"])
    seen = defaultdict(set)
    for one, other in permutations(report.boards[0].runs, 2):
        found = report.resampler.compare([one], [other])
        side = (found.difference.low > 0) - (found.difference.high < 0)
        seen[verdict(found).split(",")[0]].add((side, found.p < 0.05))
    assert (seen["ahead"], seen["behind"]) == ({(1, True)}, {(-1, True)})
    assert seen["tie"] == {(0, False)}
    assert {(1, False), (-1, False)} <= seen["unclear"] <= {(1, False), (-1, False), (0, True)}


def test_the_same_answers_tie_and_their_mean_is_no_surer_than_one(save_run, stance, tmp_path):
    save_run("a", TASK, "stance_demo_fsp", reply=lambda prompt: STANCES[len(statement(prompt)) % 3])
    report = build_report([tmp_path])
    runs = report.boards[0].runs
    assert report.resampler.estimate(runs) == report.resampler.estimate(runs[:1])
    lines = [line for line in stance("report runs").out.splitlines() if line.startswith("1 ")]
    assert len(lines) == 2 and "tie, p=1.000" in lines[1]


@pytest.mark.parametrize("signal", ["target", "word", "repeats"])
def test_references_learn_what_is_there_and_nothing_from_repeats(
    save_run, gold_file, tmp_path, signal
):
    labels = np.random.default_rng(0).choice(STANCES, 150, p=[0.3, 0.5, 0.2]).tolist()
    rows = [
        (f"only{n} {label * (signal == 'word')}", label if signal == "target" else "t", label)
        for n, label in enumerate(labels)
    ]
    gold = [
        doc["label"] for doc, _, _ in logged(save_run("a", CUSTOM, metadata=gold_file(rows * 3)))
    ]
    majority, target, text = (run.scores["macro_f1"] for run in references(tmp_path / "runs"))
    assert majority == pytest.approx(f1_score(gold, ["disagree"] * len(gold), average="macro"))
    assert target == (1 if signal == "target" else majority)
    assert text < 0.4 if signal == "repeats" else text == 1


def test_references_need_no_samples_where_the_data_is_here(save_run, tmp_path):
    save_run("a", TASK, limit=40)
    with_samples = references(tmp_path)
    next(tmp_path.glob("runs/a/samples*")).unlink()
    assert [run.scores for run in references(tmp_path)] == [run.scores for run in with_samples]
    assert with_samples[0].reference == "cross-validated on 85 rows"


def test_references_learn_from_the_training_file_where_there_is_one(real_data, save_run, tmp_path):
    rows = [doc for doc, _, _ in logged(save_run("a", "stance_semevaltest_task_only"))]
    _, found, _ = references(tmp_path)
    train = pd.DataFrame(map(asdict, published_rows(DATASETS["semeval"])))
    commonest = train.groupby("target")["label"].agg(lambda labels: labels.mode()[0])
    expected = macro_f1([row["label"] for row in rows], [commonest[row["target"]] for row in rows])
    assert found.scores["macro_f1"] == pytest.approx(expected)
    assert found.reference == "trained on 2,813 rows of semeval"  # one is also a test post


def test_holms_method_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5, 0.01]) == pytest.approx([0.09, 0.05, 0.09, 0.5, 0.05])


def test_among_many_equal_models_none_wins_and_a_real_lead_still_shows(
    save_run, gold_file, stance, tmp_path
):
    rng = np.random.default_rng(0)
    gold = rng.choice(STANCES, 200)
    metadata = gold_file([(f"{n} .", "t", label) for n, label in enumerate(gold.tolist())])
    for number, skill in enumerate([0.9, *[0.3] * 17]):
        said = np.where(rng.random(200) < skill, gold, rng.choice(STANCES, 200)).tolist()

        def reply(prompt, said=said):
            return said[int(statement(prompt).split()[0])]

        save_run(f"m{number}", CUSTOM, reply=reply, metadata=metadata)
    report = build_report([tmp_path / "runs"])
    (board,) = report.boards
    raw = [report.resampler.compare([e.first], [board.ranked[0].first]).p for e in board.ranked[1:]]
    corrected = [report.against_first[line].p for line in board.ranked[1:]]
    assert corrected == pytest.approx(multipletests(raw, method="holm")[1], rel=1e-9, abs=0)
    assert stance("report runs").out.count("behind, p<0.001") == 17 + 3  # and the references


def test_the_tree_finds_a_rule_that_the_majority_misses(save_run, gold_file, tmp_path):
    metadata = gold_file([(str(n), "t", "agree") for n in range(105)])

    def wordy_when_wrong(prompt):
        return "for" if int(statement(prompt)) % 5 < 3 else "against, I would think"

    save_run("a", CUSTOM, reply=wordy_when_wrong, metadata=metadata)
    (run,) = build_report([tmp_path / "runs"]).boards[0].runs
    tree = answer_length.fit_tree([run.answers])
    assert (tree.accuracy, tree.majority_rate) == (1, pytest.approx(run.scores["acc"]))
    assert [(leaf.form, leaf.share_right) for leaf in tree.leaves] == [
        ("valid, 1 word long, with 0 besides stance words", 1),
        ("valid, 4 words long, with 3 besides stance words", 0),
    ]


def test_only_semeval_is_set_beside_the_paper_and_by_its_rule(real_data, save_run, tmp_path):
    save_run("a", "stance_semevaltest_fsp", "stance_semeval_fsp_ll", limit=60, metadata=PAPER)
    save_run("asked twice", "stance_semeval_fsp", limit=60)
    assert not paper.paper_table(build_report([tmp_path])).rows
    rows = logged(save_run("b", "stance_semeval_fsp", limit=60, metadata=PAPER))
    table = paper.paper_table(build_report([tmp_path]))
    ours, *theirs = (dict(zip(table.headers, row, strict=True)) for row in table.rows)
    gold, answers = [doc["label"] for doc, _, _ in rows], [each or "neutral" for *_, each in rows]
    assert ours["fsp"].startswith(f"{f1_score(gold, answers, average='macro'):.2f} [")
    assert (ours["source"], ours["cot"], len(theirs)) == ("ours, only 60 rows", "not run", 10)
    assert (theirs[4]["model"], theirs[4]["coda"]) == ("google/flan-ul2", "0.69")
