"""Check that a worker has the nightly's code. Otherwise its results would be stored for code that it never ran."""

import hashlib
from pathlib import Path

from compilewatch.contract.plan import Plan
from compilewatch.planning import git


def code_hashes(plan: Plan) -> dict[str, str]:
    """Return a hash of each model file, and of the repository's Python code, by what a message should call it."""
    files = {case.model: Path(case.source.target) for case in plan.cases.values() if case.source.kind == "file"}
    contents = {f"file for {model}": file.read_bytes() for model, file in files.items() if file.is_file()}
    if plan.checkout and (code := git.describe_python_code(plan.checkout.root)):
        contents["version of the repository's Python files"] = code.encode()
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
