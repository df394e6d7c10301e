"""LaTeX tables compile, and keep every cell on the page at a size that can be read."""

import random
import re
import shutil
import subprocess

import pytest
from pypdf import PdfReader

from lm_eval_stance.tables import latex

START = r"\documentclass{article}\usepackage{booktabs}\begin{document}"


@pytest.fixture
def compiled(tmp_path):
    """Gives a document's log and its text, less white space."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def run(body):
        (tmp_path / "t.tex").write_text(f"{START}\n{body}\n\\end{{document}}", encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
        pages = PdfReader(tmp_path / "t.pdf").pages
        return done.stdout, "".join("".join(each.extract_text().split()) for each in pages)

    return run


def test_any_text_compiles(compiled):
    rng = random.Random(0)
    letters = [*map(chr, range(0x250)), *latex._SIGNS]
    letters += [chr(rng.randrange(0x250, 0x1FAFF)) for _ in range(300)]
    cells = ["".join(letters[at : at + 3]) for at in range(0, len(letters), 3)]
    cells += ["[x]", "*", "(a)", "tax \U0001f44d\ufe0f", "\u7a0e"]
    grid = [["(a)", "b"], *([cell, "x"] for cell in cells)]
    parts = latex.floats("\U0001f600", grid, ["\U0001f600 100%"])
    _, text = compiled(latex.in_turn(parts) + latex.tabulars([grid[0], *grid[-5:]]))
    assert "tax[thumbsupsign]" in text and "[U+7A0E]" in text


def test_many_tables_compile(compiled):
    assert "Table120" in compiled(latex.in_turn(latex.floats("T", [["a"], ["b"]], []) * 120))[1]


@pytest.mark.parametrize(("rows", "columns"), [(3, 2), (4, 30), (60, 9)])
def test_a_table_of_any_shape_stays_whole_and_on_the_page(compiled, rows, columns):
    names = [[f"a-maker/AVeryLongNameWithNoBreakInIt-{n // 2}", f"s{n % 2}"] for n in range(rows)]
    cells = [[f"0.{n:03}{c:02}" for c in range(columns)] for n in range(rows)]
    head = ["model", "scheme", *(f"quick_perspectrum{c}" for c in range(columns))]
    body = [[*name, *own] for name, own in zip(names, cells, strict=True)]
    log, text = compiled(latex.in_turn(latex.floats("Scores", [head, *body], ["A note."])))
    assert "Float too large" not in log
    assert all(float(points) < 6 for points in re.findall(r"Overfull .hbox \(([\d.]+)", log))
    assert all(cell in text for own in cells for cell in own)
