"""Build the shell command that measures a regression again."""

import shlex
from collections.abc import Sequence

from compilewatch.contract.stages import STAGES
from compilewatch.store.exchange import harness_names
from compilewatch.store.select import Row

_TRACK = "repro"  # so that trying a command does not add to the nightly history


def command_for(episodes: list[Row], case: Row | None, run: Row, config: Row) -> str:
    """Return the command for one case's regressions. `case` is None if it was the environment that failed."""
    if run["runner"] == "import":
        return _imported(episodes[0], case)
    if case and not case["spec"]:
        return _watched(case["model"], run, config)
    stages = [stage for stage in STAGES if any(episode["stage"] == stage for episode in episodes)]
    words = ["compilewatch", "run", *_selection(case, stages), *_environment(run, config), "--track", _TRACK]
    return shlex.join(words)


def _watched(name: str, run: Row, config: Row) -> str:
    """Return the `watch` command of a program that is not in the config."""
    program = config["programs"][name]
    is_own_interpreter = run["runner"] == "local" and not (config["torch"] or config["python"])
    limits = [word for key in ("calls", "seconds") for word in _flag(f"--max-{key}", str(program[f"max_{key}"] or ""))]
    targets = [word for target in program.get("compile", []) for word in ("--compile", target)]
    flags = [*_flag("--name", name), *targets, *limits, *([] if is_own_interpreter else _environment(run, config))]
    words = ["compilewatch", "watch", *flags, "--track", _TRACK, "--", *program["command"]]
    return f"cd {shlex.quote(program['folder'])} && {shlex.join(words)}"


def _selection(case: Row | None, stages: Sequence[str]) -> list[str]:
    words = [word for stage in stages for word in ("--stage", stage)]
    if case is None:
        return words
    kinds = {STAGES[stage].cases for stage in stages}
    if "kernel" in kinds or case["suite"] == "exporters":
        return [*_flag("--suite", case["suite"]), *_flag("--include", case["model"]), *words]
    usual = {"mode": "inference", "dtype": "native", "variant": case["variant"] if "exporter" in kinds else "default"}
    settings = [word for key, value in usual.items() if case[key] != value for word in _flag(f"--{key}", case[key])]
    return [*_flag("--model", case["spec"]), *settings, *words]


def _environment(run: Row, config: Row) -> list[str]:
    torch = config.get("torch")
    if torch in (None, "latest", "nightly"):
        torch = (run["packages"] or {}).get("torch") or run["torch_version"] or torch
    where = _flag("--python", config["python"]) if config.get("python") else _flag("--torch", torch)
    image = _flag("--base-image", config.get("base_image"))
    return [*where, *image, "--device", run["device"], "--runner", run["runner"]]


def _flag(name: str, value: str | None) -> list[str]:
    if not value:
        return []
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def _imported(episode: Row, case: Row | None) -> str:
    """Return the command of PyTorch's harness if the model is one of its own, or else a query for the history."""
    if case and case["suite"] in harness_names.SUITES and case["variant"] == "default" and case["dtype"] != "native":
        stage, dtype = episode["stage"].replace("coverage", "accuracy"), harness_names.their_dtype(case["dtype"])
        script = ["python", f"benchmarks/dynamo/{case['suite']}.py", f"--{stage}", f"--{case['mode']}", f"--{dtype}"]
        options = ["--backend", "inductor", "--device", case["device"], *_flag("--only", case["model"])]
        return shlex.join(script + options)
    model, metric = ("'" + episode[key].replace("'", "''") + "'" for key in ("model", "metric"))
    sql = f"select started_at, value from history where model = {model} and metric = {metric} order by started_at"
    # Double quotes read better around SQL, and are safe around text with nothing for a shell to expand.
    return f'compilewatch query "{sql}"' if not set(sql) & set('"$`\\!') else shlex.join(["compilewatch", "query", sql])
