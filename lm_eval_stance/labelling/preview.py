"""What `stance label --dry-run` prints."""

import random
from collections import Counter

from lm_eval_stance.core.posts import Post
from lm_eval_stance.labelling.job import FileJob
from lm_eval_stance.labelling.labeller import refusal_by_any_model
from lm_eval_stance.prompts.runner import Budgets
from lm_eval_stance.prompts.schemes import SCHEMES
from lm_eval_stance.prompts.sizing import SAMPLE_ROWS, Size, estimate, rough_token_count


def preview(job: FileJob) -> str:
    total, method = job.table.row_count, job.method
    picked = set(random.Random(0).sample(range(total), min(total, SAMPLE_ROWS)))
    refused: Counter[str] = Counter()
    sample: list[Post] = []
    for number, row in enumerate(job.rows()):
        if refusal := refusal_by_any_model(row):
            refused[refusal] += 1
        elif number in picked or not sample:
            sample.append(row.post)

    renderer, size, counter = method.renderer(), Size(), job.spec.token_counter()
    schemes = {name: SCHEMES[name.removesuffix("_ll")] for name in method.schemes}
    for name, scheme in schemes.items():
        size += estimate(
            scheme,
            renderer,
            sample,
            total - refused.total(),
            likelihood=name.endswith("_ll"),
            budgets=Budgets(reasoning=method.reasoning_tokens or Budgets.reasoning),
            count_tokens=counter or rough_token_count,
        )
    lines = [
        f"{total:,} rows, with {job.spec.label} and {', '.join(schemes)}.",
        *(f"{count:,} would get no label: {why}." for why, count in refused.items()),
        f"{size.generations:,} generations and {size.scorings:,} scorings, of about "
        f"{size.tokens_shown} prompt tokens"
        + (", at four characters a token." if not counter else "."),
    ]
    if size.generations and method.probabilities:
        lines.append("Probabilities, if the backend gives them, read each answer's prompt again.")
    if sample:
        step = next(iter(schemes.values()))[0]
        prompt = renderer.render(step, renderer.free_texts(step, sample[0], {}))
        lines += ["", "The first prompt, before any chat template:", "", prompt]
    return "\n".join(lines)
