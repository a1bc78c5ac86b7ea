"""Results as pandas data frames."""

from typing import Any

# pyarrow would make these floats or objects to hold a null, and a float drops an integer's digits.
NULLABLE = {
    "bool": "boolean",
    **{f"int{bits}": f"Int{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UInt{bits}" for bits in (8, 16, 32, 64)},
}


def to_pandas(table: Any) -> Any:
    import pandas  # type: ignore[import-untyped]

    def convert(column: Any) -> Any:
        if column.null_count and (name := NULLABLE.get(str(column.type))):
            return pandas.api.types.pandas_dtype(name).__from_arrow__(column)
        return column.to_pandas(date_as_object=False)

    frame = pandas.DataFrame(dict(enumerate(map(convert, table.columns))), copy=False)
    frame.columns = table.column_names
    return frame
