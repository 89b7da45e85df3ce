"""The two forms of a minimal script whose fault was found under Triton's interpreter.

The short one is for a GPU, and goes into reports. The file has the interpreter too, so that it runs on any machine.
"""

from compilewatch.engine.internals.triton_interpreter import SESSION
from compilewatch.engine.scripts.copy_source import copy_source

ON_A_GPU = 'DEVICE = "cuda"\n'
_START = "# From here to the next such line, the script imitates a GPU on a machine that has none. " + "-" * 20
_END = "# The end of the imitation. " + "-" * 80
_CHOICE = """\
if torch.cuda.is_available():
    DEVICE = "cuda"
else:
    DEVICE = "cpu"
    imitation = triton_interpreter()
    imitation.__enter__()"""


def for_any_machine(text: str) -> str:
    """Return a script for a GPU with the interpreter added. Any other script is returned as it is."""
    if ON_A_GPU not in text:
        return text
    imports, source = copy_source(SESSION)
    imports = imports.removeprefix("from __future__ import annotations").strip()
    return text.replace(ON_A_GPU, f"{_START}\n{imports}\n\n\n{source}\n\n\n{_CHOICE}\n{_END}\n")


def for_report(text: str) -> str:
    """Undo `for_any_machine`."""
    before, found, rest = text.partition(_START)
    return before + ON_A_GPU + rest.partition(f"{_END}\n")[2] if found else text
