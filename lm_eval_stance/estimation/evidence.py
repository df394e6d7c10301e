"""Whether the checked rows show how the model does on the rest of the file."""

from enum import Enum

from lm_eval_stance.core.seen import SeenPosts

# If the model saw some of the file, a random sheet has its share of those rows. Where it should
# have had more than this many and has none, it may have been kept from them. Below that, they can
# move a share by no more than this many checked rows do.
_MOST_EXPECTED = 2


class Doubt(Enum):
    SAW_CHECKED = (
        "The model, or one that it learnt from, saw checked posts in training or as demonstrations"
    )
    UNKNOWN = "There is no record of which posts the model saw in training or as demonstrations"
    SAW_OTHERS = "The model trained on this file's other posts, so the checked ones are unlike them"


def doubt(
    seen: SeenPosts, *, rows: int, checked: int, seen_rows: int, seen_checked: int
) -> Doubt | None:
    """Why the model's labels cannot be corrected by these checked rows, if they cannot."""
    if seen_checked:
        return Doubt.SAW_CHECKED
    if not seen.complete:
        return Doubt.UNKNOWN
    return Doubt.SAW_OTHERS if seen_rows * checked > _MOST_EXPECTED * rows else None
