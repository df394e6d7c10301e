"""What a report must say of a run beside its score: why it is unranked, or unlike the others."""

from lm_eval_stance.core.prediction import FAILED
from lm_eval_stance.datasets.gold_file import SHOTS
from lm_eval_stance.evaluation.result_record import ResultRecord
from lm_eval_stance.evaluation.settings import ALLOW_LEAK


def caveats_of(record: ResultRecord) -> tuple[str, ...]:
    """The reasons why a run cannot be ranked."""
    training, adapters = record.training, record.identity.adapters
    found = {
        "trained on these rows": training.leaked_rows,
        "the server failed on some rows": FAILED in record.tally.gaps,
        "leak check overridden": not training.leaked_rows and ALLOW_LEAK in record.overrides,
        "training data not stated": training.is_fine_tuned
        and training.training_data == "not stated",
        "not the adapter's base model or template": any(each.mismatch for each in adapters),
    }
    return tuple(caveat for caveat, applies in found.items() if applies)


def remarks_of(record: ResultRecord) -> tuple[str, ...]:
    """What a reader should know of a run that is ranked all the same."""
    sent = record.run.request_settings
    found = {
        "likelihoods from a server's top tokens": record.run.likelihood_source == "top_logprobs",
        "training data declared by the user": record.training.training_data == "declared",
        "the server chose the temperature": sent and "temperature" not in sent,
    }
    return tuple(remark for remark, applies in found.items() if applies)


def unusual_shots_of(record: ResultRecord) -> str:
    """How its demonstrations were shown, if not as usual."""
    shots, run = record.num_fewshot, record.run
    could_take_turns = shots and run.protocol == "fair" and record.identity.apply_chat_template
    in_one = could_take_turns and not run.fewshot_as_multiturn
    is_other = shots not in (None, SHOTS) and (shots or run.scheme == "fsp")
    return ", ".join([f"{shots} shots"] * bool(is_other) + ["one turn"] * bool(in_one))
