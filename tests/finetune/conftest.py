from dataclasses import replace

import pytest

from lm_eval_stance.core.posts import Row
from lm_eval_stance.core.stances import STANCES
from lm_eval_stance.datasets import catalog


@pytest.fixture
def made_up_data(monkeypatch):
    """Every dataset replaced by a few rows. One post is in all of them, typed differently."""

    def rows(name, count):
        ids = [*catalog.DATASETS[name].demonstration_ids, *(f"{name}{n}" for n in range(count))]
        own = [Row(i, f"{name} post {i}", "tax", "", STANCES[n % 3]) for n, i in enumerate(ids)]
        return [*own, Row("shared", f"Seen  EVERYWHERE http://t.co/{name}", "tax", "", "agree")]

    for name in (*catalog.BENCHMARK, "semevaltest"):
        made = rows(name, 36)
        stand_in = replace(catalog.DATASETS[name], files=(), read=lambda _, made=made: made)
        monkeypatch.setitem(catalog.DATASETS, name, stand_in)
