"""When two runs are of the same model.

They are if they agree on the `defining` arguments, and on what loading the model revealed. Reports,
sweeps and resumed jobs all go by this.
"""

from collections.abc import Mapping

from lm_eval_stance.core.records import FIRST_READING, ModelIdentity
from lm_eval_stance.core.secrets import without_secrets

# Arguments that say how fast or where a model runs, not which model it is.
INCIDENTAL_ARGS = {
    "api_key",
    "auth_token",
    "batch_size",
    "gpu_memory_utilization",
    "max_batch_size",
    "max_num_seqs",
    "max_retries",
    "num_concurrent",
    "patience",
    "timeout",
}
_PLACEMENT_ARGS = {
    "cache_dir",
    "data_parallel_size",
    "device",
    "fast_path",
    "max_cpu_memory",
    "max_memory_per_gpu",
    "offload_folder",
    "parallelize",
    "tensor_parallel_size",
    "trust_remote_code",
}


def how_it_ran(identity: Mapping[str, object]) -> dict[str, object]:
    """The arguments that make an encoder run as it did, from a stored record of any release."""
    reading = identity.get("reading") or FIRST_READING
    return {
        "dtype": identity["dtype"],
        "one_pass": identity.get("one_pass", False),
        "reading": reading,
    }


def defining(args: Mapping[str, object]) -> dict[str, object]:
    """The arguments that can change a model's answers."""
    ignored = INCIDENTAL_ARGS | _PLACEMENT_ARGS
    return {name: value for name, value in without_secrets(args).items() if name not in ignored}


def revealed(identity: ModelIdentity) -> dict[str, object]:
    """What loading a model shows of its weights, which its name and arguments may not."""
    return {
        "revision": identity.revision,
        "served model": identity.served_as,
        "adapters": [adapter.weights_hash for adapter in identity.adapters],
    }


def distinguishing(identity: ModelIdentity) -> dict[str, object]:
    """Both kinds of fact but the name and the adapters, short enough for a report to show."""
    args = defining(identity.model_args)
    template = (identity.chat_template_hash or "")[:7] or "on" * identity.apply_chat_template
    return args | {
        "dtype": str(identity.dtype or args.get("dtype", "")).removeprefix("torch."),
        "one_pass": identity.one_pass or "",
        "reading": identity.reading or "",
        "backend": identity.backend,
        "revision": "" if args.get("revision") == "main" else args.get("revision"),
        "commit": (identity.revision or "")[:7],
        "served_as": identity.served_as,
        "chat_template": template,
    }
