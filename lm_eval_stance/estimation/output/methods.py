"""A paragraph for a paper's methods section, made from a run's own facts."""

import textwrap
from collections.abc import Iterable, Sequence

from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.backends.sameness import defining
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.posts import PARENT
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.evidence import FromSheets
from lm_eval_stance.estimation.sheets.agreement import Agreement
from lm_eval_stance.estimation.sheets.codings import CodedRow, Codings, coders_of
from lm_eval_stance.tables.side_file import SideRecord

# A work is listed if the paragraph has its key.
_WORKS = {
    "Agresti and Coull 1998": "Agresti, A. and Coull, B. (1998). Approximate is better than "
    '"exact" for interval estimation of binomial proportions. The American Statistician 52, '
    "119-126.",
    "Angelopoulos et al. 2023": "Angelopoulos, A. N., Duchi, J. C. and Zrnic, T. (2023). PPI++: "
    "Efficient prediction-powered inference. arXiv:2311.01453.",
    "Egami et al. 2023": "Egami, N., Hinck, M., Stewart, B. M. and Wei, H. (2023). Using imperfect "
    "surrogates for downstream inference: Design-based supervised learning for social science "
    "applications of large language models. NeurIPS. arXiv:2306.04746.",
    "Krippendorff 2018": "Krippendorff, K. (2018). Content Analysis: An Introduction to Its "
    "Methodology. Sage.",
    "Newcombe 1998": "Newcombe, R. G. (1998). Interval estimation for the difference between "
    "independent proportions: Comparison of eleven methods. Statistics in Medicine 17, 873-890.",
    "Zrnic and Candès 2024": "Zrnic, T. and Candès, E. (2024). Cross-prediction-powered inference. "
    "PNAS. arXiv:2309.16598.",
}
_SAID_ELSEWHERE = ("revision", "temperature", "do_sample", "served_as")
_LEARNERS = {"lora": "fine-tuned with LoRA", "head": "given a refitted last layer"}


_UNPROMPTED = {
    "nli": "by natural language inference",
    "classifier": "as a classifier",
    "baseline": "as a baseline",
}


def of_study(study: CheckedFile, analysis: Iterable[str]) -> str:
    """The paragraph on an estimate, which ends in the sentences of its `analysis`."""
    return _with_works([*_labelling(study), *_checking(study), *_counting(study), *analysis])


def of_coders(answers: Codings) -> str:
    """The paragraph on how far coders agree."""
    return _with_works([_label_map(answers), _agreement(list(answers.lines.values()))])


def _with_works(sentences: Iterable[str]) -> str:
    paragraph = printable(" ".join(filter(None, sentences)))
    works = [work for key, work in _WORKS.items() if key in paragraph]
    wrapped = (
        textwrap.fill(each, 100, break_on_hyphens=False, break_long_words=False)
        for each in (paragraph, *works)
    )
    return "\n\n".join(wrapped)


def _labelling(study: CheckedFile) -> Iterable[str]:
    inputs, models, ours = study.inputs, study.posts.models, study.inputs.ours
    targets = study.targets.values if study.targets else ours.layout.targets if ours else []
    named = " and ".join(each if each == PARENT else f'"{each}"' for each in targets)
    toward = f" toward {named if len(targets) < 4 else f'{len(targets):,} targets'}" * bool(targets)
    kind = "pairs of a post and a target" if ours and ours.targets else "posts"
    what = f"{len(study.posts):,} {kind}"
    records = [each.record for each in models if each.record]
    if records:
        named = "; and with ".join(
            _model(each.record) + f", which we call {each.name}" * (len(models) > 1)
            for each in models
            if each.record
        )
        *others, last = records[0].offered
        offered = f"{', '.join(others)} or {last}"
        yield f"We labelled the stance of {what}{toward} as {offered}, with {named}."
    else:
        yield f"We studied the stance of {what}{toward}."
    if given := [each.name for each in models if not each.record]:
        yield (
            f"The labels in {' and '.join(given)} were made by [name the model and its settings]. "
            "That it had not seen the coded rows, in training or as examples, is our own "
            "statement, which the software could not check."
        )
    for other in filter(None, (each.other_model for each in records)):
        yield (
            f"Posts in languages that this model does not read, {other.rows:,} in the whole file, "
            f"were labelled by {other.model} (revision {(other.revision or '')[:7]})."
        )
    if inputs.where:
        yield (
            f"They are those of {len(study.posts) + study.filtered:,} posts that have "
            f"{inputs.where}."
        )
    if records and ours and ours.layout.context_column:
        yield "The model was also given the post that each one replied to, where there was one."
    if study.non_posts:
        yield (
            f"Another {study.non_posts:,} rows of the file had no post or no target, and were "
            "left out."
        )
    yield study.repeats
    if study.unlabelled:
        yield f"The {'first ' * (len(models) > 1)}model gave no label to {study.unlabelled:,}."
    for learning in filter(None, (each.learning for each in records)):
        yield (
            f"{'A' if models[1:] else 'The'} model was {_LEARNERS.get(learning.learner, 'fitted')} "
            f"on {learning.rows:,} checked rows in {learning.folds} folds, so that no post was "
            "labelled by a model that had learnt from it (Zrnic and Candès 2024)."
        )


