"""Each post's context, from the ids in its own file."""

import pandas as pd
import pytest

from lm_eval_stance import StanceError, label, sample
from lm_eval_stance.core.posts import split_thread
from tests.support import ScriptedLM

IDS = {"id_column": "id", "parent_column": "parent"}


def contexts(rows, **options):
    frame = pd.DataFrame(rows, columns=["id", "parent", "text"])
    found = label(frame, model=ScriptedLM(), **IDS, **options or {"target": "tax"})
    return found, list(map(split_thread, found.stance_context))


def test_a_thread_is_found_in_any_order_and_ends_where_it_breaks():
    _, found = contexts(
        [
            ("c", "t1_b", "third"),
            ("a", None, "first"),
            ("b", "t3_a", "second"),
            ("d", "t1_gone", "orphan"),
            ("e", "t3_b", "not b's, which is a comment"),
            ("f", "t1_c", "[deleted]"),
            ("g", "t1_f", "under a deleted one"),
            ("x", "y", "hen"),
            ("y", "x", "egg"),
            ("z", "z", "its own"),
        ]
    )
    assert found[:5] == [["first", "second"], [], ["first"], [], []]
    assert found[6:] == [[], ["egg"], ["hen"], []]


def test_a_long_thread_gives_its_nearest_posts_and_numbers_are_ids():
    rows = [(n, n - 1 if n > 1 else None, f"post {n}") for n in range(1, 3000)]
    assert contexts(rows)[1][-1] == [f"post {n}" for n in range(2995, 2999)]
    found, _ = contexts([(1, None, "long " * 1900), (2, 1, "a reply")])
    assert list(found.stance_status) == ["ok", "ok"]


def test_toward_the_parent_a_root_has_no_stance_and_coders_see_the_parent():
    rows = [(1, None, "root"), (2, 1, "reply"), (3, 2, "last")]
    found, shown = contexts(rows, toward_parent=True)
    assert list(found.stance_status) == ["no parent", "ok", "ok"]
    assert shown == [[], ["root"], ["reply"]]
    assert sorted(sample(found).context) == ["reply", "root"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, 7, "a"), (2, 8, "b")], "must be in the same file"),
        ([(1, None, "a"), (2, 1, "b"), (2, 3, "c")], "names several posts"),
        ([(10**18 + 1, None, "a"), (10**18 + 2, 10**18 + 1, "b")], "has been rounded"),
    ],
)
def test_ids_that_cannot_be_followed_are_refused(rows, message):
    with pytest.raises(StanceError, match=message):
        contexts(rows)
