"""Plan the kernel cases: each kernel in each shape, dtype and input pattern, on each backend."""

from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DEVICES, DeviceName
from compilewatch.contract.errors import UsageError
from compilewatch.contract.microbench import KernelBackend, KernelCase
from compilewatch.contract.patterns import override_for
from compilewatch.contract.stages import STAGES
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import INFERENCE, TRAINING, WORKLOADS
from compilewatch.planning.kernel_file import KernelConstants, read_kernel_constants
from compilewatch.planning.matrix import combinations
from compilewatch.planning.models import all_variants

SUITE = "kernels"
_FOLDER = Path(__file__).parents[1] / "stages" / "microbench" / "kernels"


def built_in_kernels() -> dict[str, Path]:
    """Return the file of each built-in kernel, by name."""
    return {path.stem: path for path in sorted(_FOLDER.glob("[!_]*.py"))}


def kernel_cases(config: Config, device: DeviceName, suites: list[str]) -> list[Case]:
    """Return the cases of the built-in kernels in the selected suites, and of the user's kernel files."""
    cases: list[Case] = []
    sizes = DEVICES[device].sizes
    for name, path in built_in_kernels().items() if {"smoke", SUITE} & set(suites) else ():
        constants = read_kernel_constants(path)
        if SUITE in suites:
            cases += _cases(name, name, constants, SUITE, config, device)
        if "smoke" in suites and constants.smoke:
            small = {"shapes": {sizes: [constants.smoke]}, "dtypes": {sizes: constants.dtypes[sizes][:1]}}
            cases += _cases(name, name, constants.model_copy(update=small), "smoke", config, device)
    # A run that names only models leaves out the user's kernels, unless it also names their stage.
    if suites or any(STAGES[stage].cases == "kernel" for stage in config.stages):
        for name, path in _user_kernels(config).items():
            cases += _cases(name, str(path), read_kernel_constants(path), SUITE, config, device)
    return cases


def _user_kernels(config: Config) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in dict.fromkeys(path.absolute() for path in config.microbench.files):
        if path.stem in found or path.stem in built_in_kernels():
            raise UsageError(f"There is already a kernel named {path.stem!r}. Rename {path}.")
        found[path.stem] = path
    return found


def _cases(
    name: str, target: str, constants: KernelConstants, suite: str, config: Config, device: DeviceName
) -> Iterator[Case]:
    variants, sizes = _compiled_backends(config), DEVICES[device].sizes
    backends = {**dict.fromkeys(["eager", *variants], KernelBackend()), **constants.backends}
    modes = {name: INFERENCE} | ({f"{name}+backward": TRAINING} if constants.backward else {})
    shapes, dtypes = constants.shapes.get(sizes, []), constants.dtypes.get(sizes, [])
    for kernel, shape, dtype, pattern, backend in combinations(modes, shapes, dtypes, constants.patterns, backends):
        mode, needs, variant = modes[kernel], backends[backend], variants.get(backend, VariantSettings())
        if WORKLOADS[mode].trains and "float" not in dtype:  # integers have no gradient
            continue
        model = "/".join([kernel, "x".join(map(str, shape)), dtype, pattern, backend])
        override = override_for(model, config)
        options = {"backend": needs.model_dump(), "row_inputs": constants.row_inputs, "compiled": backend in variants}
        yield Case(
            model=model,
            source=Source.model_validate({"kind": "kernel", "target": target, "options": options}),
            spec=model,
            suite=suite,
            mode=mode,
            dtype=dtype,
            variant=backend,
            compiler=variant,
            parameters=KernelCase(kernel=kernel, backend=backend, shape=shape, pattern=pattern).model_dump(),
            timeout=override.timeout or config.timeout,
            skip=override.skip or _skip_reason(backend, needs, shape, device) or variant.skip_reason(mode, device),
        )


def _compiled_backends(config: Config) -> dict[str, VariantSettings]:
    """Return the run's variants by their backend names, without those that cannot time a single kernel."""
    known = all_variants(config)
    return {
        "compiled" if name == "default" else f"compiled-{name}": each
        for name in config.variants
        if (each := known.get(name))
        and not each.is_interpreted
        and not (each.ahead_of_time or each.channels_last or each.compiled_autograd or each.compiled_optimizer)
    }


def _skip_reason(name: str, backend: KernelBackend, shape: list[int], device: DeviceName) -> str | None:
    if backend.device not in (None, device):
        return f"{name} needs a {backend.device} device, and this run is on {device}"
    if backend.widest and shape[-1] > backend.widest:
        return f"{name} takes rows of at most {backend.widest} elements"
    return None
