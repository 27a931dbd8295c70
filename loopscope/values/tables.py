"""A DataFrame or a Series of pandas as data, and back again. pandas is used only if it is loaded already."""

import sys
from typing import Any

MOST_CELLS = 200_000


def is_a_table(kind: type) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and kind in (pandas.DataFrame, pandas.Series)


def table_data(table: Any) -> dict[str, Any]:
    """Raises ValueError unless the same table can be made from it."""
    if table.size > MOST_CELLS:
        raise ValueError(f"it has more than {MOST_CELLS:,} cells")
    if table.ndim == 1:
        data = {"name": table.name, **_column_data(table)}
    else:
        data = {
            "names": _index_data(table.columns),
            "columns": [_column_data(one) for _, one in table.items()],
        }
    data["index"] = _index_data(table.index)
    if not table_from(data).equals(table):
        raise ValueError("it has a type of column that cannot be stored")
    return data


def table_from(data: dict[str, Any]) -> Any:
    pandas, index = sys.modules["pandas"], _index_from(data["index"])
    if "columns" not in data:
        return _column_from(data).set_axis(index).rename(data["name"])
    columns = dict(enumerate(map(_column_from, data["columns"])))
    table = pandas.DataFrame(columns, index=range(len(index)))
    return table.set_axis(index).set_axis(_index_from(data["names"]), axis="columns")


def _column_data(column: Any) -> dict[str, Any]:
    if column.dtype == "category":
        kind = column.dtype
        return {
            "values": column.array.codes.tolist(),
            "of": _index_data(kind.categories),
            "ordered": kind.ordered,
        }
    is_of_times = column.dtype.kind in "mM" or str(column.dtype).startswith("period")
    values = (column.astype(str) if is_of_times else column).tolist()
    gaps = column.isna().tolist()
    return {"type": str(column.dtype), "values": [None if gap else one for one, gap in zip(values, gaps)]}


def _column_from(data: dict[str, Any]) -> Any:
    pandas = sys.modules["pandas"]
    if "of" in data:
        return pandas.Series(
            pandas.Categorical.from_codes(data["values"], _index_from(data["of"]), data["ordered"])
        )
    return pandas.Series(data["values"], dtype=data["type"])


def _index_data(index: Any) -> dict[str, Any]:
    if type(index) is sys.modules["pandas"].RangeIndex:
        return {"range": [index.start, index.stop, index.step], "names": [index.name]}
    levels = [_column_data(index.get_level_values(number)) for number in range(index.nlevels)]
    return {"levels": levels, "names": list(index.names)}


def _index_from(data: dict[str, Any]) -> Any:
    pandas, names = sys.modules["pandas"], data["names"]
    if "range" in data:
        return pandas.RangeIndex(*data["range"], name=names[0])
    levels = list(map(_column_from, data["levels"]))
    if levels[1:]:
        return pandas.MultiIndex.from_arrays(levels, names=names)
    return pandas.Index(levels[0], dtype=levels[0].dtype).rename(names[0])
