"""Download the configs and weights of a kit's library models, since its target has no network."""

import os
import subprocess
import sys
from pathlib import Path

from compilewatch.contract.case import Source
from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.plan import Plan
from compilewatch.engine.secrets.masking import mask
from compilewatch.kit.manifest import KitFolder
from compilewatch.planning.derived import only_cases
from compilewatch.runners import model_libraries, stage_variables
from compilewatch.runners.base import Say
from compilewatch.runners.cache import stage_code_folder


def pack_downloads(plans: list[Plan], kit: KitFolder, say: Say) -> None:
    """Have each model's library download into the kit. That imports torch, so it is done in another process."""
    cases = [
        (plan, case) for plan in plans for case in plan.cases.values() if not case.skip and _downloads(case.source)
    ]
    for plan, case in {case.source.model_dump_json(): (plan, case) for plan, case in cases}.values():
        say(f"downloading {case.model}")
        folders = {name: str(folder) for name, folder in kit.downloads.items()}
        variables = {**os.environ, **stage_variables.for_every_stage(stage_code_folder()), **folders}
        if libraries := model_libraries.fetch_missing(only_cases(plan, {case.id}), Path(sys.executable), say):
            variables["PYTHONPATH"] += f"{os.pathsep}{libraries}"
        command = [sys.executable, "-m", "compilewatch.stages.sources.download", case.source.model_dump_json()]
        done = subprocess.run(
            command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            cause = mask(done.stderr.strip())[-1000:]
            raise InfrastructureError(f"Cannot download {case.model}. Check its name, and your access to it.\n{cause}")


def _downloads(source: Source) -> bool:
    """A suite's transformers model has a `task` and its own config. Any other needs its repository's."""
    is_pretrained = source.kind in ("timm", "torchvision") and bool(source.options.get("pretrained"))
    return is_pretrained or (source.kind == "hf" and "task" not in source.options)
