"""The token ids that a trainer needs, made as the engine makes them."""

from lm_eval_stance.backends.hf.decoding import end_tokens
from lm_eval_stance.backends.lm.model import HarnessModel
from lm_eval_stance.backends.lm.traits import is_encoder_decoder


class Teacher:
    """Gives a prompt and its answer the tokens that they have when a task is scored."""

    def __init__(self, model: HarnessModel) -> None:
        self._model = model
        self._lm = lm = model.backend
        ends = end_tokens(lm, lm.model.generation_config.eos_token_id)
        # Some chat models end a turn with another token than they end a text with.
        after_answer = lm.tok_encode(model.chat.answer_ending(), add_special_tokens=False)
        self._end = next((token for token in after_answer if token in ends), lm.eot_token_id)

    def tokens(self, prompt: str, word: str) -> tuple[list[int], list[int]]:
        """The prompt's tokens, and those of the word and the end token that should follow."""
        text, answer = self._model.chat.wrap(prompt), self._model.answer_lead + word
        shown = self._lm.tok_encode(text)
        # A word on its own can be split differently than after the prompt.
        whole = [] if is_encoder_decoder(self._lm) else self._lm.tok_encode(text + answer)
        if whole[: len(shown)] == shown:
            return shown, [*whole[len(shown) :], self._end]
        return shown, [*self._lm.tok_encode(answer, add_special_tokens=False), self._end]
