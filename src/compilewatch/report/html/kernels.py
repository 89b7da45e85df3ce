"""One chart for each kernel, type and pattern, with a line for each backend."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from duckdb import DuckDBPyConnection

from compilewatch.store.select import Row, select

_KERNELS = """
    from microbench where run_id = $run
    order by
        kernel, dtype, pattern, list_product(string_split(shape, 'x')::double[]), shape, backend != 'eager', backend
"""
# A kernel that does not say how many bytes it moves is drawn by the next of these that it has.
_MEASURES = {"gb_per_s": "GB/s", "gflop_per_s": "GFLOP/s", "ms": "ms"}


@dataclass(frozen=True)
class Kernel:
    cases: list[Row]
    chart: Row | None


def read(database: DuckDBPyConnection, run_id: str) -> list[Kernel]:
    rows = select(database, _KERNELS, run_id)
    backends = list(dict.fromkeys(row["backend"] for row in rows))
    groups = [list(cases) for _, cases in groupby(rows, itemgetter("kernel", "dtype", "pattern"))]
    return [Kernel(cases, _chart(cases, backends)) for cases in groups]


def _chart(cases: list[Row], backends: list[str]) -> Row | None:
    measure = next((name for name in _MEASURES if any(case[name] for case in cases)), None)
    if measure is None:
        return None
    shapes = list(dict.fromkeys(case["shape"] for case in cases))
    values = {(case["backend"], case["shape"]): case[measure] for case in cases}
    lines: list[Row] = [
        {"name": backend, "look": look, "values": [values.get((backend, shape)) for shape in shapes]}
        for look, backend in enumerate(backends)  # a backend looks the same in every chart
    ]
    return {
        "unit": _MEASURES[measure],
        "shapes": shapes,
        "lines": [line for line in lines if any(line["values"])],
        "ceiling": max(case["copy_gb_per_s"] or 0 for case in cases) if measure == "gb_per_s" else 0,
    }
