import html
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_stance.core.post_text import post_key
from lm_eval_stance.core.seen import SeenPosts, post_hashes

RESPELLINGS = [
    html.escape,
    lambda text: html.escape(html.escape(text)),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace("'", "\u2019").replace('"', "\u201c"),
    lambda text: text.replace(" ", "\u00a0\u200b\r\n"),
    str.upper,
    "'{}".format,
    "{} https://t.co/Ab1…".format,
    "{} pic.twitter.com/Ab1".format,
]


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("ab é税&<>'\"@!"), max_size=12), st.sampled_from(RESPELLINGS))
def test_a_post_is_the_same_however_an_export_spelt_it(text, respell):
    assert post_key(respell(text)) == post_key(text)
    assert respell(text) in SeenPosts(hashes=post_hashes([text]))


@pytest.mark.parametrize("link", ["https://t.co/Ab1", "http://t.cn/x\uff0c", "www.example.org/"])
@pytest.mark.parametrize(
    ("one", "other"),
    [("我反对", "我支持"), ("はい", "いいえ"), ("да", "нет"), ("👍", "👎"), (" a", " a!")],
)
def test_what_follows_a_link_tells_posts_apart(link, one, other):
    assert post_key(link + one) != post_key(link + other)
