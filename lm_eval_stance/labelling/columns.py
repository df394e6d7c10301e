"""Turns the votes on a row into the cells that are added to it, and describes the result."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from lm_eval_stance.backends.vocabulary import UNKNOWN_TOKENS
from lm_eval_stance.core.calibration import Calibration
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.hashing import content_hash
from lm_eval_stance.core.prediction import CUT_OFF, FAILED, NOT_ENGLISH, OK, UNREADABLE, Predictor
from lm_eval_stance.core.records import Usage
from lm_eval_stance.core.secrets import without_secrets
from lm_eval_stance.core.seen import NONE_SEEN
from lm_eval_stance.core.stances import STANCES, Stance
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, RowRecorder
from lm_eval_stance.labelling.votes import Votes, has_failed
from lm_eval_stance.predictors.by_language import ByLanguage
from lm_eval_stance.predictors.defaults import MULTILINGUAL_MODEL, MULTILINGUAL_REVISION
from lm_eval_stance.predictors.kinds import unprompted_schemes
from lm_eval_stance.tables import side_file
from lm_eval_stance.tables.cells import Cells, listed, name_key
from lm_eval_stance.tables.settings import TableRow
from lm_eval_stance.tables.side_file import SideRecord
from lm_eval_stance.tables.table import Columns

_PACKAGES = ("lm_eval_stance", "lm_eval", "transformers")
_POST_PARTS = ("text", "target", "context")
_ON_CHINESE = 0.58  # the multilingual model's score on cstance, from docs/figures.md
_MANY_UNREADABLE = 0.1
_NEARLY_ALL, _FEWEST_FOR_NEARLY_ALL = 0.95, 20


def added_columns(
    request: Request,
    *,
    probabilities: bool = True,
    derived: Collection[str] = (),
    models: bool = False,
) -> dict[str, type]:
    """A part of the post that is `derived`, and not simply a cell, is written as it was read."""
    kinds: dict[str, type] = {"": str, "_word": str, "_status": str}
    if probabilities:
        kinds |= {f"_p_{stance}": float for stance in STANCES}
    if len(request.methods) > 1:
        kinds |= {"_agreement": float} | {f"_{each.scheme}": str for each in request.methods}
    kinds |= {"_model": str} if models else {}
    kinds["_row"] = int
    kinds |= {f"_{part}": str for part in _POST_PARTS if part in derived}
    return {request.stance_column + ending: kind for ending, kind in kinds.items()}


def check_no_clash(request: Request, table: Columns) -> None:
    derived: set[str] = set()
    if any(table.has(f"{request.stance_column}_{part}") for part in _POST_PARTS):
        derived = {part for row in request.table.rows(table) for part in row.derived}
    ours = set(
        map(
            name_key,
            added_columns(request, derived=derived, models=not (request.model or request.adapter)),
        )
    )
    if taken := [name for name in table.columns if name_key(name) in ours]:
        raise StanceError(
            f"{table.name} already has {listed(taken)}, which will not be overwritten. Give the "
            "new columns another name with --stance-column."
        )


class AddedCells:
    """The columns that labelling adds to a table, and the record of what went into them."""

    def __init__(
        self,
        request: Request,
        predictors: Sequence[Predictor],
        derived: Collection[str],
        all_votes: Callable[[], Iterable[Votes]],
        earlier_copies: bytes = b"",
    ) -> None:
        """Works out which columns are added.

        `all_votes` gives those of every row, and is called only where that is needed.
        """
        self._request, self._predictors = request, predictors
        needed = (
            request.probabilities
            or request.calibrate
            or any(p.record.likelihood for p in predictors)
        )
        self._with_probabilities = needed and any(p.record.probabilities for p in predictors)
        self._has_two_models = isinstance(predictors[0], ByLanguage) and any(
            votes[0].by for votes in all_votes()
        )
        self._others: Counter[str] = Counter()
        self.columns = added_columns(
            request,
            probabilities=self._with_probabilities,
            derived=derived,
            models=self._has_two_models,
        )
        self._derived = [part for part in _POST_PARTS if part in derived]
        self._targets = max(len(request.table.targets), 1)
        self._rows = RowRecorder(earlier_copies)
        self._statuses: Counter[str] = Counter()
        self._stances: Counter[str] = Counter()
        self._calibrations = []
        if request.calibrate:
            self._calibrations = [
                Calibration(votes[at].probabilities for votes in all_votes() if at < len(votes))
                for at in range(len(predictors))
            ]

    def of_row(self, row: TableRow, votes: Votes) -> Cells:
        """The cells that a row gains. The record counts each row that it is given."""
        if self._calibrations:
            votes = [
                each.apply(vote) for each, vote in zip(self._calibrations, votes, strict=False)
            ]
        if has_failed(votes):  # the other schemes' votes alone could give another label
            votes = [next(vote for vote in votes if vote.status == FAILED)] * len(votes)
        readable = [vote for vote in votes if vote.stance]
        given = [vote.probabilities.values() for vote in readable if vote.probabilities]
        mean = [sum(column) / len(given) for column in zip(*given, strict=True)]
        stance = _winner([vote.stance for vote in votes if vote.stance], mean)
        if stance:
            word = next(vote.word for vote in votes if vote.stance == stance)
            status = "shortened" if any(vote.shortened for vote in votes) else OK
            self._stances[stance] += 1
        else:
            word, status = ("", "tie") if readable else (votes[0].word, votes[0].status)
        self._statuses[status] += 1
        cells: Cells = [stance, word or None, status]
        if self._with_probabilities:
            cells += [round(each, 6) for each in mean] or [None] * len(STANCES)
        if len(votes) > 1:
            agreement = sum(vote.stance == stance for vote in readable) / len(votes)
            cells += [round(agreement, 6) if stance else None, *(vote.stance for vote in votes)]
        letter, by = NO_POST if row.missing else LETTERS[stance], stance and votes[0].by
        self._rows.add(row.number, row.post, letter.upper() if by else letter)
        if by:
            self._others[by] += 1
        last = [
            *[stance and (by or self._request.spec.name)] * self._has_two_models,
            (row.number - 1) // self._targets + 1,
            *(getattr(row.post, p) for p in self._derived),
        ]
        return cells + [None] * (len(self.columns) - len(cells) - len(last)) + last

    @property
    def has_failures(self) -> bool:
        return FAILED in self._statuses

    def record(self, usage: Usage | None, **more: object) -> SideRecord:
        """What a methods section needs to say of the rows so far."""
        request, seen = self._request, NONE_SEEN
        for predictor in self._predictors:
            seen |= predictor.seen
        # Schemes differ in little else than whether they show the demonstrations.
        fullest = max(self._predictors, key=lambda each: bool(each.record.demonstrations_hash))
        run = asdict(fullest.record)
        del run["scheme"], run["likelihood"], run["scheme_hash"]
        own_wording = request.wording or request.study
        targets = request.table.targets
        layout = request.table.layout | {"target": targets[0] if len(targets) == 1 else None}
        layout |= {f"{part}_column": f"{request.stance_column}_{part}" for part in self._derived}
        records = [each.record for each in self._predictors]
        others = [
            {"model": model, "revision": MULTILINGUAL_REVISION, "rows": rows}
            for model, rows in self._others.items()
        ]
        stored = {
            "format_version": side_file.FORMAT_VERSION,
            "date": datetime.now(UTC).date().isoformat(),
            "versions": {name: version(name) for name in _PACKAGES},
            **asdict(fullest.identity),
            "other_model": others[0] if others else None,
            "schemes": [method.scheme for method in request.methods],
            **run,
            "offered": request.offered,
            "model_files": content_hash(request.spec.fingerprint)[:16],
            "layout": layout,
            "targets": targets if len(targets) > 1 else None,
            "codebook": request.codebook_text or None,
            "learning": request.learning and request.learning.record(),
            "wording": Path(own_wording).name if own_wording else "default",
            "scheme_hashes": {
                each.scheme: each.scheme_hash for each in records if each.scheme_hash
            },
            "gen_kwargs": without_secrets(request.methods[0].gen_kwargs),
            "calibrated": request.calibrate,
            "stance_column": request.stance_column,
            "statuses": dict(self._statuses),
            "stances": dict(self._stances),
            "usage": usage and asdict(usage),
            "seen_posts": seen.model_dump(),
            "rows": self._rows.packed().model_dump(),
        }
        return SideRecord.model_validate(json.loads(json.dumps(stored | more)))


def _winner(labels: list[Stance], probabilities: list[float]) -> Stance | None:
    """The commonest label. Probabilities settle a tie, and without them it stands."""
    if len(labels) == 1:
        return labels[0]
    weights = dict(zip(STANCES, probabilities or [0.0] * len(STANCES), strict=True))
    strength = {label: (labels.count(label), weights[label]) for label in labels}
    best = [label for label in strength if strength[label] == max(strength.values())]
    return best[0] if len(best) == 1 else None


def all_advice(record: SideRecord) -> Iterator[str]:
    """Advice on labels that look wrong, and on rows that have none and could have one."""
    statuses, stances, model = record.statuses, record.stances, record.model
    for stance, count in stances.most_common(1):
        if stances.total() >= _FEWEST_FOR_NEARLY_ALL and count >= _NEARLY_ALL * stances.total():
            yield (
                f"Nearly every label is {stance} ({count:,} of {stances.total():,}). That may be "
                "so, but more often the model cannot judge this target. Read some posts, and try "
                "other words for the target or another model."
            )
    if record.codebook and record.schemes[0] in unprompted_schemes():
        yield f"{model} reads no prompt, so the codebook goes only to the coders' sheet."
    if other := record.other_model:
        yield (
            f"{other.rows:,} posts are in languages that only {other.model} reads, as "
            f"{record.stance_column}_model shows. Its labels are weak: its macro-F1 on Chinese is "
            f"{_ON_CHINESE}, where chance is 0.33. Check them with stance sample --strata "
            f"{record.stance_column}_model."
        )
    elif (
        count := statuses[NOT_ENGLISH] + statuses[UNKNOWN_TOKENS]
    ) and model != MULTILINGUAL_MODEL:
        yield (
            f"{model} cannot read {count:,} of the posts, so they have no label. For other "
            f"languages, drop --model, or give --model {MULTILINGUAL_MODEL}"
        )
    if count := statuses[FAILED]:
        yield f"The server failed on {count:,} rows. Run the same command again to ask for those."
    if (count := statuses[UNREADABLE]) > _MANY_UNREADABLE * (stances.total() + count):
        yield (
            f"{count:,} answers could not be read. See them in {record.stance_column}_word; a "
            "chat model may need --apply-chat-template."
        )
    if count := statuses[CUT_OFF]:
        yield f"{count:,} replies ran out of tokens before their answer. Raise --answer-tokens."
