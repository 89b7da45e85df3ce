"""Which versions of torch the index has for this Python."""

import sys
from collections.abc import Iterator
from datetime import date, timedelta

from packaging.version import Version

from compilewatch.contract.errors import UsageError
from compilewatch.contract.plan import Plan
from compilewatch.runners import index, requirements


def releases(plan: Plan) -> list[str]:
    """Those that we support, the newest first."""
    return [str(version) for version in _descending(plan, "latest", None, requirements.OLDEST_TORCH)]


def between(plan: Plan, start: str, end: str) -> list[str]:
    """Without the two, in order from `start` to `end`. Nightlies count only if one of the two is a nightly."""
    low, high = sorted(map(Version, (start, end)))
    ends = {end.is_devrelease: str(end) for end in (low, high)}
    found = {version for like in ends.values() for version in _descending(plan, like, high.public, low)}
    return [str(version) for version in sorted(found, reverse=Version(start) > Version(end))]


def exactly(plan: Plan, wanted: str) -> str:
    """The version that `latest`, `nightly` or a series such as 2.13 stands for today."""
    if wanted in ("latest", "nightly"):
        return str(_newest(plan, wanted, None) or _missing(wanted))
    version = Version(wanted)
    if len(version.release) > 2:
        return wanted
    newest = _newest(plan, "latest", f"{version.major}.{version.minor + 1}")
    return str(newest if newest and newest.release[:2] == version.release else _missing(wanted))


def nightly_of(plan: Plan, day: date) -> str:
    """That day's, or else the last before it."""
    version = _newest(plan, "nightly", None)
    while version and version.dev and version.dev > int(f"{day:%Y%m%d}"):
        version = _newest(plan, "nightly", f"{version.base_version}.dev{day + timedelta(days=1):%Y%m%d}")
    return str(version if version and version.dev else _missing(f"nightly from {day} or before"))


def _descending(plan: Plan, like: str, below: str | None, above: Version) -> Iterator[Version]:
    while (version := _newest(plan, like, below)) and Version(version.public) > Version(above.public):
        yield version
        below = version.public


def _newest(plan: Plan, like: str, below: str | None) -> Version | None:
    """uv does the looking, because it knows the indexes' passwords and which wheels suit this machine."""
    is_nightly = like == "nightly" or ".dev" in like
    options = ["--no-deps", f"--prerelease={'allow' if is_nightly else 'disallow'}"]
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    try:
        wanted = f"torch<{below}" if below else "torch"
        [pin] = requirements.compile_pins([wanted], python, index.index_variables(plan, like), *options)
    except UsageError:
        return None
    return Version(pin.partition("==")[2])


def _missing(what: str) -> Version:
    raise UsageError(f"The package index has no torch {what} for this Python.")
