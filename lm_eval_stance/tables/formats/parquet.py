"""Parquet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lm_eval_stance.tables.cells import ABSENT, Cells, Grid, as_text, is_blank

_BATCH_ROWS = 10_000
# Keys in which a program lists the columns again. It would trust that list, and miss any new ones.
_OWN_SCHEMA = re.compile(rb"schema|spark.*metadata|huggingface")
_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({date}): pa.date32(),
    frozenset({datetime}): pa.timestamp("us"),
}


def read(path: Path) -> Grid:
    def rows() -> Iterator[Cells]:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(_BATCH_ROWS):
                yield from map(
                    list, zip(*(each.to_pylist() for each in batch.columns), strict=True)
                )

    schema = pq.read_schema(path)
    return Grid(schema.names, lambda: enumerate(rows(), 1), typed_by_hand=False, schema=schema)


def write(
    path: Path, columns: Sequence[str], rows: Iterable[Cells], kinds: Sequence[set[type]], kept: Any
) -> None:
    """Writes rows as Parquet.

    `kept` is the schema of the leading columns, if they came from Parquet. Any other column keeps
    its Python type if it has just one, and is text otherwise.
    """
    fields = list(kept or ())
    fields += [
        pa.field(name, _TYPES.get(frozenset(found), pa.string()))
        for name, found in list(zip(columns, kinds, strict=True))[len(fields) :]
    ]
    about = (kept.metadata if kept else None) or {}
    about = {key: value for key, value in about.items() if not _OWN_SCHEMA.search(key)}
    schema, remaining = pa.schema(fields, about or None), iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(remaining, _BATCH_ROWS)):
            arrays = map(_array, zip(*batch, strict=True), schema.types)
            writer.write_batch(pa.record_batch(list(arrays), schema=schema))


def _array(cells: Sequence[Any], kind: Any) -> Any:
    if kind == pa.string():
        return pa.array([None if c is None or c is ABSENT else as_text(c) for c in cells], kind)
    is_plain = kind in _TYPES.values()  # where an empty text stands for a missing number or date
    return pa.array([None if is_plain and is_blank(c) else c for c in cells], kind)