def _model(record: SideRecord) -> str:
    details = [f"revision {record.revision[:7]}"] if record.revision else []
    details += [f"served as {record.served_as}"] if record.served_as else []
    details += [f"adapter {each.name}" for each in record.adapters]
    details.append(f"lm_eval_stance {record.versions['lm_eval_stance']}, {record.date}")
    return f"{record.model} ({'; '.join(details)}), {', '.join(_asking(record))}"


def _asking(record: SideRecord) -> Iterable[str]:
    """Clauses on each setting that could move a label."""
    schemes = record.schemes
    is_prompted = schemes[0] not in _UNPROMPTED
    named = (
        f"prompted under the {' and '.join(schemes)} scheme{'s, by vote' if schemes[1:] else ''}"
    )
    yield _UNPROMPTED.get(schemes[0], named)
    if record.wording != "default" and (is_prompted or schemes[0] == "nli"):
        yield f"with our own wording ({record.wording})"
    if record.target_field not in ("entity", "target") and (is_prompted or schemes[0] == "nli"):
        yield f'taking the target as a "{record.target_field}"'
    if is_prompted and record.codebook:
        yield "with our codebook"
    if is_prompted and record.demonstrations_hash:
        yield "with labelled examples"
    settings = {**record.model_args, **record.gen_kwargs}
    sent = record.request_settings
    if temperature := (sent or settings).get("temperature"):
        yield f"sampling at temperature {temperature}"
    elif sent and "temperature" not in sent:
        yield "at the server's own temperature"
    if others := {k: each for k, each in defining(settings).items() if k not in _SAID_ELSEWHERE}:
        yield f"with the settings {as_text_pairs(others)}"
    if record.label_map:
        yield f"reading its classes as {as_text_pairs(record.label_map)}"
    if record.calibrated:
        yield "with its probabilities calibrated to equally common stances"


def _checking(study: CheckedFile) -> Iterable[str]:
    if not study.checked:
        yield "No labels were checked, so the figures are uncorrected and carry the model's bias."
        return
    if study.sheets:
        yield from _coding(study, study.sheets)
    else:
        chances = "the same chance" if study.checked.weights.std() < 1e-9 else "a known chance"
        yield (
            f"People labelled {study.coded_rows:,} of them. That these were drawn at random, each "
            f"with {chances}, is our own statement."
        )
    for model in study.posts.models:
        name = model.name if study.posts.models[1:] else "the model"
        if found := study.quality(model):
            yield (
                f"Against them {name}'s macro-F1 was {found.macro_f1.value:.2f}, and its accuracy "
                f"{found.accuracy.value:.2f}."
            )
        if doubt := study.doubts.get(model.name):
            used = f"leave out {name}" if study.is_corrected else "use the coders' labels alone"
            yield f"{doubt.value}, so the estimates {used}."


def _counting(study: CheckedFile) -> Iterable[str]:
    inputs, ignored = study.inputs, " or ".join(study.classes[study.kept :])
    if ignored:
        judged = "people would call" if study.checked else "the model called"
        yield f"The estimates leave out the posts that {judged} {ignored}."
    if inputs.weight:
        yield f"Posts were weighted by {inputs.weight}."
    if inputs.unit:
        yield f"Each {inputs.unit} counted once, as the mean of their posts."


def _coding(study: CheckedFile, sheets: FromSheets) -> Iterable[str]:
    assert study.checked
    numbers = study.posts.numbers[study.checked.at[study.checked.firsts]]
    lines, draw = [sheets.lines[number] for number in numbers.tolist()], sheets.draw
    sizes = [*["number of copies"] * draw.distinct, *filter(None, [draw.weight])]
    sizes += [f"posts for each {draw.unit}"] * bool(draw.unit)
    sample = f"a simple random sample of {len(lines):,}"
    if not draw.is_simple:
        strata = [*draw.strata, *["time of collection"] * bool(draw.waves), *sizes]
        sample = f"a random sample of {len(lines):,}{' distinct posts' * draw.distinct}"
        sample += f", stratified by {' and '.join(strata)}"
        sample += " and weighted by each row's chance of being drawn"
    coders, most = coders_of(lines)
    if coders == most:
        yield f"{'One coder' if most == 1 else f'{most} coders'} labelled {sample}."
    else:  # two batches may be one person's or two people's
        who = "One coder" if most == 1 else f"Up to {most} coders"
        yield f"{who} labelled each row of {sample}."
    yield _label_map(sheets.answers)
    if most > 1:
        settled = sum(line.settled is not None for line in lines)
        yield _agreement(lines)
        yield (
            f"Rows took the majority's label, but for {settled:,} that were settled."
            if settled
            else "Rows took the majority's label."
        )


def _label_map(answers: Codings) -> str:
    return answers.label_map and f"The coders' labels were read as {answers.label_map}."


def _agreement(lines: Sequence[CodedRow]) -> str:
    found = Agreement.of(lines)
    if not (alpha := found.written or found.stances):
        return ""
    sentence = (
        f"On the {found.posts:,} distinct posts that two or more coders labelled, Krippendorff's "
        f"alpha for nominal data was {alpha.value:.2f} (95% bootstrap interval {alpha.low:.2f} to "
        f"{alpha.high:.2f}; Krippendorff 2018)"
    )
    if found.written:
        sentence += f" in the {found.classes} classes that they used"
        sentence += f", and {found.stances.value:.2f} as stances" if found.stances else ""
    return f"{sentence}."
