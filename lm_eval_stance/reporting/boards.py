"""Sorts runs into boards. Only runs on one board are ever ranked, averaged or compared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.quick import QUICK_PARTS
from lm_eval_stance.evaluation.training import domain_of
from lm_eval_stance.prompts.wording import load_wording, wording_hash
from lm_eval_stance.reporting.results.runs import BASELINE, Entry, Run

QUICK_SUITE = "The quick suite"
GUEST = "zero-shot, and here only to stand beside its adapter"
PART_OF_THE_SUITE = "trained on a dataset of the suite, and not scored on it"


@dataclass(eq=False)
class Line:
    """One entry under one scheme, across a board's columns."""

    runs: dict[str, Run] = field(default_factory=dict)

    @property
    def first(self) -> Run:
        return next(iter(self.runs.values()))

    @property
    def is_reference(self) -> bool:
        return bool(self.first.reference)

    @property
    def is_starter(self) -> bool:
        """Whether it is one of the models whose answers ship with the package."""
        return self.is_reference and self.first.kind != BASELINE

    @property
    def is_yardstick(self) -> bool:
        return self.is_reference or self.first.kind == BASELINE

    @property
    def label(self) -> str:
        return self.first.label + " (starter)" * self.is_starter

    @property
    def name(self) -> str:
        return self.first.name + " (starter)" * self.is_starter

    def over(self, columns: Sequence[str]) -> list[Run]:
        """Its runs in all of those columns, or none if it lacks any."""
        complete = all(column in self.runs for column in columns)
        return [self.runs[column] for column in columns] if complete else []


@dataclass(eq=False)
class Board:
    """Runs that may be ranked together, with a line for each model."""

    title: str
    columns: dict[str, list[Run]]  # runs on exactly the same rows, by their dataset's name
    track: str = ""  # if its runs have a board for each
    references: list[Line] = field(default_factory=list)  # which the report adds, unranked

    @cached_property
    def runs(self) -> list[Run]:
        return [run for runs in self.columns.values() for run in runs]

    @cached_property
    def lines(self) -> list[Line]:
        lines: dict[tuple[Entry, str], Line] = defaultdict(Line)
        for column, runs in self.columns.items():
            for run in runs:
                lines[run.entry, run.variant].runs[column] = run
        return sorted(lines.values(), key=lambda line: (line.first.label, line.first.variant_order))

    @cached_property
    def averaged(self) -> tuple[str, ...]:
        """The columns of the mean: those that most lines have, so one extra run unranks none."""
        real = {name for name, runs in self.columns.items() if runs[0].dataset != DEMO.name}
        # The demo is no benchmark, so it ranks only a board that has nothing else.
        counted = real or self.columns.keys()
        coverage = Counter(
            tuple(name for name in line.runs if name in counted) for line in self.lines
        )
        del coverage[()]
        return max(coverage, key=lambda columns: (coverage[columns], len(columns)))

    @cached_property
    def ranked(self) -> list[Line]:
        """Complete lines with no caveat, best first."""
        complete = {line: runs for line in self.lines if (runs := line.over(self.averaged))}
        clean = [line for line, runs in complete.items() if not any(run.caveats for run in runs)]
        return sorted(clean, key=self.score, reverse=True)

    @property
    def contenders(self) -> list[Line]:
        """The ranked lines and the complete references, best first."""
        references = [line for line in self.references if line.over(self.averaged)]
        return sorted([*self.ranked, *references], key=self.score, reverse=True)

    def score(self, line: Line) -> float:
        """The mean macro-F1 of a line that has every column."""
        return fmean(run.scores["macro_f1"] for run in line.over(self.averaged))


