"""A post is read once for all its hypotheses, and in fewer bits where that is asked for."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from lm_eval_stance.backends.encoder.model import Encoder
from lm_eval_stance.backends.spec import ModelSpec
from lm_eval_stance.core.posts import Post
from lm_eval_stance.datasets.demo import DEMO
from lm_eval_stance.datasets.splits import load_splits
from lm_eval_stance.predictors import nli
from lm_eval_stance.predictors.method import Method
from tests import tiny_models
from tests.packed_reference import packed_logits

POSTS = [row.post for row in load_splits(DEMO).test]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return ModelSpec(tiny_models.save_classifier(tmp_path_factory.mktemp("nli"), tiny_models.NLI_2))


def probabilities(spec, posts):
    found = nli.load(spec)(Method("nli")).predict(posts)
    return np.array([list(each.probabilities.values()) for each in found])


def test_it_is_what_transformers_layers_give_under_that_mask(spec):
    model = AutoModelForSequenceClassification.from_pretrained(spec.name)
    tokenizer, predictor = AutoTokenizer.from_pretrained(spec.name), nli.load(spec)(Method("nli"))
    for post, found in zip(POSTS[:6], predictor.predict(POSTS[:6]), strict=True):
        premise, hypotheses, _ = predictor.question(post)
        expected = packed_logits(model, tokenizer, premise, hypotheses.values()).log_softmax(1)
        given = torch.tensor([list(step.log_likelihoods.values()) for step in found.steps])
        torch.testing.assert_close(given, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_post_does_not_depend_on_its_batch_or_on_other_targets(spec, dtype):
    spec, others = (
        spec.with_defaults(dtype=dtype),
        [Post(POSTS[0].text, "tax"), Post("so " * 900, "tax")],
    )
    alone = probabilities(replace(spec, batch_size="1"), POSTS[:20])
    together = probabilities(spec, [*POSTS[:20], *others])[:20]
    np.testing.assert_allclose(together, alone, atol=1e-4 if dtype == "float32" else 0.02)
    assert (together.argmax(1) == alone.argmax(1)).all()


def test_in_eight_bits_a_close_call_is_made_again_in_full(tmp_path):
    spec = ModelSpec(
        tiny_models.save_classifier(tmp_path, tiny_models.NLI_2, initializer_range=0.25)
    )
    exact, narrow = (
        probabilities(spec.with_defaults(dtype=each), POSTS) for each in ("float32", "int8")
    )
    gaps, is_close = np.abs(exact - narrow).max(1), np.diff(np.sort(narrow))[:, 1] < 0.015
    assert 1e-4 < np.median(gaps[~is_close]) < 0.02
    assert is_close.any() and gaps[is_close].max() < 1e-4


def test_a_batch_that_does_not_fit_is_halved(spec, monkeypatch):
    expected, usual = probabilities(spec, POSTS[:12]), Encoder.padded

    class TooLarge(torch.Tensor):
        def bool(self):
            raise torch.OutOfMemoryError("CUDA out of memory.")

    def padded(encoder, rows):
        sizes.append(len(rows))
        found = usual(encoder, rows)
        return {k: v.as_subclass(TooLarge) for k, v in found.items()} if rows[2:] else found

    sizes = []
    monkeypatch.setattr(Encoder, "padded", padded)
    found = probabilities(replace(spec, batch_size="8"), POSTS[:12])
    assert sizes == [8, 4, *[2] * 6]
    np.testing.assert_allclose(found, expected, atol=1e-4)
