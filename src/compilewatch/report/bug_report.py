"""Write a bug report for PyTorch's issue tracker beside each minimal script. Nothing is sent anywhere.

It is meant to be made public, so it has none of the user's paths, model names or source lines.
"""

import contextlib
import re
import shutil

from compilewatch.contract.home import Home
from compilewatch.contract.names import TRITON_INTERPRETER
from compilewatch.report.data.diagnoses import read_for_bug_reports
from compilewatch.report.document import Block, Code, Facts, Section
from compilewatch.report.markdown import as_markdown
from compilewatch.report.wording import counted
from compilewatch.store.database import reading, retry_if_rebuilt
from compilewatch.store.select import Row

_FAILURES = {"mismatch": "gives a wrong result", "error": "raises an error", "crash": "crashes"}
_GENERAL_WORKAROUNDS = ("option", "pass", "operator")  # the other kinds quote the user's code
_MOST_OUTPUT_LINES = 60
# A path in quotes, as in a traceback, may have spaces.
_PATH = re.compile(r"""(?<=")/[^"\n]+(?=")|(?<=')/[^'\n]+(?=')|(?<![\w.:/)\]])/[\w.~@+-]+/[^\s"',:;)]*""")
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python3\.\d+)/|.*/(?=torch/)")


@retry_if_rebuilt
def write_bug_reports(home: Home, run_id: str) -> None:
    """Write those of a run's diagnoses. After a bisection, write again those that it found a version for."""
    with reading(home) as database:
        rows = read_for_bug_reports(database, run_id)
    for row in rows:
        with contextlib.suppress(OSError):  # an earlier run's artifacts may have been pruned
            script = row["minimal_text"] or (home.path / row["minimal"]).read_text("utf-8", "replace")
            (home.path / row["bug_report"]).write_text(_bug_report(row, script, home), encoding="utf-8")
            shutil.copymode(home.path / row["minimal"], home.path / row["bug_report"])  # it holds that script


def _bug_report(row: Row, script: str, home: Home) -> str:
    failure = _FAILURES[row["failure"]]
    subject = f" for {row['operator']}" if row["operator"] else ""
    subject += " in the backward pass" if row["direction"] == "backward" else ""
    summary = (
        f"On torch {row['torch_version']}, the script below {failure} with torch.compile. "
        "It passes in eager mode, with TORCH_COMPILE_DISABLE=1."
    )
    device = row["device"]
    if row["variant"] == TRITON_INTERPRETER and row["blame"] == "inductor":
        device = "cuda"
        summary += " It was found without a GPU, by running an H100's kernels under Triton's interpreter."
    values: list[Block] = ["The fault needs particular values, which the script loads from a file beside it."]
    output = _without_paths(row["minimal_output"] or "", home).strip().splitlines()[-_MOST_OUTPUT_LINES:]
    culprit = None if row["culprit"] == f"layer {row['blame']}" else row["culprit"]
    cause = {"layer": row["blame"], "culprit": culprit, "regression": _regression(row)}
    blocks: dict[str, list[Block]] = {
        f"torch.compile {failure}{subject} on {device}": [summary],
        "To reproduce": [Code(script.strip(), "python"), *([] if row["minimal_text"] else values)],
        "Output": [Code("\n".join(output))] if output else [],
        "Cause": [Facts(None, cause)] if any(cause.values()) else [],
        "Workaround": [Code(_without_comments(row["workaround"]), "python")]
        if row["workaround_kind"] in _GENERAL_WORKAROUNDS
        else [],
        "Versions": [_versions(row, home)],
    }
    return as_markdown([Section(title, each) for title, each in blocks.items() if each])


def _regression(row: Row) -> str | None:
    good, bad = row["last_good_torch"], row["first_bad_torch"]
    if not (row["first_bad"] and good and bad) or good == bad:  # or the bisection was over the user's commits
        return None
    untested = f", with {counted(len(row['untested']), 'untested version')} between them" if row["untested"] else ""
    return f"the first bad release is {bad}, and the last good one is {good}{untested}"


def _versions(row: Row, home: Home) -> Facts:
    values = {
        "torch": row["torch_version"] + (f" ({row['torch_git']})" if row["torch_git"] else ""),
        "Python": row["python"],
        "C++ compiler": row["compiler"] and _without_paths(row["compiler"], home),
        "CPU": f"{row['cpu']}, {counted(row['threads'], 'thread')}",
    }
    gpu = {"GPU": row["gpu"], "CUDA": row["cuda"], "driver": row["driver"], "Triton": row["triton"]}
    return Facts(None, values | (gpu if row["gpu"] or row["variant"] == TRITON_INTERPRETER else {}))


def _without_paths(text: str, home: Home) -> str:
    """Keep only the part of a path that is inside an installed package."""

    def shorten(found: re.Match[str]) -> str:
        installed = _INSTALLED.match(found[0])
        return found[0][installed.end() :] if installed else "<path>"

    return _PATH.sub(shorten, text.replace(str(home.path), "/home"))


def _without_comments(code: str) -> str:
    """A workaround's comments say where in the user's files it goes."""
    return "\n".join(line for line in code.splitlines() if not line.lstrip().startswith("#")).strip()
