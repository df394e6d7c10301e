"""What a methods section needs to say of a set of labels."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from lm_eval_stance.backends import traits
from lm_eval_stance.backends.loading import ModelSpec
from lm_eval_stance.evaluation.task_names import task_version
from lm_eval_stance.labelling.labeller import Labeller
from lm_eval_stance.labelling.method import Method
from lm_eval_stance.labelling.verdicts import Verdicts
from lm_eval_stance.tables import side_file

_PACKAGES = ("lm_eval_stance", "lm_eval", "transformers")


def loaded_facts(labeller: Labeller) -> dict[str, Any]:
    """What is known only once the model has loaded."""
    backend = labeller.model.backend
    return {
        "revision": traits.hub_commit(backend),
        "dtype": str(backend.model.dtype).removeprefix("torch.") if traits.is_hf(backend) else None,
        "adapters": [{"name": a.name, "weights_hash": a.weights_hash} for a in labeller.adapters],
        "probabilities": labeller.gives_probabilities,
        "answer_tokens": labeller.budgets.answer,
        "reasoning_tokens": labeller.budgets.reasoning,
    }


def labelling_record(
    spec: ModelSpec, method: Method, labeller: Labeller, verdicts: Verdicts
) -> dict[str, Any]:
    return {
        "format_version": side_file.FORMAT_VERSION,
        "date": datetime.now(UTC).date().isoformat(),
        "versions": {name: version(name) for name in _PACKAGES},
        "model": spec.name,
        "backend": spec.backend,
        "model_args": spec.public_args,
        "apply_chat_template": spec.apply_chat_template,
        **method.record(),
        "task_version": task_version(),
        **loaded_facts(labeller),
        "dtype": traits.compute_dtype(labeller.model.backend),
        "statuses": dict(verdicts.statuses),
        "stances": dict(verdicts.stances),
        "seen_posts": labeller.seen.model_dump(),
    }
