"""A verdict on two runs is about those two, and the starters stand beside any quick-suite run."""

import json

import numpy as np
import pytest

from lm_eval_stance import report
from lm_eval_stance.core.records import TASK_VERSION
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.reporting import pairs
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.results.starters import STARTERS
from lm_eval_stance.reporting.tables.text import interval, verdict
from tests.support import statement


def named_pairs(folders):
    found = pairs.pair_data(build_report(folders))
    names = [line["model"] for line in found["lines"]]
    return {tuple(names[int(at)] for at in k.split()): v for k, v in found["pairs"].items()}


def test_other_runs_do_not_move_a_pair(save_run, gold_file, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    gold = rng.choice(STANCES, 150)
    metadata = gold_file([(f"{n} .", "t", label) for n, label in enumerate(gold.tolist())])
    files = []
    for name, skill in zip("abcdef", [0.7, 0.5, 0.1, 0.1, 0.1, 0.1], strict=True):
        said = np.where(rng.random(150) < skill, gold, rng.choice(STANCES, 150)).tolist()

        def reply(prompt, said=said):
            return said[int(statement(prompt).split()[0])]

        files.append(save_run(name, "stance_custom_task_only", reply=reply, metadata=metadata))
    alone, among = named_pairs(files[:2]), named_pairs(files)
    assert alone["a", "b"] == among["a", "b"] and len(among) == 9 * 8 / 2
    for found in map(build_report, (files[:2], files)):
        test = found.against_first[found.boards[0].ranked[1]]
        assert verdict(test).replace("behind", "ahead") == alone["a", "b"][0][2]
    monkeypatch.setattr(pairs, "MOST_TESTS", 5)
    assert list(named_pairs(files)) == list(among)[:5]


def test_a_pair_on_several_datasets_has_their_mean_as_the_leaderboard_does():
    found = build_report([STARTERS])
    first, second = found.boards[0].ranked[:2]
    mean, *parts = named_pairs([STARTERS])[first.first.label, second.first.label]
    test = found.resampler.compare(*(e.over(found.boards[0].averaged) for e in (first, second)))
    assert mean[1:] == [interval(test.difference, "+.3f"), verdict(test)] and len(parts) == 6


def test_the_starters_are_whole_and_current_and_hold_no_post_or_path():
    found = build_report([STARTERS])
    (board,) = found.boards
    assert len(board.ranked) == 4 and not found.skipped
    assert not any(line.is_starter for line in board.references)  # none stands beside itself
    assert {run.version for run in board.runs} == {str(TASK_VERSION)}, "run the starters again"
    for path in STARTERS.glob("*.json"):
        assert '": "/' not in path.read_text() and '"text"' not in path.read_text()


@pytest.mark.usefixtures("real_data", "quick_runs")
def test_a_quick_suite_run_is_set_beside_the_starters(save_run, tmp_path):
    path = save_run("mine", "stance_quick")
    found = report(tmp_path / "runs", output=tmp_path / "mine.json")
    assert "mine under context_analyze is the only ranked run" in found.text
    assert "Of the starters, it" in found.text and found.text.count("ahead, p<0.001") >= 2
    assert len(json.loads((tmp_path / "mine.json").read_text())["runs"]) == 6  # only the user's
    starters = [line.split() for line in found.text.splitlines() if line.endswith("starter")]
    again = map(str.split, report(tmp_path / "mine.json").text.splitlines())
    assert len(starters) == 4 and starters == [each for each in again if each[-1:] == ["starter"]]
    assert len(named_pairs([path])) == 8 * 7 / 2  # with the three baselines
    content = json.loads(path.read_text())
    for config in content["configs"].values():
        config["metadata"]["version"] = TASK_VERSION - 1
    path.write_text(json.dumps(content))
    assert "starter" not in report(path).text
