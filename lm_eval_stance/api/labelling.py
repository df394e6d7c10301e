"""`label`: a stance for each post of a frame or a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from lm_eval_stance.api.arguments import (
    File,
    Names,
    Pairs,
    Source,
    Sources,
    open_labelled,
    path_of,
    paths_among,
    warn_of,
)
from lm_eval_stance.api.results import Result
from lm_eval_stance.backends.processes import confine_to
from lm_eval_stance.core.errors import StanceError, secrets_hidden
from lm_eval_stance.core.posts import PARENT
from lm_eval_stance.labelling.columns import all_advice
from lm_eval_stance.labelling.job import Job
from lm_eval_stance.labelling.output import check_file, taking_up, to_file, to_frame
from lm_eval_stance.labelling.preview import preview
from lm_eval_stance.labelling.progress import former_default
from lm_eval_stance.labelling.request import Request
from lm_eval_stance.predictors.kinds import Factory
from lm_eval_stance.tables.posts.threads import Replies
from lm_eval_stance.tables.settings import TableSettings
from lm_eval_stance.tables.side_file import SideRecord
from lm_eval_stance.tables.table import Columns, Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class LabelledOutput(Result):
    """A labelled file. It may be larger than memory, so only `frame` reads it."""

    record: Mapping[str, object] = field(default_factory=dict)  # what its side file holds

    @property
    def frame(self) -> "pd.DataFrame":
        from lm_eval_stance.tables.frames import read_table

        return read_table(self.files[0])


@secrets_hidden()
def label(
    posts: Source,
    text_column: str | None = "text",
    *,
    target: Names | None = None,
    output: File | None = None,
    model: Any = None,
    adapter: File | None = None,
    target_column: str | None = None,
    context_column: str | None = None,
    id_column: str | None = None,
    parent_column: str | None = None,
    toward_parent: bool = False,
    stances: Names = (),
    extend: "Source | None" = None,
    words: str | None = None,
    target_field: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    label_map: Pairs | None = None,
    wording: File | None = None,
    study: File | None = None,
    codebook: File | None = None,
    learn_from: "Sources | None" = None,
    coders: Names = (),
    train: File | None = None,
    scheme: Names | None = None,
    demonstrations: File | None = None,
    answer_tokens: int | None = None,
    reasoning_tokens: int | None = None,
    probabilities: bool = True,
    calibrate: bool = False,
    stance_column: str = "stance",
    model_args: Pairs = "",
    apply_chat_template: bool = False,
    quantize: str | None = None,
    device: str | None = None,
    server: str | None = None,
    backend: str | None = None,
    gen_kwargs: Pairs = "",
    batch_size: int | str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
) -> "pd.DataFrame | Result":
    """Gives each post a stance. A call that was interrupted goes on where it stopped.

    Args:
        posts: A data frame, or a file in any format that `read_table` reads.
        text_column: The column that holds the post, or a path into JSON such as "record.text".
        target: What the stance is toward. With several, each row comes once for each.
        output: A file to write, a row at a time, with its side file beside it.
        model: A checkpoint's name or folder, a baseline, a server's name for its model, or a loaded
            lm-eval model. By default, an NLI model.
        adapter: A folder from `finetune`. It needs no `model`.
        target_column: The column that has each row's target, in place of `target`.
        context_column: The column with the post that each one replies to.
        id_column: The column with each post's id, for `parent_column`.
        parent_column: The column with the id of the post that each one replies to.
        toward_parent: Asks whether each reply agrees with its parent, in place of `target`.
        stances: `["agree", "disagree"]`, if no post is to be called neutral.
        extend: What `label` gave before the posts changed. Its labels and its sheets still serve.
        words: "for/against", or "supports/denies" for a claim.
        target_field: What a prompt calls the target, such as "policy".
        sheet: The worksheet to read in a workbook.
        encoding: A text file's, if it is not UTF-8, UTF-16 or Windows-1252.
        label_map: What unusual labels mean, such as `{"1": "agree"}`.
        wording: A file of your own prompts or hypotheses.
        study: A file of your own schemes and datasets.
        codebook: A file of coding rules, for a prompted model and the coders.
        learn_from: Filled-in sheets to train on first. They can still correct the labels.
        coders: The coders' columns in those sheets.
        train: Labelled posts for a baseline: a file, or a dataset's name.
        scheme: How a prompted model is asked. Several vote.
        demonstrations: Labelled posts for the scheme "fsp": a file, or a dataset's name.
        answer_tokens: New tokens for a prompted model's answer.
        reasoning_tokens: New tokens for each of its earlier steps.
        probabilities: Whether to add each stance's probability.
        calibrate: Whether to even out the stances, which suits only a balanced file.
        stance_column: The name of the new column, and the start of the others'.
        model_args: More of lm-eval's model arguments, such as `{"dtype": "float32"}`.
        apply_chat_template: Whether prompts go into the model's chat template.
        quantize: "4bit" or "8bit", to load a large model in less memory.
        device: Such as "cpu" or "cuda:1". By default, a GPU if there is one.
        server: The URL of an OpenAI-compatible server. Its key goes in STANCE_API_KEY.
        backend: lm-eval's `--model`, such as "vllm". By default, "hf".
        gen_kwargs: Decoding settings, such as `{"reasoning_effort": "low"}`.
        batch_size: Rows that a local model reads at once. By default, as many as fit.
        dry_run: Only shows the first posts as the model would read them, and the job's size.
        overwrite: Whether `output` may replace a file, or another job's progress.

    Returns:
        A copy of the posts with the new columns, and how they were made in `attrs["stance"]`. With
        `output`, a summary whose `frame` is that.
    """
    text_column = text_column or "text"
    request, make = _request(dict(locals(), learning=None, loaded_weights=""))
    if not isinstance(posts, File):
        from lm_eval_stance.tables.frames import FrameTable

        table: Columns = FrameTable(posts, "The frame")
    else:
        table = Table(path_of(posts), [text_column], sheet=sheet, encoding=encoding)
    if output and not overwrite and not request.model:
        request = replace(request, model=former_default(path_of(output)))
    inputs = paths_among(posts, demonstrations, train, learn_from)
    if learn_from is not None:
        from lm_eval_stance.api.learning import SheetLearning

        # Its rows come once the job has numbered them. The trainer takes the first GPU.
        request = replace(request, device=confine_to(device), learning=SheetLearning([]))
    if extend is not None:
        job = Job(table, request, open_labelled(extend))
    else:
        job = taking_up(table, request, path_of(output) if output and overwrite else None)
    if learn_from is not None:
        from lm_eval_stance.api.estimates import read_codings
        from lm_eval_stance.api.learning import learning_from

        job.request = learning_from(job, read_codings(learn_from, label_map, coders))
    if not table.row_count and (output or dry_run or isinstance(posts, File)):
        raise StanceError(f"{table.name} has a header and no rows.")
    if output:
        check_file(job, path_of(output), inputs, overwrite=overwrite)
    if dry_run:
        return Result(preview(job))
    if not output:
        from lm_eval_stance.tables.frames import read_table

        if isinstance(posts, File):
            posts = read_table(posts, text_column, sheet=sheet, encoding=encoding)
        labelled, made = to_frame(job, posts, make)
        warn_of(all_advice(made), depth=2)
        return labelled
    if (record := to_file(job, path_of(output), inputs, make, overwrite=overwrite)) is None:
        return Result("")  # in a process other than the main one
    warn_of(all_advice(record), depth=2)
    return LabelledOutput(_summary(record, output), files=[path_of(output)], record=record.stored())


def _request(given: dict[str, Any]) -> tuple[Request, Factory | None]:
    """What `label` was asked, and what makes predictors of a model that is already loaded."""
    model, targets = given["model"], given["target"]
    if isinstance(targets, list | tuple) and len(targets) == 1:
        (given["target"],) = targets
    given["table"] = _table_settings(given)
    request = Request(**{each.name: given[each.name] for each in fields(Request)})
    if isinstance(model, File | None):
        return replace(request, model=str(model) if model else None), None
    needs_name = request.adapter or request.model_args or given["learn_from"] is not None
    if needs_name or not hasattr(model, "generate_until"):
        raise StanceError(
            "Give model as a name. A loaded one takes no adapter, model_args or learn_from."
        )
    from lm_eval_stance.backends.lm.cache_stamp import fingerprint
    from lm_eval_stance.backends.lm.traits import is_hf, is_server, spec_of, uncached
    from lm_eval_stance.predictors import prompted

    spec = spec_of(model, {})
    address = {"base_url": model.base_url} if is_server(model) else {}
    request = replace(request, model=spec.name, backend=spec.backend, model_args=address)
    if not address:  # weights that cannot be read are taken to be new each time
        weights = fingerprint(backend, {}) if is_hf(backend := uncached(model)) else uuid4().hex
        request = replace(request, loaded_weights=weights)
    return request, prompted.load(request.spec, model)


def _table_settings(given: Mapping[str, Any]) -> TableSettings:
    settings, ids = TableSettings.among(given), (given["id_column"], given["parent_column"])
    if any(ids) and (not all(ids) or settings.context_column):
        raise StanceError("Give --id-column and --parent-column together, or --context-column.")
    if given["toward_parent"]:
        if settings.targets or settings.target_column:
            raise StanceError("--toward-parent is the target. Drop --target and --target-column.")
        if not (any(ids) or settings.context_column):
            raise StanceError(
                "--toward-parent needs --id-column and --parent-column, or --context-column."
            )
        settings = replace(settings, target=PARENT)
    return replace(settings, replies=Replies(*ids) if any(ids) else None)


def _summary(record: SideRecord, output: File) -> str:
    def counted(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())) or "none"

    rows = record.statuses.total()
    lines = [
        f"Wrote {rows:,} rows to {output}. Status: {counted(record.statuses)}.",
        f"Labels: {counted(record.stances)}. These counts carry the model's bias.",
        f"The same sheet corrects it: stance shares {output} --checked SHEET"
        if record.learning
        else f"To measure and correct it, run: stance sample {output} --output to_check.xlsx",
    ]
    if record.usage:
        lines.append(f"The server answered {record.usage}.")
    return "\n".join(lines)
