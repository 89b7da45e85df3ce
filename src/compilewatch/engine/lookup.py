"""Find the class that implements a workload or a device."""

import pkgutil
from typing import Any


def find_class(package: str, name: str) -> Any:
    """Return the class for a declared name. For "train-loop", that is `TrainLoop` in the package's train_loop.py."""
    return pkgutil.resolve_name(f"{package}.{name.replace('-', '_')}:{name.title().replace('-', '')}")
