"""The sides of an experiment. A side is an environment that a user names, such as a torch version or a git revision."""

import re
import shutil
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.measurements import Environment
from compilewatch.contract.plan import GitCheckout, Plan
from compilewatch.engine.secrets.masking import mask
from compilewatch.execution.run_journal import RunJournal
from compilewatch.planning import git
from compilewatch.planning.derived import only_cases, pinned_to, relocated, with_commands, with_settings
from compilewatch.runners import versions
from compilewatch.runners.cache import cache_folder

EAGER = "eager"
_PREFIXES = ("torch", "python", "image", "git")  # as in git:main, for a name that could mean several things
_ENVIRONMENT_KEYS = ("torch", "python", "base_image", "packages")  # of the config
TORCH_VERSION = re.compile(r"latest|nightly|\d+\.\d+(\.\d+)?((a|b|rc|\.dev|\.post)\d+)*(\+[\w.]+)?")
NIGHTLY_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Side:
    """How one side's environment and code differ from the project's."""

    label: str
    settings: dict[str, object] = field(default_factory=dict)  # config keys that differ from the project's
    commit: str | None = None  # of the user's code, in place of the working tree
    environment: Environment | None = None  # an earlier run's, whose package versions are to be installed again
    is_eager: bool = False  # whether programs run with the compiler off

    @property
    def version(self) -> str | None:
        """The torch version, if the side is given by one."""
        torch = self.settings.get("torch")
        return torch if isinstance(torch, str) and TORCH_VERSION.fullmatch(torch) else None

    def apply_to(self, plan: Plan) -> Plan:
        """Return the plan as it would run on this side."""
        plan = with_settings(plan, **self.settings).model_copy(update={"pins": {}, "reuse": None})
        if self.environment:
            plan = pinned_to(plan, self.environment)
        return _at_commit(plan, self.commit) if self.commit else plan


def parse_side(text: str, plan: Plan, folder: Path) -> Side:
    """Return the side that a value of --base, --head, --good or --bad names. Relative paths start at `folder`."""
    prefix, _, rest = text.partition(":")
    is_image_tag = prefix == "python" and rest[:1].isdigit()  # as in python:3.12-slim
    kind, name = (prefix, rest) if prefix in _PREFIXES and not is_image_tag else (None, text)
    label, path = mask(name), (folder / Path(name).expanduser()).absolute()
    if text == ".":
        return Side("the working tree")
    if text == EAGER:
        return Side(EAGER, is_eager=True)
    if kind in ("torch", None) and name.endswith(".whl"):
        return Side(label.rpartition("/")[2], {"torch": name if "://" in name else str(path), "python": None})
    if kind == "torch" or (kind is None and (TORCH_VERSION.fullmatch(name) or NIGHTLY_DATE.fullmatch(name))):
        return torch_side(_version(name, plan))
    python = shutil.which(path / "bin" / "python" if path.is_dir() else path if "/" in name else name)
    if kind == "python" or (kind is None and python and ("/" in name or path.is_dir() or name.startswith("python"))):
        return Side(label, {"python": Path(python or path), "torch": None, "packages": [], "runner": "local"})
    if commit := (plan.checkout and kind != "image" and git.commit_of(plan.checkout.root, name)):
        return Side(name, commit=commit)
    if kind == "image" or (kind is None and ":" in name):
        return Side(label, {"base_image": name, "torch": None, "python": None, "runner": "docker"})
    repository = f"of {plan.checkout.root}" if plan.checkout else "(the models are in no repository)"
    raise UsageError(
        f"{label!r} is not a torch version, a nightly's date, a wheel, an interpreter, an image with its tag, "
        f"or a git revision {repository}."
    )


def torch_side(version: str) -> Side:
    return Side(version, {"torch": version, "python": None})


def plan_again(run: RunJournal, current: Config, case_ids: set[str], track: str) -> Plan:
    """Return a plan for some of an earlier run's cases, on this machine and with the code that is checked out now."""
    plan = with_commands(only_cases(run.planning_emitted(run.plan_to_repeat(current)), case_ids), current)
    plan = with_settings(plan, track=track, compare=current.compare)
    checkout = plan.checkout and git.checkout_of(plan.checkout.root)
    return plan.model_copy(update={"checkout": checkout, "hardware": None, "is_incremental": False})


def side_of_run(run: RunJournal, current: Config, now: GitCheckout | None) -> Side:
    """Return an earlier run's environment, with its revision of the user's code unless that is checked out `now`."""
    config, then = run.plan_to_repeat(current).config, run.plan.checkout
    commit = then.revision if then and now and then.revision != now.revision else None
    settings = {"runner": run.runner, **{key: getattr(config, key) for key in _ENVIRONMENT_KEYS}}
    return Side(run.run_id, settings, commit, run.environment)


def sides_between(start: Side, end: Side, plan: Plan) -> list[Side]:
    """Return the torch versions or the commits between two sides, without the two themselves."""
    if start.version and end.version and start.version != end.version:
        found = versions.between(plan, start.version, end.version)
        return [replace(torch_side(version), commit=end.commit) for version in found]
    last = end.commit or (plan.checkout and not end.settings and git.commit_of(plan.checkout.root, "HEAD"))
    if start.commit and last and plan.checkout:
        commits = git.commits_between(plan.checkout.root, start.commit, last)
        if not end.commit and plan.checkout.revision is None and last != start.commit:
            commits.append(last)  # the working tree has changes on top of it
        return [replace(end, label=commit[:12], commit=commit) for commit in commits]
    return []


def with_common_runner(plan: Plan, sides: list[Side]) -> Plan:
    """Return the plan with the runner that the sides need. Times from two different runners cannot be compared."""
    needed = {str(side.settings["runner"]) for side in sides if "runner" in side.settings}
    if len(needed) > 1:
        raise UsageError("An interpreter runs locally and an image in a container, so the two cannot be compared.")
    return with_settings(plan, runner=needed.pop()) if needed else plan


def _version(name: str, plan: Plan) -> str:
    try:
        if NIGHTLY_DATE.fullmatch(name):
            return versions.nightly_of(plan, date.fromisoformat(name))
        return versions.exactly(plan, name)
    except ValueError:
        raise UsageError(f"{name!r} is neither a torch version nor a date.") from None


def _at_commit(plan: Plan, commit: str) -> Plan:
    """Return the plan with its paths in a copy of the repository at `commit`."""
    assert plan.checkout
    root = plan.checkout.root
    copy = git.copy_of(root, commit, cache_folder("revisions"))
    there = relocated(plan, root, copy)
    cases = dict(there.cases)
    for case_id, case in there.cases.items():
        if Path(case.source.target).is_relative_to(copy) and not Path(case.source.target).exists():
            cases[case_id] = case.model_copy(update={"skip": f"its file is not in revision {commit[:12]}"})
    if cases and all(case.skip for case in cases.values()):
        raise UsageError(f"None of the models is in revision {commit[:12]}. Commit them, or choose another.")
    return there.model_copy(update={"cases": cases, "checkout": GitCheckout(root=root, revision=commit, is_copy=True)})
