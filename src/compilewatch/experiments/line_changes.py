"""Compare two profiles line by line: how each line's time has moved, and what changed there."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from compilewatch.contract.generated_code import normalize_source
from compilewatch.contract.profiles import SAME_CODE, LineChange
from compilewatch.experiments.profiled_lines import LineWork, ProfiledLine, ProfiledStep, match_lines

_COPIES = {"clone", "copy", "_to_copy", "contiguous"}
_LAUNCHES = ("kernel", "library", "fallback")
_LINES_WITH_CODE = 5
_MAX_CODE_LENGTH = 20_000
_MAX_NAMES = 4
_Matches = dict[ProfiledLine, ProfiledLine]  # the base's line, by the head's


def line_changes(base: ProfiledStep, head: ProfiledStep) -> list[LineChange]:
    """Return a row for each line that has time or memory on either side, and for each kind of time outside them."""
    matches = match_lines(base, head)
    head_ms = _with_excess_on_changed_lines(head, matches)
    gains = {line: ms - (matches[line].ms if line in matches else 0) for line, ms in head_ms.items()}
    slowest = sorted(gains, key=gains.__getitem__)[-_LINES_WITH_CODE:]
    rows = []
    for line in head.lines:
        old = matches.get(line)
        shows_code = line in slowest and gains[line] > 0
        row = LineChange(
            file=line.source.file,
            line=line.source.line,
            base_line=old and old.source.line,
            text=line.text,
            base_ms=old.ms if old else 0,
            head_ms=head_ms[line],
            base_mb=(old and old.source.peak_mb) or 0,
            head_mb=line.source.peak_mb or 0,
            what_changed="; ".join(_differences(old, line, matches)),
            base_code=_longest_running_code(old) if old and shows_code else None,
            head_code=_longest_running_code(line) if shows_code else None,
        )
        rows.append(row)
    matched = set(matches.values())
    for old in (each for each in base.lines if each not in matched):
        before = {"base_line": old.source.line, "base_ms": old.ms, "base_mb": old.source.peak_mb or 0}
        gone = {"file": old.source.file, "line": None, "text": old.text, "what_changed": "the line no longer runs"}
        rows.append(LineChange.model_validate(before | gone))
    for kind in dict.fromkeys([*base.other_ms, *head.other_ms]):
        old_ms, new_ms = base.other_ms.get(kind, 0), head.other_ms.get(kind, 0)
        rows.append(LineChange(file=None, line=None, base_line=None, text=kind, base_ms=old_ms, head_ms=new_ms))
    return [row for row in rows if row.base_ms or row.head_ms or row.base_mb or row.head_mb]


def _with_excess_on_changed_lines(head: ProfiledStep, matches: _Matches) -> dict[ProfiledLine, float]:
    """Return each line's time.

    The lines of a fused kernel cannot be timed apart. If only some of them have changed, the others are taken to cost
    no more than before, and the rest of the kernel's time goes to those that have.
    """

    def in_kernels(line: ProfiledLine | None) -> float:
        return sum(each.ms for each in line.of_kind("kernel")) if line else 0

    def gain(line: ProfiledLine) -> float:
        return max(in_kernels(line) - in_kernels(matches.get(line)), 0)

    def has_changed(line: ProfiledLine) -> bool:
        return line not in matches or (line.text, line.eager_calls) != (matches[line].text, matches[line].eager_calls)

    times: dict[ProfiledLine, float] = defaultdict(float, {line: line.ms for line in head.lines})
    for line in (each for each in head.lines if gain(each) and not has_changed(each)):
        for work in line.of_kind("kernel"):
            if changed := {each: gain(each) + 1e-9 for each in work.neighbours if has_changed(each)}:
                excess = gain(line) * work.ms / in_kernels(line)
                times[line] -= excess
                for other, weight in changed.items():
                    times[other] += excess * weight / sum(changed.values())
    return times


def _differences(old: ProfiledLine | None, new: ProfiledLine, matches: _Matches) -> list[str]:
    found = [] if old and old.text == new.text else ["the line was edited" if old else "the line is new"]
    old = old or ProfiledLine(new.source)
    found += [*_differences_in_calls(old, new), *_differences_in_kernels(old, new, matches)]
    is_same_code = {*map(_comparable_code, old.work)} == {*map(_comparable_code, new.work)}
    return found or [SAME_CODE if is_same_code else "the generated code differs"]


def _differences_in_calls(old: ProfiledLine, new: ProfiledLine) -> Iterator[str]:
    def names(line: ProfiledLine, kind: str) -> set[str]:
        return {each.part.name for each in line.of_kind(kind)}

    if new.of_kind("graph break") and not old.of_kind("graph break"):
        yield "a new graph break"
    if added := names(new, "operator") - names(old, "operator"):
        yield f"{_listed(added)} now runs outside the graph"
    if added := names(new, "fallback") - names(old, "fallback"):
        yield f"a new fallback to eager's {_listed(added)}"
    if added := names(new, "library") - names(old, "library"):
        removed = names(old, "library") - names(new, "library")
        yield f"a call of {_listed(added)}" + (f" in place of {_listed(removed)}" if removed else "")
    if old.work and (added := new.eager_calls.keys() - old.eager_calls.keys()):
        yield f"new operators: {_listed(added)}"
    resized = [name for name, shapes in new.eager_calls.items() if old.eager_calls.get(name, shapes) != shapes]
    if resized:
        before, now = old.eager_calls[resized[0]], new.eager_calls[resized[0]]
        yield f"{resized[0]} gets {min(now - before or now)} in place of {min(before - now or before)}"


def _differences_in_kernels(old: ProfiledLine, new: ProfiledLine, matches: _Matches) -> Iterator[str]:
    def operators(line: ProfiledLine) -> set[str]:
        return {name for each in line.of_kind("kernel") for name in each.share.operators}

    def fused_with(line: ProfiledLine) -> set[ProfiledLine]:
        return {other for each in line.of_kind("kernel") for other in each.neighbours}

    def calls(line: ProfiledLine) -> int:
        return sum(each.part.calls for each in line.of_kind(*_LAUNCHES))

    if operators(new) & _COPIES - operators(old):
        yield "a new copy"
    if any(each.share.is_scalar for each in new.work) and not any(each.share.is_scalar for each in old.work):
        yield "its loop is no longer vectorized" if operators(old) else "its loop is not vectorized"
    before, now = fused_with(old), fused_with(new)
    parted = [line for line, was in matches.items() if was in before and line not in now and line.of_kind("kernel")]
    if now and parted:
        yield f"it is no longer fused with line {_listed(str(each.source.line) for each in parted)}"
    elif calls(new) > calls(old) > 0:
        yield f"{calls(new)} launches in place of {calls(old)}"


def _comparable_code(work: LineWork) -> str:
    """A call's arguments are left out, because buffers are numbered anew when anything before them changes."""
    if work.part.kind != "kernel":
        return work.part.name
    return re.sub(r"\s+", " ", normalize_source(work.code or ""))


def _longest_running_code(line: ProfiledLine) -> str | None:
    work = max((each for each in line.work if each.code), key=lambda each: each.ms, default=None)
    return (work.code or "").strip()[:_MAX_CODE_LENGTH] if work else None


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:_MAX_NAMES]) + (" and others" if ordered[_MAX_NAMES:] else "")
