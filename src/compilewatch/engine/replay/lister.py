"""List the values in an object that a program could notice."""

import itertools
from typing import Any

from compilewatch.engine.replay.copier import Copier
from compilewatch.engine.replay.iterators import build_iterator, walks_a_container
from compilewatch.engine.tensors import array_as_tensor

_MAX_ITEMS_TO_COME = 1000  # that are compared, of one iterator


class Lister(Copier):
    """Finds the `leaves` that a program could notice. The walk that makes copies also names what it finds."""

    def __init__(self) -> None:
        super().__init__(lambda tensor: tensor)
        self.arrays: set[str] = set()  # the paths of the tensors that stand for NumPy arrays

    def _copy_array(self, array: Any, path: str) -> Any:
        if (tensor := array_as_tensor(array)) is not None:
            self.leaves[path] = tensor
            self.arrays.add(path)
        return array

    def _copy_iterator(self, value: Any, recipe: Any, path: str) -> Any:
        """Of a container's iterator, only the items to come count. Python has two forms for one that has ended."""
        if not walks_a_container(value, recipe):
            return super()._copy_iterator(value, recipe, path)
        items = itertools.islice(build_iterator(recipe, lambda part: part), _MAX_ITEMS_TO_COME)
        return iter([self.copy(item, f"list({path})[{position}]") for position, item in enumerate(items)])
