"""A table's rows, one at a time."""

import importlib
from collections.abc import Iterator
from typing import Any

from transom._native import Table

AT_A_TIME = 1024


def rows(table: Table) -> Iterator[dict[str, Any]]:
    for batch in importlib.import_module("pyarrow").RecordBatchReader.from_stream(table):
        for start in range(0, batch.num_rows, AT_A_TIME):
            yield from batch.slice(start, AT_A_TIME).to_pylist()
