"""The end of every repro script. It is copied there and never called here, and may use only torch and tensors.py."""

import faulthandler
import pkgutil
import random
import statistics
import sys
import time
from typing import Any

import torch

from compilewatch.stages.tensors import batch_size_of, cotangent, leaves, place, roll_an_input, with_batch_size


def reseed(number: int) -> None:
    torch.manual_seed(number)
    random.seed(number)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(number)


def compiled(function: Any, variant: dict[str, Any], **more: Any) -> Any:
    backend, mode, options = variant.get("backend", "inductor"), variant.get("mode"), variant.get("options")
    if backend == "inductor" and mode and options:
        mode, options = None, {**torch._inductor.list_mode_options(mode), **options}
    backend = pkgutil.resolve_name(backend) if ":" in backend else backend
    return torch.compile(function, backend=backend, mode=mode, options=options, dynamic=variant.get("dynamic"), **more)


def run(build: Any, settings: dict[str, Any], side: str, seconds: list[float] | None = None) -> list[dict[str, Any]]:
    """What each call returns and leaves behind, by name. How long it took is added to `seconds`."""
    source, variant = settings["source"], settings["variant"]
    device, training, size = source["device"], source["mode"] == "training", source["batch_size"]
    reseed(0)
    model, args, kwargs, other_inputs = build(**source)
    module = model.train(training) if isinstance(model, torch.nn.Module) else torch.nn.Module()

    def placed(model: Any, inputs: Any) -> Any:
        inputs = place(
            model,
            inputs,
            device,
            getattr(torch, settings["dtype"], None) if "float" in settings["dtype"] else None,
            variant.get("channels_last", False),
        )
        return place(model, inputs, device, torch.float64, False) if side == "float64" else inputs

    resize = size and size != batch_size_of((args, kwargs))
    args, kwargs = placed(model, with_batch_size((args, kwargs), size) if resize else (args, kwargs))
    forward = model
    update = settings["optimizer"] and torch.optim.AdamW(module.parameters(), **settings["optimizer"]).step
    if side == "compiled" and variant.get("ahead_of_time"):
        with torch.no_grad():
            package = torch._inductor.aoti_compile_and_package(torch.export.export(model, args, kwargs))
        forward = torch._inductor.aoti_load_package(package)
    elif side == "compiled":
        forward = compiled(model, variant, fullgraph=variant.get("fullgraph", False))
        update = update and compiled(update, variant)

    seen: list[dict[str, Any]] = []
    earlier: dict[str, Any] = {}
    for call, inputs in enumerate(settings["calls"], 1):
        reseed(0)
        if inputs == "rolled":
            roll_an_input((args, kwargs))
        elif inputs != "same" and other_inputs:
            args, kwargs = placed(None, (other_inputs(), kwargs))
        elif inputs == "longer":
            args, kwargs = with_batch_size((args, kwargs), (batch_size_of((args, kwargs)) or 0) + 1)
        elif inputs != "same":
            break
        given = dict([*leaves(args, "args"), *leaves(kwargs, "kwargs"), *module.named_parameters()])
        learning = {
            name: each for name, each in given.items() if getattr(each, "requires_grad", False) and each.is_leaf
        }
        for tensor in learning.values():
            tensor.grad = None
        reseed(call)
        torch.compiler.cudagraph_mark_step_begin()
        autocast = torch.autocast(device, torch.bfloat16, settings["dtype"] == "autocast" and side != "float64")
        began = time.perf_counter()
        with torch.set_grad_enabled(training), autocast:
            outputs = dict(leaves(forward(*args, **kwargs), "output"))
        roots = {name: each for name, each in outputs.items() if training and getattr(each, "requires_grad", False)}
        if roots:
            backward: list[Any] = [list(roots.values()), [cotangent(*item) for item in roots.items()]]
            if side == "compiled" and variant.get("compiled_autograd"):
                with torch._dynamo.compiled_autograd._enable(lambda graph: compiled(graph, variant)):
                    torch.autograd.backward(*backward)
            else:
                torch.autograd.backward(*backward)
            if update:
                update()
        if seconds is not None:
            if device == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - began)
        state = {**outputs, **given, **dict(module.named_buffers(remove_duplicate=False)), **earlier}
        state |= {
            f"{prefix}.{key}".lstrip("."): each
            for prefix, part in module.named_modules()
            for key, each in vars(part).items()
            if torch.is_tensor(each)
        }
        state |= {
            f"{name}.grad": torch.zeros_like(each) if each.grad is None else each.grad
            for name, each in learning.items()
        }
        seen.append(describe(state, settings["tensor"]))
        earlier = {f"the previous call's {name}": each for name, each in outputs.items()}
    return seen


