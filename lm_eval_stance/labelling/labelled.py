"""Reads back a file that `stance label` wrote."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lm_eval_stance.data.custom import LabelReader
from lm_eval_stance.data.posts import Layout, read_side_file, what_is_missing
from lm_eval_stance.data.records import Post
from lm_eval_stance.data.tables.cells import as_text
from lm_eval_stance.data.tables.table import Table, side_file
from lm_eval_stance.errors import StanceError
from lm_eval_stance.labels import Stance


class LabelledRow(NamedTuple):
    number: int  # from 1, not counting the header
    post: Post
    label: Stance | None
    group: str


class LabelledFile:
    def __init__(self, path: Path) -> None:
        record = read_side_file(path)
        if record is None and path.is_file():
            raise StanceError(
                f"{side_file(path)} is missing. stance label writes it, and it says which columns "
                "to read; if you moved or renamed the table, do the same to it."
            )
        if record is None:
            raise StanceError(f"There is no file {path}.")
        self.path, self.record = path, record
        self.layout = Layout(**record["layout"])
        self.table = Table(path, [self.layout.text_column])

    def rows(self, by: str | None = None) -> Iterator[LabelledRow]:
        """Those with a post and a target, which are the ones that have a stance."""
        read_post = self.layout.reader(self.table.columns, self.path)
        at, labels = self.table.column(self.record["stance_column"]), LabelReader()
        group_at = None if by is None else self.table.column(by)
        for number, cells in enumerate(self.table.rows(), 1):
            post = read_post(cells)
            if not what_is_missing(post):
                group = "" if group_at is None else as_text(cells[group_at]).strip()
                yield LabelledRow(number, post, labels.read(cells[at]), group)
        labels.check(self.path, "Use the file as stance label wrote it.")
