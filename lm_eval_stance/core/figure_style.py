"""The matplotlib settings that the report's figures and the estimates' share."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from matplotlib import font_manager, ft2font

_STYLE: Any = {
    "font.size": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # or dollar signs in a name would be read as a formula
    "pdf.fonttype": 42,
}


def style_for(text: str) -> tuple[Any, str]:
    """The settings, with fonts for the letters of `text`, and the letters that no font here has."""
    families, lacking = _fonts(frozenset(filter(str.isalpha, text)))
    as_text = {"svg.fonttype": "none"} if lacking else {}
    return _STYLE | {"font.family": list(families)} | as_text, lacking


@lru_cache(maxsize=16)
def _fonts(letters: frozenset[str]) -> tuple[tuple[str, ...], str]:
    families = ["DejaVu Sans"]  # matplotlib's own, which has no Chinese, Japanese or Korean
    letters -= _held(font_manager.findfont(families[0]), letters)
    # Not matplotlib's list of fonts, which misses any installed since it was first run.
    files = sorted(font_manager.findSystemFonts()) if letters else []
    for file in sorted(files, key=lambda name: ("Regular" not in name, "Sans" not in name)):
        with suppress(OSError, RuntimeError):  # a font that FreeType cannot scale
            if letters and (held := _held(file, letters)):
                font_manager.fontManager.addfont(file)
                families.append(ft2font.FT2Font(file).family_name)
                letters -= held
    return tuple(families), "".join(sorted(letters))


def _held(file: str, letters: frozenset[str]) -> set[str]:
    font = ft2font.FT2Font(file)
    return {letter for letter in letters if font.get_char_index(ord(letter))}
