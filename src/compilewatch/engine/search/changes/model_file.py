"""Write a model file that builds a case's model with a change applied. The user's own files are never edited."""

import pprint
import textwrap
from pathlib import Path

from compilewatch.contract.case import Case, Source
from compilewatch.contract.job import Job
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.scripts.copy_source import copy_source
from compilewatch.engine.scripts.repro import quote_source
from compilewatch.engine.scripts.repro_imports import CarriedModules
from compilewatch.engine.scripts.user_files import collect_user_files
from compilewatch.engine.search.changes.change import Change
from compilewatch.stages.sources import source_module
from compilewatch.stages.sources.user_code import import_context, module_name

_NO_CHANGE = Change()


class ModelFiles:
    """Each file carries a copy of the user's source, as a repro script does, so it runs in a container too."""

    def __init__(self, case: Case, job: Job, setup: CheckSetup) -> None:
        self._case, self._job, self._settings = case, job, setup.model
        files = collect_user_files(case, job, setup.imported)
        # Under their own paths, so that the model still finds the data files beside them.
        self._paths = {name: setup.imported.get(name, case.source.target) for name in files.paths}
        self.texts = {self._paths[name]: files.texts[path] for name, path in files.paths.items()}

    def write(self, change: Change, path: Path) -> Case:
        """Write the file, and return the case with that as its source."""
        return self.write_sources({file: change.edited(file, text) for file, text in self.texts.items()}, path, change)

    def write_sources(self, sources: dict[str, str], path: Path, change: Change = _NO_CHANGE) -> Case:
        """Do the same, with these texts in place of `texts`."""
        case, settings = self._case, self._settings
        source, roots = dict(settings.source), [self._job.config.torchbench] if case.source.kind == "torchbench" else []
        if case.source.kind == "file":
            roots, package = import_context(Path(case.source.target))  # type: ignore[assignment]
            source["target"], copied, original = module_name(package), [], "modules.build"
        else:
            copied, original = [source_module(case).build], "build"
        imports, definitions = copy_source(*copied, CarriedModules)
        texts = "".join(f"    {file!r}: {quote_source(text)},\n" for file, text in sources.items())
        arguments = f"**SOURCE, batch_size=batch_size, trains={settings.trains}, device={settings.device!r}"
        build = [
            f"model, args, kwargs, hooks = build_original({arguments})",
            "globals().update(hooks)",
            *filter(None, [change.after_building()]),
            "return model, args, kwargs",
        ]
        heading = (
            f"A model file for --model. It builds {case.label}, with this change:\n\n{change.to_paste(self.texts)}"
        )
        blocks = [
            textwrap.indent(heading, "# ", lambda line: True).replace("# \n", "#\n"),
            "\n".join(dict.fromkeys([*imports.split("\n"), "import torch"])),
            f"FILES = {{\n{texts}}}\nMODULES = {pprint.pformat(self._paths)}\nSOURCE = {pprint.pformat(source)}",
            definitions,
            f"sys.path += {[*map(str, roots)]}\nmodules = CarriedModules(MODULES, FILES)\nmodules.install()\n"
            f"build_original = {original}\n{change.before_compiling()}".rstrip(),
            f"def build(batch_size={case.batch_size}):\n" + textwrap.indent("\n".join(build), "    "),
        ]
        path.write_text("\n\n\n".join(blocks) + "\n", encoding="utf-8")
        return case.model_copy(update={"source": Source(kind="file", target=str(path))})
