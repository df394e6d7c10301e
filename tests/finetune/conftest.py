from dataclasses import replace
from functools import partial

import pytest

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets import catalog
from lm_eval_stance.predictors.method import Method


@pytest.fixture(autouse=True)
def short_answers(monkeypatch):
    """When training scores a random model, which would go on for its whole budget."""
    monkeypatch.setattr("stance_finetune.students.student.Method", partial(Method, answer_tokens=3))


@pytest.fixture
def made_up_data(monkeypatch):
    """Every dataset replaced by a few rows. pheme shares a post with each, typed differently."""

    def rows(name, count):
        ids = [*catalog.DATASETS[name].demonstration_ids, *(f"{name}{n}" for n in range(count))]
        own = [Row(i, f"{name} post {i}", "tax", "", STANCES[n % 3]) for n, i in enumerate(ids)]
        shared = [f"ALSO  in {other} http://t.co/x" for other in names if other != name]
        texts = shared if name == "pheme" else [f"Also in {name}"]
        return [*own, *(Row(text, text, "tax", "", "agree") for text in texts)]

    names = (*catalog.BENCHMARK, "semevaltest")
    for name in names:
        made = rows(name, 36)
        stand_in = replace(catalog.DATASETS[name], files=(), read=lambda _, made=made: made)
        monkeypatch.setitem(catalog.DATASETS, name, stand_in)


@pytest.fixture(autouse=True)
def _quickly(quick_runs):
    """Training is what these test."""
