"""Every combination of some choices, refused before it is built if there are too many."""

import math
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from compilewatch.contract import limits
from compilewatch.contract.errors import UsageError


def combinations(*axes: Collection[Any]) -> Iterator[tuple[Any, ...]]:
    check_size(math.prod(map(len, axes)))
    return product(*axes)


def check_size(cases: int) -> None:
    if cases > limits.CASES:
        raise UsageError(f"The plan has {cases:,} cases, and the limit is {limits.CASES:,}. Split it into runs.")
