"""Carries a labelled file over to its input as that now is: grown, filtered or in another order."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from lm_eval_stance.backends.sameness import defining, how_it_ran
from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import FAILED, Prediction
from lm_eval_stance.core.settings_files import changed_settings
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.labelling.labelled_file import LabelledFile
from lm_eval_stance.labelling.row_record import LETTERS, NO_POST, gist, unpacked
from lm_eval_stance.labelling.votes import Votes
from lm_eval_stance.tables.cells import as_number, as_text
from lm_eval_stance.tables.label_reader import LabelReader
from lm_eval_stance.tables.settings import TableRow

_STANCE_OF = {letter: stance for stance, letter in LETTERS.items()}
# What a side file says of the file, the day or the place, and not of how its posts were judged.
_OF_NO_EFFECT = {"format_version", "date", "versions", "task_version", "layout", "targets"}
_OF_NO_EFFECT |= {"wording", "stance_column", "statuses", "stances", "usage", "rows", "earlier"}
_OF_NO_EFFECT |= {"chat_template_date", "request_settings", "seen_posts", "other_model"}


class Earlier:
    """A labelled file that a job takes up.

    A post keeps its row's number, so that a sheet still finds it, and new posts are numbered on
    from there. `numbers` has that of each row of the input.
    """

    def __init__(self, labelled: LabelledFile, rows: Iterable[TableRow], targets: int) -> None:
        record, self._labelled, self.name = labelled.record, labelled, labelled.name
        if not record.rows or max(len(labelled.targets), 1) != targets:
            why = "has other targets" if record.rows else "is from too early a release"
            raise StanceError(f"{labelled.name} {why}, so it cannot be extended. Drop --extend.")
        states = [*record.earlier, record.rows.model_copy(update={"copies": None})]
        self.states = list({each.posts_hash: each for each in states}.values())
        self.is_wanted = True  # for its labels, and not only for its numbers
        self.copies = labelled.copies or b""
        free: dict[int, list[int]] = defaultdict(list)
        for cells, number, _ in labelled.rows():
            if (number - 1) % targets == 0:
                free[_key(labelled.post_of(cells))].append(number)
        for own in free.values():
            own.sort(reverse=True)
        last = max(len(unpacked(each.labels)) for each in self.states)
        self.numbers, self.kept = array("q"), 0
        for row in rows:
            if (row.number - 1) % targets:
                self.numbers.append(self.numbers[-1] + 1)
            elif own := free.get(_key(row.post), []):
                self.numbers.append(own.pop())
                self.kept += targets
            else:
                self.numbers.append(last + 1)
                last += targets

    def begun_as(self, model: str) -> dict[str, object]:
        """How this model ran for the earlier rows, if it is an encoder and it labelled them."""
        stored = self._labelled.record.stored()
        return how_it_ran(stored) if stored["model"] == model and stored.get("dtype") else {}

    def obstacle(self, now: Mapping[str, object]) -> str | None:
        """Why its labels cannot serve a job whose record would be `now`, if they cannot."""
        record = self._labelled.record
        if not self.is_wanted:
            return "--overwrite asks"
        if record.calibrated or record.learning:
            return "they depend on the other rows"
        stored: dict[str, object] = {"offered": list(STANCES), **record.stored()}
        stored["model_args"] = defining(record.model_args)
        shared = {name: now[name] for name in now if name in stored.keys() - _OF_NO_EFFECT}
        if isinstance(args := shared["model_args"], Mapping):
            shared["model_args"] = defining(args)
        names = (each.replace("model_files", "model") for each in changed_settings(stored, shared))
        return next((f"its {name} was another" for name in names), None)

    def votes(self) -> Iterator[tuple[Post, Votes]]:
        """What the model said of each post, as near as the table tells."""
        labelled, reader = self._labelled, LabelReader()
        table, schemes = labelled.table, labelled.record.schemes

        def places(*endings: str) -> list[int]:
            names = [f"{labelled.stance_column}_{each}" for each in endings]
            return list(map(table.column, names)) if all(map(table.has, names)) else []

        said_at, given_at = places("word", "status"), places(*(f"p_{each}" for each in STANCES))
        other, voters_at = labelled.record.other_model, places(*schemes) if schemes[1:] else []
        for cells, number, letter in (
            labelled.rows() if said_at and (voters_at or not schemes[1:]) else ()
        ):
            word, status = (as_text(cells[at]) for at in said_at)
            if letter == NO_POST or status == FAILED:
                continue
            given = dict(zip(STANCES, (as_number(cells[at]) for at in given_at), strict=False))
            probabilities = given if abs(sum(given.values()) - 1) < 0.05 else None
            stances = [reader.read(cells[at]) for at in voters_at] or [_STANCE_OF[letter]]
            vote = status, word, probabilities, status == "shortened"
            by = other.model if other and labelled.is_by_other(number) else ""
            yield labelled.post_of(cells), [Prediction(stance, *vote, by=by) for stance in stances]


def _key(post: Post) -> int:
    return hash((gist(post.text) or post.text.strip(), gist(post.target), gist(post.context)))
