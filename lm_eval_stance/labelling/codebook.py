"""A study's coding rules, which a prompted model and the coders are both given."""

from pathlib import Path

from lm_eval_stance.core.errors import StanceError, explained
from lm_eval_stance.tables.formats.decoding import open_text, text_encoding

MOST_CHARACTERS = 20_000


def read_codebook(source: str | Path) -> str:
    """A codebook's text. One that is too long for a prompt is refused."""
    path = Path(source).expanduser()
    if path.suffix.lower() in (".doc", ".docx", ".odt", ".pdf", ".rtf", ".xlsx"):
        raise StanceError(f"Cannot read the codebook {path}. Save it as plain text.")
    with (
        explained(f"Cannot read the codebook {path}"),
        open_text(path, text_encoding(path)) as file,
    ):
        text = file.read(MOST_CHARACTERS + 1)
    if len(text) > MOST_CHARACTERS:
        raise StanceError(
            f"The codebook {path} has over {MOST_CHARACTERS:,} characters, and every prompt would "
            "carry them. Shorten it."
        )
    if not text.strip():
        raise StanceError(f"The codebook {path} is empty.")
    return "\n".join(text.strip().splitlines())
