import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lm_eval_stance import StanceError
from lm_eval_stance.core.posts import Post, Row, join_thread
from lm_eval_stance.core.stances import FOR_AGAINST
from lm_eval_stance.predictors.method import Method
from lm_eval_stance.predictors.nli import premise_of
from lm_eval_stance.prompts.fitting import fit_prompt
from lm_eval_stance.prompts.render import Renderer
from lm_eval_stance.prompts.wording import load_wording

SHOWN = [Row(str(n), f"Shown {n}", "Trams", "", "agree") for n in range(5)]
RENDERER = Renderer(load_wording(), "entity", FOR_AGAINST, SHOWN)
FSP, JUDGE = load_wording().steps_of("fsp")[0], load_wording().steps_of("coda")[-1]


def fit(step, texts, characters):
    return fit_prompt(RENDERER, step, texts, lambda prompt: len(prompt) <= characters)


def test_demonstrations_go_before_any_of_the_post():
    texts = RENDERER.free_texts(FSP, Post("1" * 300, "Trams"), {})
    whole = RENDERER.render(FSP, texts)
    assert fit(FSP, texts, len(whole)) == (whole, False)
    for characters in range(len(whole) - 1, len(whole) - 400, -7):
        prompt, shortened = fit(FSP, texts, characters)
        assert shortened
        assert len(prompt) <= characters
        assert "1" * 300 in prompt or "Shown" not in prompt
    assert fit(FSP, texts, len(whole) - 1)[0].count("Shown") == 4


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(50, 900)] * 3), st.integers(500, 2000))
def test_the_longest_text_is_cut_first_and_the_instruction_never(lengths, characters):
    post, pro, con = (digit * length for digit, length in zip("123", lengths, strict=True))
    earlier = {"advocate_for": pro, "advocate_against": con}
    texts = RENDERER.free_texts(JUDGE, Post(post, "Trams"), earlier)
    whole = RENDERER.render(JUDGE, texts)
    prompt, shortened = fit(JUDGE, texts, characters)
    assert shortened == (len(whole) > characters)
    assert min(characters, len(whole)) - 3 < len(prompt) <= characters
    kept = [prompt.count(digit) for digit in "123"]
    assert kept == [min(length, max(kept)) for length in lengths]
    no_digits = str.maketrans("", "", "123")
    assert prompt.translate(no_digits) == whole.translate(no_digits)


@pytest.mark.parametrize("post", ["short", "long " * 100])
def test_a_window_too_small_for_the_instruction_is_refused(post):
    with pytest.raises(StanceError, match="window is too small"):
        fit(FSP, RENDERER.free_texts(FSP, Post(post, "Trams"), {}), 100)


def test_a_thread_is_shortened_from_its_root_and_keeps_the_parent():
    (step,) = load_wording().steps_of("context_analyze")
    thread = ["1" * 100, "2" * 100, "3" * 100]
    post = Post("4" * 90, "Trams", join_thread(thread))
    texts, kept = RENDERER.free_texts(step, post, {}), set()
    whole = len(RENDERER.render(step, texts))
    for characters in range(whole, whole - 300, -10):
        prompt, shortened = fit(step, texts, characters)
        assert shortened == (characters < whole) and "3" * 40 in prompt
        assert "4" * 90 in prompt or "2" not in prompt
        kept.add("".join(digit for digit in "123" if digit in prompt))
    assert kept == {"123", "23", "3"}
    premise = premise_of(post, Method("nli").wording)  # which is cut from its end
    assert [premise.index(digit) for digit in "4321"] == sorted(map(premise.index, "4321"))
