"""Ask an interpreter what it has, without importing any of it."""

import json
import subprocess
from pathlib import Path

from packaging.version import Version

from compilewatch.contract.errors import UsageError
from compilewatch.runners.requirements import OLDEST_TORCH

# Prints each package's version, and Python's own under "python".
PROBE = """
import json, platform, re
from importlib import metadata
found = [(d.metadata["Name"], d.version) for d in metadata.distributions()][::-1]
packages = {re.sub(r"[-_.]+", "-", name).lower(): version for name, version in found if name}
print(json.dumps({**packages, "python": platform.python_version()}))
"""


def checked(python: Path) -> dict[str, str]:
    """The versions in an interpreter that can run the stages as it is."""
    try:
        answer = subprocess.run([python, "-c", PROBE], capture_output=True, text=True, timeout=60, check=True).stdout
        versions: dict[str, str] = json.loads(answer)
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise UsageError(f"{python} does not work as a Python interpreter. Give the path of one.") from error
    if Version(versions["python"].rstrip("+")) < Version("3.11"):
        raise UsageError(f"{python} is Python {versions['python']}. The stages need 3.11 or later.")
    for package, oldest in (("torch", OLDEST_TORCH), ("pydantic", Version("2.10"))):
        if Version(versions.get(package, "0")) < oldest:
            wanted = f"{package}>={oldest.base_version}"
            raise UsageError(f"{python} needs {wanted}. Install it: {python} -m pip install '{wanted}'")
    return versions
