"""A file from which anyone can get an estimate again. It holds no post's text."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lm_eval_stance.core.errors import StanceError
from lm_eval_stance.core.files import replacing
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.given_columns import STRATUM, UNIT
from lm_eval_stance.estimation.posts import Texts
from lm_eval_stance.estimation.stats.checked import Floats, Integers
from lm_eval_stance.tables.cells import TEXT_NAMES, name_key
from lm_eval_stance.tables.table import Columns, check_output, write_table

_ID_NAMES = ("id", "id_str", "post_id", "tweet_id", "comment_id", "status_id", "uri")
_ROW, _HUMAN, _CHANCE = "stance_row", "stance_human", "stance_chance"


def id_column(table: Columns) -> str | None:
    """The column with the platform's own ids, if one has a usual name."""
    return next(filter(table.has, _ID_NAMES), None)


def write_replication(study: CheckedFile, path: Path, job: str, options: Sequence[str]) -> str:
    """Writes the file, and gives the command that reads it. `options` are the job's own."""
    inputs, posts, checked = study.inputs, study.posts, study.checked
    layout = inputs.ours.layout if inputs.ours else None
    texts = [*TEXT_NAMES, *((layout.text_column, layout.context_column) if layout else ())]
    if shown := [name for name in study.variables if name_key(name) in map(name_key, texts)]:
        raise StanceError(f"A replication file holds no post, and the estimate uses {shown[0]}.")
    ids = list(filter(None, [inputs.id_column]))
    columns: dict[str, Texts | Floats | Integers] = {_ROW: posts.numbers}
    columns |= {name: posts.fields[name] for name in (*ids, *study.variables)}
    classes, predicted = np.array([*study.classes, None], object), []
    for model in (each for each in posts.models if each.name not in study.doubts):
        predicted.append(name := f"model_{model.name}")
        columns[name] = classes[model.labels]
        for stance, given in zip(
            STANCES, () if model.probabilities is None else model.probabilities.T, strict=False
        ):
            columns[f"{name}_p_{stance}"] = np.where(np.isnan(given), np.array(None), given)
    command = ["stance", job, path.name, *(["--predicted", *predicted] if predicted else ())]
    if checked:
        people, strata = np.full((2, len(posts)), None)
        people[checked.at], strata[checked.at] = classes[checked.classes], checked.strata.tolist()
        columns |= {_HUMAN: people, _CHANCE: 1 / checked.post_weights, _CHANCE + STRATUM: strata}
        columns |= {} if checked.units is None else {_CHANCE + UNIT: checked.units}
        command += ["--human", _HUMAN, "--chance", _CHANCE]
    own = {name for name in study.classes[: study.kept] if name not in STANCES}
    shared = {
        "--target-column": inputs.target and inputs.target.field,
        "--label-map": ",".join(f"{name}={name}" for name in sorted(own) if len(own) < study.kept),
        "--weight": inputs.weight,
        "--unit": inputs.unit,
        "--dates": inputs.dates,
    }
    command += [each for name, value in shared.items() if value for each in (name, value)]
    command += ["--ignore", *study.classes[study.kept :]] if inputs.ignore else []
    said = shlex.join([*command, *options])
    columns["stance_command"] = np.array([said, *[None] * (len(posts) - 1)], object)

    values = [each.tolist() for each in columns.values()]
    kinds = [set(map(type, each)) - {type(None)} for each in values]
    check_output(path, list(columns), len(posts), len(said))
    with replacing(path) as staged:
        write_table(staged, list(columns), map(list, zip(*values, strict=True)), kinds)
    return said
