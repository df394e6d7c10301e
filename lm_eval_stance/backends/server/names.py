"""Whether the model that answers is the one that was asked for, whose name the results carry."""

import re
from collections.abc import Sequence

from lm_eval_stance.backends.server.address import ServerError, ServerOptions
from lm_eval_stance.backends.server.completion import Json

# What a name may have that the server's own for it lacks: a tag, a date, or "latest".
_TAG = re.compile(r"[:@].*|-(?:latest|\d{4}-\d\d-\d\d|\d{8})$")
_ANOTHER_SIZE = re.compile(r"\b(?:mini|nano|lite|distill)\b")


def check_name(
    asked: str, answered: str, listed: Sequence[Json], options: ServerOptions, where: object
) -> None:
    """LM Studio answers with whichever model is loaded, and llama.cpp to any name."""
    expected = [asked, *filter(None, (options.served_as, options.adapter_of))]
    ids = {each["id"] for each in listed}
    claims = [[answered]] if answered else []
    if len(listed) == 1:
        claims.append([str(each) for each in (listed[0]["id"], *(listed[0].get("aliases") or ()))])
    for names in claims:
        if not any(_is_same(one, other, ids) for one in expected for other in names):
            raise ServerError(
                f"{where} serves {names[0]}, not {asked}. Load that model, or name this one. If "
                f"{asked} is an adapter that it has loaded, add --model-args adapter_of={names[0]} "
                f"or, if it is another name for it, served_as={names[0]}."
            )


def is_adapter(asked: str, listed: Sequence[Json], options: ServerOptions) -> bool:
    """Whether someone has fine-tuned it: by their word, vLLM's list or OpenAI's name."""
    has_parent = any(each["id"] == asked and each.get("parent") for each in listed)
    return bool(options.adapter_of) or has_parent or asked.startswith("ft:")


def _is_same(asked: str, served: str, listed: set[str]) -> bool:
    """A server's name may be longer, as with a date or a file's ending, but not another model's."""
    are_both_listed = asked != served and {asked, served} <= listed
    asked, served = (re.split(r"[/\\]", name.lower().rstrip("/"))[-1] for name in (asked, served))
    asked = asked.removesuffix(".gguf").removesuffix(":latest").removesuffix("-latest")
    if asked != served and _TAG.sub("", asked).removesuffix("-gguf") == served:
        return True
    letters = r"[\W_]*".join(filter(str.isalnum, asked))
    whole_number = r"(?!\.?\d|[a-z])" if asked[-1:].isdigit() else ""  # gpt-4 is not gpt-4o
    rest, found = re.subn(letters + whole_number, " ", served, count=1)
    if are_both_listed and re.search("[a-z]", rest):  # then only a date may part them
        return False
    return bool(found) and not _ANOTHER_SIZE.search(rest)