def describe(state: dict[str, Any], name: str | None) -> dict[str, Any]:
    value = state.get(name or "", "missing")
    if not torch.is_tensor(value):
        return {"value": value}
    memory = {
        key: each.untyped_storage().data_ptr()
        for key, each in state.items()
        if getattr(each, "layout", None) == torch.strided
    }
    sharing = sorted(key for key in memory if key != name and memory[key] == memory.get(name or ""))
    return {"dtype": value.dtype, "shape": value.shape, "shares memory with": sharing, "value": value.detach().clone()}


def distance(value: torch.Tensor, reference: torch.Tensor) -> float:
    """Relative, and infinite where the two disagree on a NaN or an infinity."""
    value, reference = (each.to_dense().to(torch.complex128) for each in (value, reference))
    same = (value == reference) | (value.isnan() & reference.isnan())
    error = (value - reference).masked_fill(same, 0).abs().nan_to_num(torch.inf, torch.inf).norm()
    return float(error and error / reference[reference.isfinite()].norm())


def measure(build: Any, settings: dict[str, Any]) -> None:
    for side in ("eager", "compiled"):
        seconds: list[float] = []
        run(build, {**settings, "calls": ["same"] * 20, "tensor": None}, side, seconds)
        print(f"{side}: the first call took {seconds[0]:.3g} s, later ones {1000 * statistics.median(seconds):.4g} ms")
    breaks = pkgutil.resolve_name("torch._dynamo.utils:counters")["graph_break"]
    print(f"graph breaks: {sum(breaks.values())}", *(reason.partition("\n")[0] for reason in breaks), sep="\n  ")


def main(build: Any, settings: dict[str, Any]) -> int:
    torch.set_num_threads(settings["threads"])
    options = {"fallback_random": settings["eager_random_numbers"]}
    options["freezing"] = settings["variant"].get("options", {}).get("freezing", False)
    faulthandler.enable()
    if settings["passed"]:
        with pkgutil.resolve_name("torch._inductor.config").patch(options):
            measure(build, settings)
        return 0
    eager = run(build, settings, "eager")
    print("Eager ran. Compiling.", flush=True)
    faulthandler.dump_traceback_later(settings["timeout"], exit=True)
    with pkgutil.resolve_name("torch._inductor.config").patch(options):
        ours = run(build, settings, "compiled")
    faulthandler.cancel_dump_traceback_later()
    if settings["tensor"] is None:
        print("Compiled ran.")
        return 0

    expected, found = eager[settings["call"] - 1], ours[settings["call"] - 1]
    print(f"{settings['tensor']} after call {settings['call']}\n  eager:    {expected}\n  compiled: {found}")
    a, b = expected.pop("value"), found.pop("value")
    if expected != found or not torch.is_tensor(a):
        return int(expected != found or a != b)
    print(f"Compiled is {distance(b, a):.2g} from eager.")
    try:
        exact = run(build, settings, "float64")[settings["call"] - 1]["value"]
        print(f"From float64, compiled is {distance(b, exact):.2g} and eager is {distance(a, exact):.2g}.")
    except Exception as error:
        print(f"There is no float64 result: {error}")
    return int(distance(b, a) > (settings["tolerance"] if a.is_floating_point() else 0))
