"""Build the table that `compilewatch list` prints."""

import shlex
from typing import get_args

from compilewatch.contract.config import Config
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.names import OPERATOR_PREFIX, OPERATORS, DType
from compilewatch.contract.patterns import override_for
from compilewatch.contract.stages import STAGES
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.planning import exporters, kernels
from compilewatch.planning.catalog import built_in_models
from compilewatch.planning.models import all_variants

COLUMNS = ("kind", "name", "suite", "about")
Row = tuple[str, str, str | None, str | None]


def list_choices(config: Config, suite: str | None) -> list[Row]:
    """Return a row for everything that a run can select, or only for the entries of one suite."""
    models = built_in_models()
    rows: list[Row] = [("model", name, entry.suite, _describe_model(name, config)) for name, entry in models.items()]
    rows += [("kernel", name, kernels.SUITE, None) for name in kernels.built_in_kernels()]
    rows += [("exporter case", name, exporters.SUITE, None) for name in exporters.built_in_programs()]
    rows.append(("model", f"{OPERATOR_PREFIX}NAME", OPERATORS, "each operator that torch's own tests have samples for"))
    if suite:
        if suite not in (known := {row[2] or "" for row in rows}):
            raise UsageError(f"There is no suite {suite!r}. {suggest(suite, known)}")
        return [row for row in rows if row[2] == suite]
    rows += [("model", spec, None, "from the config") for spec in config.models if spec not in models]
    for name, program in config.programs.items():
        rows.append(("program", name, None, shlex.join(Secrets([program.command]).mask_command(program.command))))
    rows += [("stage", stage, None, spec.needs and f"needs {spec.needs}") for stage, spec in STAGES.items()]
    rows += [("mode", mode, None, None) for mode in WORKLOADS]
    rows += [("dtype", dtype, None, None) for dtype in get_args(DType)]
    return rows + [("variant", name, None, _describe_variant(each)) for name, each in all_variants(config).items()]


def _describe_model(name: str, config: Config) -> str:
    override = override_for(name, config)
    if override.skip:
        return f"skipped: {override.skip}"
    batch_sizes = ", ".join(f"{built_in_models(device)[name].batch_size} on {device}" for device in DEVICES)
    return f"{built_in_models()[name].source.target}, batch {override.batch_size or batch_sizes}"


def _describe_variant(variant: VariantSettings) -> str:
    changed = variant.model_dump(exclude_defaults=True)
    return ", ".join(f"{key}={value}" for key, value in changed.items()) or "torch.compile(model)"