def make_boards(runs: Sequence[Run]) -> tuple[list[Board], list[str]]:
    """The boards, largest first, and a line for each run that a later one replaces."""
    limited = {(run.entry, run.limit) for run in runs if run.rows < run.all_rows}
    sorted_runs: dict[tuple[str, str, str], dict[object, Run]] = defaultdict(dict)
    replaced = []
    for run in sorted(runs, key=lambda run: (run.date, not run.submitted), reverse=True):
        rows = _which_rows(run, (run.entry, run.limit) in limited)
        board = sorted_runs[rows, run.version, run.wording_hash]
        key = run.entry, run.variant, _column(run)
        newer = board.setdefault(key, run)
        if run.seed and all(run.seed != part.seed for part in newer.parts):
            board[key] = replace(newer, seeds=[*newer.parts, run])
        elif newer is not run:
            replaced.append(f"{run.source}: {run.dataset} {run.variant} is newer in {newer.source}")

    boards = []
    for (rows, version, wording), kept in sorted_runs.items():
        title = f"{rows}; task version {version}; {wording_name(wording)}"
        if any(run.scorer.silence_is_neutral for run in kept.values()):
            title += "; no answer counts as neutral"
        zero_shot, in_domain = _tracks(list(kept.values()), is_quick=rows == QUICK_SUITE)
        for track, own in (("zero-shot" if in_domain else "", zero_shot), ("in domain", in_domain)):
            if own:
                boards.append(Board("; ".join(filter(None, (title, track))), _columns(own), track))
    return sorted(boards, key=lambda board: (-len(board.runs), board.title)), replaced


def _tracks(runs: list[Run], *, is_quick: bool) -> tuple[list[Run], list[Run]]:
    """The zero-shot runs, and those of each line that trained on a dataset which scores it.

    A baseline is a yardstick for any model, so it stays with the first.
    """
    lines: dict[tuple[Entry, str], list[Run]] = defaultdict(list)
    for run in runs:
        lines[run.entry, run.variant].append(run)
    zero_shot, in_domain = [], []
    for own in lines.values():
        trained = {domain_of(name) for run in own for name in run.training.trained_on or ()}
        lacking = QUICK_PARTS.keys() - {run.dataset for run in own} if is_quick else ()
        if own[0].kind == BASELINE:
            zero_shot += own
        elif trained.intersection(map(domain_of, lacking)):
            in_domain += [replace(run, caveats=(*run.caveats, PART_OF_THE_SUITE)) for run in own]
        elif any(run.training.track == "in-domain" for run in own):
            in_domain += own
        else:
            zero_shot += own
    bases = {(run.entry.base, run.variant, _column(run)) for run in in_domain}
    guests = (run for run in zero_shot if (run.entry, run.variant, _column(run)) in bases)
    in_domain += [replace(run, caveats=(GUEST,), is_guest=True) for run in guests]
    return zero_shot, in_domain


def wording_name(its_hash: str) -> str:
    """What a report calls the wording that has this hash."""
    is_default = its_hash == wording_hash(load_wording())
    return "default wording" if is_default else f"wording {its_hash[:7]}"


def _which_rows(run: Run, limit_cut_others: bool) -> str:
    if run.chosen_rows and run.rows < run.all_rows:
        return f"Rows chosen with --samples ({run.chosen_rows.removesuffix('.json')[-12:]})"
    if run.dataset in QUICK_PARTS and run.rows == run.all_rows:
        return QUICK_SUITE
    # A dataset smaller than the limit stays with the rest of its sweep.
    if run.limit is None or not limit_cut_others:
        return "All rows"
    return f"First {run.limit:,.0f} rows" if run.limit >= 1 else f"First {run.limit:.2%} of rows"


def _column(run: Run) -> tuple[str, str, int]:
    return run.dataset, run.data_hash, run.rows


def _columns(runs: list[Run]) -> dict[str, list[Run]]:
    grouped = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.label, run.variant_order)):
        grouped[_column(run)].append(run)
    order = {name: place for place, name in enumerate(DATASETS | QUICK_PARTS)}
    uses = Counter(name for name, _, _ in grouped)
    return {
        name if uses[name] == 1 else f"{name} ({data[:7]}, {rows:,} rows)": grouped[
            name, data, rows
        ]
        for name, data, rows in sorted(
            grouped, key=lambda key: (order.get(key[0], len(order)), key)
        )
    }
