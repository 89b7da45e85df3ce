"""Plan the model cases: each selected model in each mode, dtype and variant."""

from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.variants import BUILT_IN_VARIANTS, VariantSettings
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.planning.catalog import built_in_models, model_suites
from compilewatch.planning.matrix import combinations
from compilewatch.planning.model_files import Say, expand_spec
from compilewatch.planning.model_specs import ModelEntry, parse_spec
from compilewatch.planning.patterns import override_for

# Configs from before these were built in may define them, and keep their own meaning.
_ONCE_FREE_NAMES = {"ddp", "fsdp", "int8", "triton-interpreter"}


def select_models(
    config: Config, device: DeviceName, suites: list[str], import_paths: list[Path], say: Say
) -> list[ModelEntry]:
    """Return the models of the suites and those of `config.models`, each once."""
    built_in = built_in_models(device)
    entries = [entry for suite in suites for entry in model_suites(device).get(suite, [])]
    for spec in dict.fromkeys(each for given in dict.fromkeys(config.models) for each in expand_spec(given, say)):
        if (entry := built_in.get(spec) or parse_spec(spec, config, import_paths)) is None:
            raise UsageError(
                f"{spec!r} is not a model. Give a built-in model's name, a .py file, a folder, "
                "package.module:function, hf:ID, timm:NAME, torchvision:NAME or torchbench:NAME. "
                + suggest(spec, built_in)
            )
        entries.append(entry)
    return list({(each.source.model_dump_json(), each.mode, each.variant): each for each in entries}.values())


def model_cases(config: Config, device: DeviceName, entries: list[ModelEntry]) -> Iterator[Case]:
    """Yield a case for each combination, with the config's `overrides` applied."""
    variants = all_variants(config)
    matrix = combinations(
        entries, dict.fromkeys(config.modes), dict.fromkeys(config.dtypes), _selected_variants(config)
    )
    overrides = {entry.name: override_for(entry.name, config) for entry in entries}
    for entry, chosen_mode, dtype, chosen_variant in matrix:
        mode, variant = entry.mode or chosen_mode, entry.variant or chosen_variant
        override, source, table = overrides[entry.name], entry.source, WORKLOADS[mode].config_table
        if override.pretrained is not None:
            source = source.model_copy(update={"options": {**source.options, "pretrained": override.pretrained}})
        yield Case(
            model=entry.name,
            source=source,
            spec=entry.spec,
            suite=entry.suite,
            mode=mode,
            dtype=dtype,
            variant=variant,
            compiler=variants[variant],
            workload=getattr(config, table).model_dump() if table else {},
            batch_size=override.batch_size or entry.batch_size,
            timeout=override.timeout or config.timeout,
            skip=override.skip or variants[variant].skip_reason(mode, device),
        )


def all_variants(config: Config) -> dict[str, VariantSettings]:
    """Return the built-in variants and the config's own, by name."""
    return BUILT_IN_VARIANTS | config.custom_variants


def _selected_variants(config: Config) -> dict[str, VariantSettings]:
    if taken := sorted(BUILT_IN_VARIANTS.keys() & config.custom_variants.keys() - _ONCE_FREE_NAMES):
        raise UsageError(f"custom_variants.{taken[0]} has the name of a built-in variant. Rename it.")
    known = all_variants(config)
    if unknown := [name for name in config.variants if name not in known]:
        raise UsageError(f"There is no variant {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {name: known[name] for name in config.variants}
