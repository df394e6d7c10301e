"""Sorts lm-eval's model arguments into those that are secret, incidental or part of the model."""

import re
from collections.abc import Mapping
from typing import Any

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
_SECRET = re.compile(r"^(.*_)?(api_key|(auth|access|hf)_token|secret|password)$|^token$|^headers?$")
_IN_URL = re.compile(r"(?<=://)[^/]*@|\?.*")


def without_secrets(args: Mapping[str, Any]) -> dict[str, Any]:
    """For the files that users pass on: training records, results and reports."""
    return {
        name: _IN_URL.sub("", value) if isinstance(value, str) and "://" in value else value
        for name, value in args.items()
        if not _SECRET.search(name)
    }


def defining(args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that can change a model's answers."""
    ignored = INCIDENTAL_ARGS | _PLACEMENT_ARGS
    return {name: value for name, value in without_secrets(args).items() if name not in ignored}
