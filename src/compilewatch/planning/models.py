"""Plan the model cases: each selected model in each mode, dtype and variant."""

from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.names import FAULT_PREFIX, OPERATORS
from compilewatch.contract.patterns import override_for
from compilewatch.contract.variants import BUILT_IN_VARIANTS, VariantSettings
from compilewatch.contract.workloads import INFERENCE, TRAINING, WORKLOADS
from compilewatch.planning.catalog import built_in_models, model_suites
from compilewatch.planning.matrix import combinations
from compilewatch.planning.model_files import Say, expand_spec
from compilewatch.planning.model_specs import ModelEntry, parse_spec

# Configs from before these were built in may define them, and keep their own meaning.
_ONCE_FREE_NAMES = {"ddp", "fsdp", "int8", "triton-interpreter"}


def select_models(
    config: Config, device: DeviceName, suites: list[str], import_paths: list[Path], say: Say
) -> list[ModelEntry]:
    """Return the models of the suites and those of `config.models`, each once."""
    built_in = built_in_models(device)
    entries = [entry for suite in suites for entry in model_suites(device).get(suite, [])]
    if OPERATORS in suites:
        entries.append(ModelEntry(OPERATORS, OPERATORS, Source(kind="operators", target=OPERATORS), OPERATORS))
    specs = (spec for spec in dict.fromkeys(config.models) if not spec.startswith(FAULT_PREFIX))
    for spec in dict.fromkeys(each for given in specs for each in expand_spec(given, say)):
        if (entry := built_in.get(spec) or parse_spec(spec, config, import_paths)) is None:
            raise UsageError(
                f"{spec!r} is not a model. Give a built-in model's name, a .py file, a folder, "
                "package.module:function, hf:ID, timm:NAME, torchvision:NAME, torchbench:NAME or operator:NAME. "
                + suggest(spec, built_in)
            )
        entries.append(entry)
    return list({(each.source.model_dump_json(), each.mode, each.variant): each for each in entries}.values())


def model_cases(config: Config, device: DeviceName, entries: list[ModelEntry]) -> Iterator[Case]:
    """Yield a case for each combination, with the config's `overrides` applied."""
    variants = all_variants(config)
    matrix = combinations(entries, dict.fromkeys(config.modes), dict.fromkeys(config.dtypes), selected_variants(config))
    overrides = {entry.name: override_for(entry.name, config) for entry in entries}
    for entry, chosen_mode, dtype, chosen_variant in matrix:
        mode, variant = entry.mode or chosen_mode, entry.variant or chosen_variant
        override, source, table = overrides[entry.name], entry.source, WORKLOADS[mode].config_table
        if override.pretrained is not None:
            source = source.model_copy(update={"options": {**source.options, "pretrained": override.pretrained}})
        skip = override.skip or variants[variant].skip_reason(mode, device)
        if entry.suite == OPERATORS:
            source = source.model_copy(update={"options": {} if dtype in ("native", "autocast") else {"dtype": dtype}})
            skip = skip or _why_not_for_operators(mode, variants[variant])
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
            skip=skip,
        )


def _why_not_for_operators(mode: str, variant: VariantSettings) -> str | None:
    if mode not in (INFERENCE, TRAINING):
        return "an operator runs only in inference and in training"
    return "an operator has no weights" if variant.parallel or variant.quantize or variant.uncompiled else None


def all_variants(config: Config) -> dict[str, VariantSettings]:
    """Return the built-in variants and the config's own, by name."""
    return BUILT_IN_VARIANTS | config.custom_variants


def selected_variants(config: Config) -> dict[str, VariantSettings]:
    if taken := sorted(BUILT_IN_VARIANTS.keys() & config.custom_variants.keys() - _ONCE_FREE_NAMES):
        raise UsageError(f"custom_variants.{taken[0]} has the name of a built-in variant. Rename it.")
    known = all_variants(config)
    if unknown := [name for name in config.variants if name not in known]:
        raise UsageError(f"There is no variant {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {name: known[name] for name in config.variants}
