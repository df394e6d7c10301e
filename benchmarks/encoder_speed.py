"""Times the default labeller beside its peers, on the same posts and hypotheses.

python benchmarks/encoder_speed.py [--rows N] [--model NAME] [--only NAME ...]

The peers are transformers' pipeline, and the same model in ONNX Runtime and in OpenVINO, with
batches sorted by length. "Three passes" is our own path of release 0.6.0. The share of the limit
counts the multiplications that a method needs, against the processor's float32 speed.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from speed import matmul_limit, timed
from tabulate import tabulate
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.core.prediction import most_likely
from lm_eval_stance.datasets.catalog import DATASETS
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.defaults import DEFAULT_MODEL
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli_readings import reading_named

METHOD = Method(nli.SCHEME, in_chunks=True)
OURS: dict[str, dict[str, object]] = {
    "ours, three passes": {"dtype": "float32", "one_pass": False},
    "ours, float32": {"dtype": "float32"},
    "ours, as stance label runs": {"dtype": "fastest"},
}
PEER_TOKENS = 512  # in a batch
Labeller = Callable[[Sequence[Post]], list[Any]]
ask = partial(nli.question_for, method=METHOD, reading=reading_named())


def labels_of(posts: Sequence[Post], log_odds: Iterator[float]) -> list[Any]:
    return [
        rule and most_likely(rule.probabilities({name: next(log_odds) for name in hypotheses}))
        for _, hypotheses, rule in map(ask, posts)
    ]


def pairs_of(posts: Sequence[Post]) -> list[tuple[str, str]]:
    return [(q.premise, each) for q in map(ask, posts) for each in q.hypotheses.values()]


def by_runtime(
    run: Callable[[dict[str, Any]], Any], tokenizer: Any, posts: Sequence[Post]
) -> list[Any]:
    encoded = tokenizer(pairs_of(posts), truncation="only_first", max_length=512)["input_ids"]
    order, found = (
        sorted(range(len(encoded)), key=lambda at: -len(encoded[at])),
        np.zeros(len(encoded)),
    )
    while order:
        count = max(PEER_TOKENS // len(encoded[order[0]]), 1)
        batch, order = order[:count], order[count:]
        logits = run(
            dict(tokenizer.pad({"input_ids": [encoded[at] for at in batch]}, return_tensors="np"))
        )
        found[batch] = logits[:, 0] - logits[:, 1]
    return labels_of(posts, iter(found))


def exported(name: str, folder: Path) -> Path:
    path = folder / "model.onnx"
    if not path.exists():
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype="float32").eval()
        names, ones = ["input_ids", "attention_mask"], torch.ones(2, 16, dtype=torch.long)
        axes = {each: {0: "rows", 1: "tokens"} for each in names}
        torch.onnx.export(
            model, (ones, ones), path, input_names=names, dynamic_axes=axes, dynamo=False
        )
    return path


def peers(name: str, folder: Path) -> dict[str, Callable[[], Labeller]]:
    tokenizer, threads = AutoTokenizer.from_pretrained(name), torch.get_num_threads()

    def of_pipeline() -> Labeller:
        classify = pipeline("text-classification", name, dtype="float32", function_to_apply="none")

        def run(posts: Sequence[Post]) -> list[Any]:
            pairs = [{"text": first, "text_pair": second} for first, second in pairs_of(posts)]
            found = classify(pairs, batch_size=3, top_k=None, truncation="only_first")
            signed = (
                sum(c["score"] * (1 if c["label"] == "entailment" else -1) for c in each)
                for each in found
            )
            return labels_of(posts, signed)

        return run

    def of_onnx_runtime(*, in_int8: bool) -> Labeller:
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        path, options = exported(name, folder), onnxruntime.SessionOptions()
        if in_int8:
            whole, path = path, folder / "int8.onnx"
            if not path.exists():
                quantize_dynamic(whole, path, ["MatMul"], per_channel=True, reduce_range=True)
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options)
        return partial(by_runtime, lambda inputs: session.run(None, inputs)[0], tokenizer)

    def of_openvino(*, in_int8: bool) -> Labeller:
        import openvino

        model, settings = (
            openvino.convert_model(exported(name, folder)),
            {"INFERENCE_NUM_THREADS": threads},
        )
        if in_int8:  # its weights, and its activations as they come, in groups
            import nncf

            model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_ASYM)
            settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 128
        compiled = openvino.compile_model(model, "CPU", settings)
        return partial(by_runtime, lambda inputs: compiled(inputs)[0], tokenizer)

    return {
        "pipeline": of_pipeline,
        "ONNX Runtime": partial(of_onnx_runtime, in_int8=False),
        "ONNX Runtime, int8": partial(of_onnx_runtime, in_int8=True),
        "OpenVINO": partial(of_openvino, in_int8=False),
        "OpenVINO, int8": partial(of_openvino, in_int8=True),
    }


def ours(name: str, args: dict[str, object]) -> Labeller:
    predictor = nli.load(ModelSpec(name, args=args, device="cpu"))(METHOD)
    return lambda posts: [each.stance for each in predictor.predict(posts)]


def needed_flops(name: str, posts: Sequence[Post], *, one_pass: bool) -> float:
    """The linear layers' work with no padding. The last layer needs little but keys and values."""
    from transformers import AutoConfig

    config, tokenizer = AutoConfig.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    tokens = sum(len(tokenizer.encode(*pair)) for pair in pairs_of(posts))
    if one_pass:
        tokens -= sum(
            (len(q.hypotheses) - 1) * (len(tokenizer.encode(q.premise)) - 1)
            for q in map(ask, posts)
        )
    size = config.hidden_size
    layer = 4 * size**2 + 2 * size * config.intermediate_size
    return float(2 * tokens * (layer * (config.num_hidden_layers - 1) + 2 * size**2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument(
        "--rows", type=int, default=96, help="tweets; there are a quarter as many long posts"
    )
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--exports", type=Path, help="a folder that keeps the peers' files")
    arguments = parser.parse_args()
    os.environ |= {"CI": "true", "NNCF_CI": "1"}  # or OpenVINO's tools report on their use
    name, limit, lines = arguments.model, matmul_limit("cpu"), []
    sizes = {"semevaltest": arguments.rows, "vast": arguments.rows // 4}
    posts = {k: [row.post for row in load_splits(DATASETS[k]).test[:n]] for k, n in sizes.items()}
    plain: dict[str, list[Any]] = {}
    with TemporaryDirectory() as folder:
        makers = {label: partial(ours, name, args) for label, args in OURS.items()}
        for label, make in (makers | peers(name, arguments.exports or Path(folder))).items():
            if arguments.only and label not in arguments.only:
                continue
            run, line = make(), [label]
            run(posts["semevaltest"][:4])
            for dataset, own in posts.items():
                seconds, labels = timed(partial(run, own))
                flops = needed_flops(name, own, one_pass=label in list(OURS)[1:])
                equal = np.mean(
                    np.equal(*np.array([labels, plain.setdefault(dataset, labels)], object))
                )
                line += [
                    f"{len(own) / seconds:.2f} ({flops / seconds / limit:.0%})",
                    f"{equal:.0%}",
                ]
            lines.append(line)
            print(line, file=sys.stderr)
    print(f"Posts a second (share of the float32 limit, {limit / 1e9:.0f} GFLOP/s)\n")
    print(tabulate(lines, ["", "tweets", "labels equal", "vast", "labels equal"], "github"))


if __name__ == "__main__":
    main()
