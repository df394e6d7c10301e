"""A paragraph for a paper's methods section, made from a run's own facts."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from lm_eval_stance.backends.arguments import as_text_pairs
from lm_eval_stance.backends.sameness import defining
from lm_eval_stance.core.escaping import printable
from lm_eval_stance.estimation.checked_file import CheckedFile
from lm_eval_stance.estimation.sheets.codings import CodedRow, Codings, coders_of
from lm_eval_stance.estimation.stats.agreement import Agreement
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
    return _with_works([*_labelling(study), *_checking(study), *analysis])


def of_coders(answers: Codings) -> str:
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
    labelled, record, targets = study.labelled, study.labelled.record, study.labelled.layout.targets
    if study.targets:
        targets = [study.targets.values[at] for at in np.unique(study.targets.codes[study.used])]
    toward = (
        " and ".join(f'"{each}"' for each in targets)
        if len(targets) < 4
        else f"{len(targets):,} targets"
    )
    what = "pairs of a post and a target" if labelled.targets else "posts"
    details = [f"revision {record.revision[:7]}"] if record.revision else []
    details += [f"served as {record.served_as}"] if record.served_as else []
    details += [f"adapter {each.name}" for each in record.adapters]
    details.append(f"lm_eval_stance {record.versions['lm_eval_stance']}, {record.date}")
    yield (
        f"We labelled the stance of {len(study.used):,} {what} toward {toward} as agree, disagree "
        f"or neutral, with {record.model} ({'; '.join(details)}), {', '.join(_asking(record))}."
    )
    if labelled.layout.context_column:
        yield "The model was also given the post that each one replied to, where there was one."
    if left_out := labelled.table.row_count - len(study.posts):
        yield f"Another {left_out:,} rows of the file had no post or no target, and were left out."
    yield study.repeats
    if study.unlabelled:
        yield f"The model gave no label to {study.unlabelled:,}."
    if learning := record.learning:
        yield (
            f"The model was {_LEARNERS.get(learning.learner, 'fitted')} on {learning.rows:,} "
            f"checked rows in {learning.folds} folds, so that no post was labelled by a model "
            "that had learnt from it (Zrnic and Candès 2024)."
        )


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
    if record.target_field != "entity" and (is_prompted or schemes[0] == "nli"):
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
    if not (evidence := study.evidence):
        yield "No labels were checked, so the figures are uncorrected and carry the model's bias."
        return
    numbers = study.posts.numbers[evidence.checked.at[study.checked_rows]]
    lines = [evidence.answers.lines[number] for number in numbers.tolist()]
    sample = f"a simple random sample of {len(lines):,}"
    if strata := evidence.draw.strata:
        sample = f"a random sample of {len(lines):,}, stratified by {' and '.join(strata)}"
        sample += " and weighted by each row's chance of being drawn"
    coders, most = coders_of(lines)
    if coders == most:
        yield f"{'One coder' if most == 1 else f'{most} coders'} labelled {sample}."
    else:  # two batches may be one person's or two people's
        who = "One coder" if most == 1 else f"Up to {most} coders"
        yield f"{who} labelled each row of {sample}."
    yield _label_map(evidence.answers)
    if most > 1:
        settled = sum(line.settled is not None for line in lines)
        yield _agreement(lines)
        yield (
            f"Rows took the majority's label, but for {settled:,} that were settled."
            if settled
            else "Rows took the majority's label."
        )
    if study.quality:
        f1, accuracy = (study.quality.scores[name][0] for name in ("macro-F1", "accuracy"))
        yield f"Against them the model's macro-F1 was {f1:.2f}, and its accuracy {accuracy:.2f}."
    if evidence.doubt:
        yield f"{evidence.doubt.value}, so the estimates use the coders' labels alone."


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
