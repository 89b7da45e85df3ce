"""Write a kit that checks compilewatch itself on a GPU machine. There, start it with `python check.py`.

Each part is either a file of tests that are marked `cuda`, or a run, whose track has the part's name.
"""

import argparse
import contextlib
import json
import shutil
import sys
from pathlib import Path

from compilewatch.contract.devices import CPU, DEVICES
from compilewatch.contract.errors import CompilewatchError, UsageError
from compilewatch.contract.stages import STAGES
from compilewatch.contract.workloads import INFERENCE, TRAINING
from compilewatch.kit.manifest import KitFolder
from compilewatch.kit.packing.wheels import Target
from compilewatch.kit.packing.write import size_in_bytes, write_kit
from compilewatch.planning.config_file import load_config
from compilewatch.planning.derived import only_cases
from compilewatch.planning.kernels import built_in_kernels
from compilewatch.planning.plan import make_plan

HERE = Path(__file__).resolve().parent
TESTS = HERE.parent
MAX_BYTES = 56 << 20  # a lent machine may take only 64 MiB, with the repository and the saved state
KERNELS_PER_PART = 4
# The accuracy status that each backend of tests/support/faulty_backends.py must get.
FAULTS = {
    "honest": "pass",
    "raising": "error",
    **dict.fromkeys(
        ["zeroed_gradients", "one_gradient_off", "wrong_row", "dropped_mutation", "nan", "stale"], "mismatch"
    ),
}

# The status that each way of running programs/train.py must get.
PROGRAMS = {
    **dict.fromkeys(["all-features", "default", "reduce-overhead", "dropout", "autocast", "triton"], "pass"),
    "wrong-gradient": "mismatch",
}
ALL_FEATURES = ["reduce-overhead", "dropout", "autocast", "triton"]
CASE_SECONDS = 400  # so that a case that hangs ends within one command, with a stack trace in its log
DIAGNOSED = {"accuracy": {"wrong_erf": "mismatch"}, "diagnose": {"wrong_erf": "pass"}}
# The statuses other than `pass` that a part must give: by stage, and then by the variant's or the program's name.
EXPECTED = {
    "faults": {"accuracy": FAULTS},
    "watch-each": {"watch": PROGRAMS},
    "diagnose": DIAGNOSED,
    "diagnose-training": DIAGNOSED,
}


def parts(device):
    """Return each part's test file or config keys, by name. The first ones are short, and touch each feature."""
    files = [path for path in sorted(TESTS.rglob("test_*.py")) if "pytest.mark.cuda" in path.read_text()]
    tests = {f"tests-{path.stem.removeprefix('test_').replace('_', '-')}": path for path in files}
    model_stages = [name for name, spec in STAGES.items() if spec.cases == "model" and spec.when == "by default"]
    smoke = {"suites": ["smoke"], "stages": model_stages}
    faults = {
        "models": [str(HERE / "models")],
        "modes": [TRAINING],
        "stages": ["accuracy"],
        "variants": list(FAULTS),
        "custom_variants": {name: {"backend": f"faulty_backends:{name}"} for name in FAULTS},
        "paths": [TESTS / "support"],
        "blame_timeout": 0,
    }

    def program(*features):
        return {"command": ["python", "train.py", device, *features], "folder": HERE / "programs"}

    diagnose = {
        "models": [str(HERE / "diagnosed")],
        "stages": ["diagnose"],
        "variants": ["wrong_erf"],
        "custom_variants": {"wrong_erf": {"backend": "faulty_operators:wrong_erf"}},
        "paths": [TESTS / "support"],
    }
    kernels = list(built_in_kernels())
    groups = [kernels[start : start + KERNELS_PER_PART] for start in range(0, len(kernels), KERNELS_PER_PART)]
    return {
        "watch": {"programs": {"all-features": program(*ALL_FEATURES)}, "stages": ["watch"]},
        "tests-interpreter-on-gpu": tests["tests-interpreter-on-gpu"],
        "tests-against-eager": tests["tests-against-eager"],
        "diagnose": diagnose,
        "profile": {"models": [str(HERE / "diagnosed")], "modes": [TRAINING], "stages": ["performance", "profile"]},
        "tune": {"models": [str(HERE / "diagnosed")], "stages": ["tune"], "tune": {"budget": 40}},
        "profile-program": {"programs": {"train": program("long")}, "stages": ["profile"]},
        "tune-program": {"programs": {"train": program("long")}, "stages": ["tune"], "tune": {"budget": 120}},
        "tests-job-files": tests["tests-job-files"],
        "faults": faults,
        "watch-each": {"programs": {name: program(name) for name in list(PROGRAMS)[1:]}, "stages": ["watch"]},
        "diagnose-training": {**diagnose, "modes": [TRAINING]},
        "profile-models": {"models": [str(HERE / "models")], "modes": [TRAINING], "stages": ["profile"]},
        **{f"smoke-{mode}": {**smoke, "modes": [mode]} for mode in (INFERENCE, TRAINING)},
        **{
            f"cuda-graphs-{mode}": {**smoke, "modes": [mode], "variants": ["reduce-overhead"]}
            for mode in (INFERENCE, TRAINING)
        },
        **{
            f"kernels-{number}": {"suites": ["kernels"], "include": [f"{name}[/+]*" for name in group]}
            for number, group in enumerate(groups, 1)
        },
        # A case that is stopped starts again, so the whole search must fit into one command.
        "tune-longer": {"models": [str(HERE / "diagnosed")], "stages": ["tune"], "tune": {"budget": 300}},
        "workloads": {"suites": ["workloads"], "stages": model_stages},
        **tests,
    }


