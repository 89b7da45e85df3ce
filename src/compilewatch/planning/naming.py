"""Give each model file a name of its own, and the same one from run to run. Its history is kept under that name."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from compilewatch.contract.errors import UsageError
from compilewatch.planning.specs import Entry, file_of


def named_apart(
    entries: list[Entry], reserved: Collection[str], earlier: Mapping[str, str], project: Path
) -> list[Entry]:
    """A file takes as many folders into its name as tell it apart. `earlier` has the SPEC of each stored name."""
    holders = {name: file for name, spec in earlier.items() if (file := file_of(spec))}
    choices = [_names(entry) for entry in entries]
    kept: dict[str, int] = {}
    for place, entry in enumerate(entries):
        for name in choices[place]:
            if name in holders and name not in kept and _is_same(holders[name], Path(entry.source.target), project):
                kept[name], choices[place] = place, [name]
                break

    def is_taken(name: str) -> bool:
        """The name of a file that has gone is free, so that a file keeps its history when it is moved."""
        return name in reserved or (name in holders and os.access(holders[name], os.F_OK))

    while True:
        wanted = Counter(names[0] for names in choices)
        giving_way = [names for names in choices if names[1:] and (wanted[names[0]] > 1 or is_taken(names[0]))]
        if not giving_way:
            break
        for names in giving_way:
            del names[0]
    if twice := [name for name, count in wanted.items() if count > 1]:
        raise UsageError(f"The model {min(twice)!r} is given twice, in different ways. Leave one out.")
    return [replace(entry, name=names[0]) for entry, names in zip(entries, choices, strict=True)]


def _names(entry: Entry) -> list[str]:
    """From the shortest."""
    folders = Path(entry.source.target).parts[1:-1] if entry.source.kind == "file" else ()
    return ["/".join([*folders[start:], entry.name]) for start in range(len(folders), -1, -1)]


def _is_same(then: Path, now: Path, project: Path) -> bool:
    """Also where the project was checked out in another place, as on many CI systems."""
    if then.resolve() == now.resolve():
        return True
    if then.is_relative_to(project) or not now.is_relative_to(project):
        return False
    within = now.relative_to(project).parts
    return then.parts[-len(within) :] == within
