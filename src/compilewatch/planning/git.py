"""Read the git repository that holds the user's code. Nothing here writes to it."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from compilewatch.contract.errors import UsageError
from compilewatch.contract.plan import GitCheckout


def checkout_of(folder: Path) -> GitCheckout | None:
    """Return the repository that contains the folder, or None if there is none."""
    path_to_root = _git(folder, "rev-parse", "--show-cdup")  # --show-toplevel would resolve symbolic links
    if path_to_root is None:
        return None
    is_clean = _git(folder, "status", "--porcelain", "--untracked-files=no") == ""
    root = Path(os.path.normpath(folder / path_to_root))
    return GitCheckout(root=root, revision=commit_of(root, "HEAD") if is_clean else None)


def commit_of(root: Path, name: str) -> str | None:
    """Return the full hash of a branch, tag or commit, or None if the repository does not have it."""
    return _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


def describe_python_code(root: Path) -> str | None:
    """Return a text that is the same for checkouts with the same commit and the same changes to Python files."""
    changed = (_git(root, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--", "*.py") or "").split("\0")
    hashes = [f"{name} {_git(root, 'hash-object', '--', name)}" for name in sorted(filter(None, changed))]
    return (commit := commit_of(root, "HEAD")) and "\n".join([commit, *hashes])


def commits_between(root: Path, start: str, end: str) -> list[str]:
    """Return the commits strictly between two, in order from `start` to `end`, following first parents."""
    forward, backward = (
        (_git(root, "rev-list", "--first-parent", "--ancestry-path", span) or "").split()
        for span in (f"{start}..{end}", f"{end}..{start}")
    )
    return forward[:0:-1] or backward[1:]


def copy_of(root: Path, commit: str, parent: Path) -> Path:
    """Copy a commit's files to a folder in `parent`, unless they are there already, and return that folder."""
    folder = parent / commit
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=parent, prefix=".") as temporary:
            index, files = {"GIT_INDEX_FILE": f"{temporary}/index"}, Path(temporary, "files")
            files.mkdir()
            for arguments in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={files}/"]):
                if _git(root, *arguments, **index) is None:
                    raise UsageError(f"git cannot check out {commit[:12]} of {root}. Fetch it first.")
            with contextlib.suppress(OSError):  # another run has made the same folder meanwhile
                files.rename(folder)
    folder.touch()  # `prune` removes the folders that were not used lately
    return folder


def _git(folder: Path, *arguments: str, **variables: str) -> str | None:
    """Run git and return its output, or None if it fails."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.check_output(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return None