def plan_of(name, settings, device, torch):
    plan = make_plan(
        load_config(None, {**settings, "track": name, "torch": torch, "timeout": CASE_SECONDS}), HERE, device
    )
    # All the shapes, dtypes and patterns of a kernel would take hours, so only its first case on each backend is kept.
    first = {}
    for case in plan.cases.values():
        kernel = case.source.kind == "kernel" and (case.parameters["kernel"], case.variant)
        first.setdefault(kernel or case.id, case.id)
    return only_cases(plan, set(first.values()))


def build(folder, python_version, torch, without):
    kit, chosen = KitFolder(folder.absolute()), parts(CPU)
    runs = [name for name, settings in chosen.items() if isinstance(settings, dict)]
    with contextlib.chdir(HERE):
        plans = [plan_of(name, parts(device)[name], device, torch) for name in runs for device in DEVICES]
        # numpy would be a quarter of the kit, and a machine with torch has it.
        write_kit(kit, plans, Target(python_version, "x86_64", ("numpy", *without)), [HERE / "programs"], print)
    test_files = {name: path.relative_to(TESTS.parent) for name, path in chosen.items() if name not in runs}
    others = ("tests/conftest.py", "tests/gpu_check/programs/train.py", "pyproject.toml")
    for path in (*test_files.values(), *map(Path, others)):
        (kit.path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TESTS.parent / path, kit.path / path)
    shutil.copytree(TESTS / "support", kit.path / "tests/support", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(HERE / "check.py", kit.path / "check.py")
    listed = {
        name: {"tests": str(test_files[name])} if name in test_files else EXPECTED.get(name, {}) for name in chosen
    }
    (kit.path / "parts.json").write_text(json.dumps(listed, indent=1))
    if (size := size_in_bytes(kit)) > MAX_BYTES:
        raise UsageError(
            f"{folder} has {size / 2**20:.1f} MiB, and may have {MAX_BYTES >> 20}. See what wheels/ holds."
        )
    print(f"Wrote {folder} ({size / 2**20:.1f} MiB), with the parts {', '.join(chosen)}.")
    print("On the GPU machine: python check.py")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/gpu-check"), help="default: %(default)s")
    parser.add_argument("--python-version", default="3.12", metavar="X.Y", help="default: %(default)s")
    parser.add_argument("--torch", default="2.11.0", metavar="VERSION", help="default: %(default)s")
    parser.add_argument("--without", action="append", default=[], metavar="PACKAGE", help="one that the machine has")
    try:
        build(**vars(parser.parse_args()))
    except CompilewatchError as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
