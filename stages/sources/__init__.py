"""Where a case's model comes from.

A model source is a module here, named in SOURCES. Its `build` takes the fields of `Source`, `batch_size`, `trains` and
`device` as keywords. It returns the model, args, kwargs, and a dict of any of the hooks of a model file.
"""

from collections.abc import Iterable
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.import_roots import imports_in
from compilewatch.contract.model_libraries import MODEL_LIBRARIES
from compilewatch.contract.variants import VariantSettings
from compilewatch.engine.devices import Device, get_device
from compilewatch.engine.internals import triton_interpreter
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.variant import Variant

SOURCES = {
    "file": "compilewatch.engine.subjects.user_code",
    "module": "compilewatch.engine.subjects.user_code",
    "hf": f"{__name__}.huggingface",
    "timm": f"{__name__}.vision",
    "torchvision": f"{__name__}.vision",
    "torchbench": f"{__name__}.torchbench",
    "operator": f"{__name__}.operators",
}


def model_of(case: Case, device: str) -> Model:
    """Return the case as the engine knows it."""
    return Model(
        get_device(device),
        Variant(**case.compiler.model_dump()),
        builder=f"{SOURCES[case.source.kind]}:build" if case.source.kind in SOURCES else "",
        source=case.source.model_dump(),
        mode=case.mode,
        workload=case.workload,
        dtype=case.dtype,
        batch_size=case.batch_size,
        has_fixed_inputs=case.source.kind == "operator",
    )


def skip_reason(settings: VariantSettings, device: Device) -> str | None:
    """Return a message for the user if this machine lacks something that the variant needs on this device."""
    if settings.is_interpreted:
        return triton_interpreter.unavailable_reason()
    return device.cpp_wrapper_problem() if settings.builds_cpp_wrapper else None


def libraries_to_preload(cases: Iterable[Case]) -> list[str]:
    """Return the library code that these cases will import, as `module` or `module:attribute`."""
    names = []
    for source in (case.source for case in cases):
        if source.kind == "hf":
            names += ["transformers:PreTrainedModel", f"transformers.models.{source.target}.modeling_{source.target}"]
        elif source.kind == "file":
            names += imports_in(Path(source.target))
        else:
            names.append(source.kind)
    # Only these are imported before the fork. They take seconds, and other modules may start threads.
    return [name for name in dict.fromkeys(names) if name.replace(":", ".").partition(".")[0] in MODEL_LIBRARIES]
