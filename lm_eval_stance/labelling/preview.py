"""What `stance label --dry-run` prints."""

import random
from array import array
from collections import Counter
from itertools import islice

import numpy as np

from lm_eval_stance.core.escaping import printable
from lm_eval_stance.core.posts import Post
from lm_eval_stance.labelling.job import Job
from lm_eval_stance.labelling.votes import refusal
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.kinds import unprompted_schemes
from lm_eval_stance.predictors.nli_readings import reading_name, reading_named
from lm_eval_stance.predictors.sizing import SAMPLE_ROWS, THINKING_NOTE, Size, Sizer
from lm_eval_stance.prompts.text import tidy
from lm_eval_stance.tables.settings import TableRow

_SHOWN_ROWS = 8


def preview(job: Job) -> str:
    """The size of a job, and its first posts as the model would read them."""
    total, spec, methods = job.row_count, job.request.spec, job.request.methods
    picked = set(random.Random(0).sample(range(total), min(total, SAMPLE_ROWS)))
    refused: Counter[str] = Counter()
    sample: list[Post] = []
    hashes = array("q")
    first = [_as_seen(row) for row in islice(job.rows(), _SHOWN_ROWS)]
    for number, row in enumerate(job.rows()):
        if status := refusal(row):
            refused[status] += 1
            continue
        hashes.append(hash(row.post))
        if number in picked or not sample:
            sample.append(row.post)

    sizer, asked = Sizer(spec), len(np.unique(hashes))
    sample = list(dict.fromkeys(sample))
    size = sum((sizer.estimate(method, sample, asked) for method in methods), Size())
    schemes = [each.scheme for each in methods if each.scheme not in unprompted_schemes()]
    lines = [
        f"{total:,} rows, with {spec.label}{' under ' * bool(schemes)}{', '.join(schemes)}.",
        *(f"{count:,} would get no label: {why}." for why, count in refused.items()),
    ]
    if repeats := len(hashes) - asked:
        lines.append(f"{repeats:,} repeat another row's post, so {asked:,} would be judged.")
    method = methods[0]
    if job.request.learning:
        lines.append(f"It would first learn from {len(job.request.learning.rows):,} checked rows.")
    if size.generations or size.scorings:
        lines.append(
            f"{size.generations:,} generations and {size.scorings:,} scorings, of about "
            f"{size.tokens_shown} prompt tokens"
            + (", at four characters a token." if sizer.is_rough else ".")
        )
        lines.append(f"At most {size.most_output_tokens:,} output tokens. {THINKING_NOTE}")
        if size.generations and method.probabilities and spec.is_local:
            lines.append("Probabilities read each prompt again.")
    lines += ["", "The first rows, as the model will see them:", "", *first]
    if size.generations or size.scorings:
        prompt = method.renderer().first_prompt(method.steps, sample[0])
        lines += ["", "The first prompt, before any chat template:", "", prompt]
    elif sample and method.scheme == nli.SCHEME:
        premise, hypotheses, _ = nli.question_for(
            sample[0], method, reading_named(reading_name(spec))
        )
        lines += ["", "The first post, and what the model is asked of it:", "", premise]
        lines += [f"  {hypothesis}" for hypothesis in hypotheses.values()]
    return "\n".join(lines)


def _as_seen(row: TableRow) -> str:
    if status := refusal(row):
        return f"{row.number}. ({status})"
    text, target, context = (
        printable(tidy(getattr(row.post, each))) for each in ("text", "target", "context")
    )
    return f"{row.number}. [{target}] {text}" + (f"\n   in reply to: {context}" if context else "")
