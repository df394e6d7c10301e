"""What a board shows, in sentences made from its numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.reporting.boards import Board, Line
from lm_eval_stance.reporting.build import Report
from lm_eval_stance.reporting.doubts import MEANINGS, doubts
from lm_eval_stance.reporting.results.references import FROM_SAMPLES
from lm_eval_stance.reporting.results.runs import BASELINE, Run
from lm_eval_stance.reporting.tables.text import counted, p_value

_MOST_NAMED = 3
_NO_SAMPLES = "No samples were read, so the score was not recomputed, and has no paired tests"
# The first line beside a baseline, by where the baseline stands.
_VERBS = {
    "behind": "beats",
    "tie": "cannot be told from",
    "unclear": "cannot be told from",
    "ahead": "loses to",
}


@dataclass(frozen=True)
class Findings:
    """What a board shows, in sentences."""

    summary: list[str]
    warnings: list[str]


def findings(report: Report, board: Board) -> Findings:
    summary = ["No run can be ranked."]
    if board.ranked:
        summary = [
            _leader(report, board),
            _lead(report, board),
            _baselines(report, board),
            _starters(report, board),
            _guessers(board),
        ]
    warnings = [*_about_rows(board), *_about_runs(board)]
    return Findings(list(filter(None, summary)), warnings)


def _leader(report: Report, board: Board) -> str:
    first = board.ranked[0]
    runs = first.over(board.averaged)
    found, rows = report.resampler.estimate(runs), sum(run.rows for run in runs)
    score = f"a macro-F1 of {found.value:.3f}"
    if found.low is not None:
        score += f" (95% interval {found.low:.3f} to {found.high:.3f})"
    where = f"on {counted(rows, 'row')} of {board.averaged[0]}"
    if len(runs) > 1:
        where = f"averaged over {len(runs)} datasets and {rows:,} rows"
    verb = "is the only ranked run, with"
    if len(board.ranked) > 1:
        is_level = board.score(board.ranked[1]) == found.value
        verb = "shares first place, with" if is_level else "leads, with"
    return f"{first.first.name} {verb} {score} {where}."


def _lead(report: Report, board: Board) -> str:
    first, *others = board.ranked
    models = [line for line in others if line.first.kind != BASELINE]
    # Over other models if there are any: a model's own second scheme is no rival.
    rivals = [line for line in models if line.first.entry != first.first.entry] or models
    if not rivals:
        return ""
    tests = {line: report.against_first.get(line) for line in rivals}
    close = [line for line, test in tests.items() if not test or test.outcome != "behind"]
    rival = (close or rivals)[0]
    test, gap = tests[rival], board.score(first) - board.score(rival)
    margin = f"{gap:.3f} above {rival.first.name}"
    if test is None:
        return f"It is {margin}. Whether that lead is real cannot be tested without samples."
    if not close:
        return f"The lead is real: it is {margin}, more than chance explains ({p_value(test.p)})."
    sentence = f"The lead may be chance: it is {margin}, which these rows cannot settle"
    more = f" It is not clearly ahead of {counted(len(close) - 1, 'other run')} either."
    return f"{sentence} ({p_value(test.p)}).{more if close[1:] else ''}"


def _baselines(report: Report, board: Board) -> str:
    first = board.ranked[0]
    if first.first.kind == BASELINE and any(each.first.kind != BASELINE for each in board.ranked):
        return f"No model beats the baselines: {first.first.name} is one, and it is first."
    baselines = [e for e in board.contenders if e.first.kind == BASELINE and e is not first]
    if not baselines:
        return "No baseline could be scored, as these results hold none and have no samples."
    if baselines[1:] and all(_verb(report, board, line) == "beats" for line in baselines):
        return f"It beats every baseline. The strongest is {_scored(board, baselines[0])}."
    return f"Against the baselines, it {_beside(report, board, baselines)}."


def _starters(report: Report, board: Board) -> str:
    starters = [line for line in board.contenders if line.is_starter]
    return f"Of the starters, it {_beside(report, board, starters)}." if starters else ""


def _beside(report: Report, board: Board, lines: Sequence[Line]) -> str:
    by_verb = defaultdict(list)
    for line in reversed(lines):
        by_verb[_verb(report, board, line)].append(_scored(board, line))
    return "; it ".join(f"{verb} {_listed(names)}" for verb, names in by_verb.items())


def _scored(board: Board, line: Line) -> str:
    name = line.first.entry.model.rpartition("/")[2] if line.is_starter else line.name
    return f"{name} ({board.score(line):.3f})"


def _verb(report: Report, board: Board, baseline: Line) -> str:
    if test := report.against_first.get(baseline):
        return _VERBS[test.outcome]
    is_above = board.score(board.ranked[0]) > board.score(baseline)
    return "scores, untested, " + ("above" if is_above else "no higher than")


def _guessers(board: Board) -> str:
    baselines = {e.first.label: e for e in board.contenders if e.first.kind == BASELINE}
    if "target" not in baselines:
        return ""
    guess = board.score(baselines["target"])
    models = [line for line in board.ranked[1:] if line.first.kind != BASELINE]
    names = [line.first.name for line in models if board.score(line) <= guess]
    if not names:
        return ""
    return f"No better than a guess from the target alone ({guess:.3f}): {_some_of(names)}."


def _about_rows(board: Board) -> list[str]:
    warnings = []
    if {run.dataset for run in board.runs} == {DEMO.name}:
        warnings.append("The demo posts are invented and model-labelled. Do not publish the score.")
    if any(
        run.reference == FROM_SAMPLES for line in board.references for run in line.runs.values()
    ):
        warnings.append(
            f"These results hold no baselines, so those are {FROM_SAMPLES}, and may be weaker than "
            "they should be. For the real ones, sweep --model tfidf and --model target."
        )
    for column, runs in board.columns.items():
        counts = next((run.answers.counts for run in runs if run.answers), None)
        if counts is None:
            continue
        if absent := [s for s in runs[0].scorer.stances if not counts[STANCES.index(s)].any()]:
            warnings.append(
                f"No scored row of {column} is labelled {' or '.join(absent)}, which lowers every "
                "score on it. Score more rows."
            )
    return warnings


def _about_runs(board: Board) -> list[str]:
    named: dict[str, list[Run]] = defaultdict(list)
    for run in board.runs:
        for caveat in () if run.is_guest else run.caveats:
            named[f"Not ranked ({caveat})"].append(run)
    for line in board.lines:
        if not line.over(board.averaged):
            named[f"Not ranked (not run on {_on_all(board)})"].append(line.first)
    # The best first, since a doubt matters most there.
    for line in dict.fromkeys([*board.ranked, *board.lines]):
        for run in line.runs.values():
            for doubt in doubts(run):
                named[MEANINGS[doubt]].append(run)
            if not run.answers:
                named[_NO_SAMPLES].append(run)

    def name(run: Run) -> str:
        return f"{run.name} on {run.dataset}" if len(board.columns) > 1 else run.name

    return [f"{reason}: {_some_of(list(map(name, runs)))}." for reason, runs in named.items()]


def _on_all(board: Board) -> str:
    count = len(board.averaged)
    return board.averaged[0] if count == 1 else f"all {count} datasets of the mean"


def _some_of(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} other runs"]
    return _listed(names)


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
