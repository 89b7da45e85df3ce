"""The cases of the model stages: each chosen model in each mode, type and variant."""

from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config, Override
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.names import Device
from compilewatch.contract.variants import BUILT_IN, Variant
from compilewatch.planning.catalog import model_suites
from compilewatch.planning.specs import Entry, parse


def model_cases(config: Config, device: Device, suites: list[str], import_paths: list[Path]) -> list[Case]:
    cases = []
    entries, variants = _entries(config, device, suites, import_paths), _variants(config)
    for entry, mode, dtype, variant in product(entries, config.modes, config.dtypes, variants):
        override, source = override_for(entry.name, config), entry.source
        if override.pretrained is not None:
            source = source.model_copy(update={"options": {**source.options, "pretrained": override.pretrained}})
        cases.append(
            Case(
                model=entry.name,
                source=source,
                spec=entry.spec,
                suite=entry.suite,
                mode=mode,
                dtype=dtype,
                variant=variant,
                compiler=variants[variant],
                batch_size=override.batch_size or entry.batch_size,
                timeout=override.timeout or config.timeout,
                skip=override.skip or variants[variant].obstacle(mode, device),
            )
        )
    return cases


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def override_for(name: str, config: Config) -> Override:
    """All the overrides that match, later ones winning."""
    merged = {}
    for pattern, override in config.overrides.items():
        if matches(name, pattern):
            merged.update(override.model_dump(exclude_none=True))
    return Override(**merged)


def _entries(config: Config, device: Device, suites: list[str], import_paths: list[Path]) -> list[Entry]:
    catalog = model_suites(device)
    by_name = {entry.name: entry for entries in catalog.values() for entry in entries}
    entries = [entry for suite in suites for entry in catalog.get(suite, [])]
    for spec in config.models:
        entry = by_name.get(spec) or parse(spec, config, import_paths)
        if entry is None:
            raise UsageError(
                f"{spec!r} is not a model: not a suite's entry, a .py file, package.module:function, hf:ID, "
                f"timm:NAME, torchvision:NAME or torchbench:NAME. {suggest(spec, by_name)}"
            )
        entries.append(entry)
    return _named_apart(list({entry.source.model_dump_json(): entry for entry in entries}.values()))


def _named_apart(entries: list[Entry]) -> list[Entry]:
    """Files that share a name take as many of their folders into it as tell them apart."""
    depth = 0
    while clashes := {name for name, count in Counter(entry.name for entry in entries).items() if count > 1}:
        depth += 1
        renamed = [_with_folder(entry, depth) if entry.name in clashes else entry for entry in entries]
        if renamed == entries:
            raise UsageError(f"The model {min(clashes)!r} is given twice, in different ways. Leave one out.")
        entries = renamed
    return entries


def _with_folder(entry: Entry, depth: int) -> Entry:
    folders = Path(entry.source.target).parts[1:-1] if entry.source.kind == "file" else ()
    return replace(entry, name=f"{folders[-depth]}/{entry.name}") if depth <= len(folders) else entry


def _variants(config: Config) -> dict[str, Variant]:
    if taken := sorted(BUILT_IN.keys() & config.custom_variants.keys()):
        raise UsageError(f"custom_variants.{taken[0]} has the name of a built-in variant. Give it another.")
    known = BUILT_IN | config.custom_variants
    for name in config.variants:
        if name not in known:
            raise UsageError(f"There is no variant {name!r}. {suggest(name, known)}")
    return {name: known[name] for name in config.variants}
