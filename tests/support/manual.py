"""Follow a page of the manual as its reader would."""

import os
import re
import subprocess
from pathlib import Path

from measuring import COMMAND

DOCS = Path(__file__).parents[2] / "docs"
_MEASURED = r"\d+\.\d+(?:e-\d+)?"


def blocks_of(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def file_name_of(block):
    """The name in a first line such as `# train.py`, or None."""
    found = re.match(r"# (\S+\.\w+)\n", block)
    return found[1] if found else None


def output_of(command, folder, **variables):
    """Run a line of the shell. It must succeed, unless its comment says otherwise, as in `# exits with 1`."""
    path = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "CUDA_VISIBLE_DEVICES": "", **variables}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    print(f"$ {command}\n{done.stderr}{done.stdout}")
    stated = re.search(r"# exits with (\d+)", command)
    assert done.returncode == (int(stated[1]) if stated else 0), command
    return " ".join((done.stdout + done.stderr).split())


def is_shown(shown, printed):
    """Whether the page's text is in the output. `...` stands for anything, and a measured number for any number."""
    parts = [re.escape(" ".join(part.split())) for part in re.sub(_MEASURED, "NUMBER", shown).split("...")]
    return re.search(".*".join(parts).replace("NUMBER", r"[\d.e-]+"), printed) is not None
