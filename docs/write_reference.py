"""Writes the parts of the manual that come from the code, each between two markers."""

import inspect
import re
from argparse import ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from pathlib import Path

import lm_eval_stance
from lm_eval_stance.backends.adapters.training_record import RECORD_VERSION, TrainingRecord
from lm_eval_stance.backends.server.address import ServerOptions
from lm_eval_stance.cli.main import build_parser
from lm_eval_stance.core.records import ModelIdentity, RunRecord
from lm_eval_stance.evaluation.result_record import RESULT_VERSION, ResultRecord
from lm_eval_stance.evaluation.scoring import SAMPLE_VERSION, SampleRecord
from lm_eval_stance.evaluation.study import OwnDataset
from lm_eval_stance.evaluation.sweep.plan import Plan, PlannedModel
from lm_eval_stance.evaluation.tally import Tally
from lm_eval_stance.evaluation.training import Training
from lm_eval_stance.harness.task_keys import HONOURED
from lm_eval_stance.reporting.build import build_report
from lm_eval_stance.reporting.results.starters import STARTERS
from lm_eval_stance.tables.side_file import FORMAT_VERSION, SideRecord
from stance_finetune.recipe import Recipe

_RECIPES = "../finetune/stance_finetune/recipes"
_FORMATS: dict[str, tuple[str, list[type]]] = {
    "Server settings": ("These go in `--model-args`.", [ServerOptions]),
    "Recipe": (f"A key that you leave out keeps [the default's value]({_RECIPES}).", [Recipe]),
    "Sweep file": (
        "It has the sweep's options, and a model may have its own.",
        [Plan, PlannedModel],
    ),
    "A study's dataset": ("Paths start from the study's folder.", [OwnDataset]),
    "Model and method": ("Results and side files both hold these.", [ModelIdentity, RunRecord]),
    "Result record": (
        f"Version {RESULT_VERSION} is `configs.TASK.metadata.stance_record` in a results file.",
        [ResultRecord, Tally, Training],
    ),
    "Sample record": (f"Version {SAMPLE_VERSION} is JSON in `filtered_resps[0]`.", [SampleRecord]),
    "Side file": (f"This is version {FORMAT_VERSION}.", [SideRecord]),
    "Training record": (
        f"Version {RECORD_VERSION} is `stance_training.json` in an adapter.",
        [TrainingRecord],
    ),
}
_FIELD = re.compile(r"(?m)^    (\w+): (?!.*exclude=True)(\w*).*?(?:  # (.*))?$")


def _commands(parser: ArgumentParser) -> Iterator[ArgumentParser]:
    for action in parser._actions:
        for each in action.choices.values() if isinstance(action, _SubParsersAction) else ():
            yield from [each] if each.get_default("job") else _commands(each)


def commands() -> str:
    """Each command's options. One that means the same in several is described under the first."""
    parts, described = [], set()
    ordered = lm_eval_stance.__all__.index
    for parser in sorted(_commands(build_parser()), key=lambda p: ordered(p.get_default("job"))):
        docstring = inspect.getdoc(getattr(lm_eval_stance, parser.get_default("job"))) or ""
        arguments = re.sub(r"\n {8}", " ", docstring.partition("Args:")[2].partition("\n\n")[0])
        by_name, lines, repeated = {each.dest: each for each in parser._actions}, [], []
        for name, meaning in re.findall(r"(?m)^    (\w+): (.*)", arguments):
            action = by_name[name]
            shown = f"`{action.option_strings[0] if action.option_strings else name.upper()}`"
            if shown.startswith("`--no-"):
                shown += f" (`{name}=False`)"
            if (name, meaning) in described:
                repeated.append(shown)
            else:
                lines.append(f"- {shown}: {meaning}")
            described.add((name, meaning))
        lines += [f"- As above: {', '.join(repeated)}."] if repeated else []
        parts += [f"### `{parser.prog}`", docstring.partition("\n")[0], "\n".join(lines)]
    return "\n\n".join(parts)


def formats() -> str:
    """Each format's keys, with the comment that stands beside each in its type."""
    parts = []
    for title, (about, types) in _FORMATS.items():
        inner = {each.__name__ for each in (*types, ModelIdentity, RunRecord)}  # stored flat
        shared = [] if ModelIdentity in types else _keys(ModelIdentity) | _keys(RunRecord)
        keys = {
            name: note
            for each in types
            for name, note in _keys(each, inner).items()
            if not (each is SideRecord and name in shared)
        }
        listed = (f"`{name}`" + (f" ({note})" if note else "") for name, note in keys.items())
        parts += [f"### {title}", f"{about} The keys are {', '.join(listed)}."]
    return "\n\n".join(parts)


def _keys(kind: type, flattened: frozenset[str] | set[str] = frozenset()) -> dict[str, str]:
    found = _FIELD.findall(inspect.getsource(kind))
    return {name: note for name, its_type, note in found if its_type not in flattened}


def task_keys() -> str:
    return f"A file that includes one of our tasks may set {', '.join(f'`{k}`' for k in HONOURED)}."


def starters() -> str:
    """The starters' scores, and the baselines', as a report on their files gives them."""
    report = build_report([STARTERS])
    (board,) = report.boards
    names = [f"`{column.removeprefix('quick_')}`" for column in board.averaged]
    rows = [["model", "mean", *names], ["---"] * (len(names) + 2)]
    for line in board.contenders:
        runs = line.over(board.averaged)
        found = report.resampler.estimate(runs)
        assert found.low is not None and found.high is not None
        mean = f"{found.value:.3f} ± {(found.high - found.low) / 2:.3f}"
        scores = (f"{run.scores['macro_f1']:.2f}" for run in runs)
        rows.append([line.first.label.rpartition("/")[2], mean, *scores])
    return "\n".join(f"|{'|'.join(row)}|" for row in rows)


def written(page: str) -> str:
    """A page, with its generated parts as they should now be."""
    makers = {
        "commands": commands,
        "formats": formats,
        "task keys": task_keys,
        "starters": starters,
    }
    return re.sub(
        r"(?s)(<!-- ([\w ]+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{makers[found[2]]()}\n{found[3]}",
        page,
    )


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(written(path.read_text("utf-8")), "utf-8")
