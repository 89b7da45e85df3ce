"""Gather what a profile says about each source line, and pair the lines of two profiles."""

import difflib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from compilewatch.contract.home import Home
from compilewatch.contract.profiles import LineShare, ModelLine, Profile, StepPart

_MIN_SIMILARITY = 0.5  # of an edited line's text to what it was


class LineWork(NamedTuple):
    """A line's share of one part of the compiled step."""

    part: StepPart
    share: LineShare
    ms: float
    code: str | None
    neighbours: list["ProfiledLine"]  # all the part's lines, this one too


@dataclass(eq=False)
class ProfiledLine:
    source: ModelLine
    work: list[LineWork] = field(default_factory=list)
    eager_calls: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # input shapes, by operator

    @property
    def ms(self) -> float:
        return sum(each.ms for each in self.work)

    @property
    def text(self) -> str:
        return self.source.text.strip()

    def of_kind(self, *kinds: str) -> list[LineWork]:
        return [each for each in self.work if each.part.kind in kinds]


@dataclass
class ProfiledStep:
    lines: list[ProfiledLine]
    other_ms: dict[str, float]  # the time that has no line, by kind

    @staticmethod
    def of(profile: Profile, step_ms: float | None, home: Home) -> "ProfiledStep":
        """Scale the times so that they add up to `step_ms`. Two profiles are not taken at the same moment."""
        compiled_ms = sum(part.ms for part in profile.parts if part.side == "compiled")
        scale = step_ms / compiled_ms if step_ms else 1
        file = home.path / (profile.code or "")
        codes = json.loads(file.read_bytes()) if file.is_file() else [None] * len(profile.parts)
        lines = {(each.file, each.line): ProfiledLine(each) for each in profile.lines}
        other_ms: dict[str, float] = defaultdict(float)
        for part, code in zip(profile.parts, codes, strict=True):
            owners = [lines[each.file, each.line] for each in part.lines]
            for line, share in zip(owners, part.lines, strict=True):
                if part.side == "eager":
                    line.eager_calls[share.operators[0]].add(part.shapes or "")
                else:
                    line.work.append(LineWork(part, share, part.ms * share.share * scale, code, owners))
            if part.side == "compiled" and not owners:
                other_ms[part.kind if part.kind == part.name else f"{part.kind} calls with no line"] += part.ms * scale
        return ProfiledStep(list(lines.values()), other_ms)


def match_lines(base: ProfiledStep, head: ProfiledStep) -> dict[ProfiledLine, ProfiledLine]:
    """Return the base's line for each of the head's that has one, although lines were added, moved or edited."""
    old_files, matches = _by_file(base), dict[ProfiledLine, ProfiledLine]()
    for file, new in _by_file(head).items():
        old = old_files[file]
        matcher = difflib.SequenceMatcher(None, [each.text for each in old], [each.text for each in new], False)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            if tag == "equal" or end - start == new_end - new_start == 1:
                matches.update(zip(new[new_start:new_end], old[start:end], strict=True))
    taken = set(matches.values())
    old = [each for each in base.lines if each.work and each not in taken]
    pairs = [(_similarity(a, b), a, b) for a in head.lines if a.work and a not in matches for b in old]
    for similarity, line, candidate in sorted(pairs, key=lambda pair: -pair[0]):
        if similarity >= _MIN_SIMILARITY and line not in matches and candidate not in taken:
            matches[line] = candidate
            taken.add(candidate)
    return matches


def _similarity(first: ProfiledLine, second: ProfiledLine) -> float:
    """Return 0 for lines with no operator in common, and otherwise the similarity of their text."""
    if first.text != second.text and not first.eager_calls.keys() & second.eager_calls.keys():
        return 0
    return difflib.SequenceMatcher(None, first.text, second.text).ratio()


def _by_file(step: ProfiledStep) -> dict[str, list[ProfiledLine]]:
    """A library is in another folder in each environment, so its files are known by the rest of their paths."""
    files = defaultdict(list)
    for line in step.lines:
        files[line.source.file.rpartition("-packages/")[2]].append(line)
    return files
