"""Convert to ONNX, and run the result in ONNX Runtime."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from compilewatch.engine.internals.export import flatten

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_DTYPES = {"float": torch.float32, "double": torch.float64}  # ONNX's other type names are the same as torch's


def missing_package(has_own_converter: bool) -> str | None:
    """Return the first package that ONNX export needs and that is not installed."""
    needed = ["onnxruntime"] if has_own_converter else ["onnx", "onnxscript", "onnxruntime"]
    return next((name for name in needed if not importlib.util.find_spec(name)), None)


def convert_with_torch_onnx(program: Any, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any) -> Any:
    """Convert with the default converter. A traced module is exported first, or torch.onnx would try several ways."""
    if not isinstance(program, torch.export.ExportedProgram):
        program = torch.export.export(program, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)
    try:
        return torch.onnx.export(program, dynamo=True, verbose=False)
    except torch.onnx.OnnxExporterError as error:
        # Its own message is a page of advice, the same for every failure.
        cause: BaseException = error
        while isinstance(cause, torch.onnx.OnnxExporterError) and cause.__cause__:
            cause = cause.__cause__
        raise cause from None


def save(converted: Any, folder: Path) -> Path:
    """Write what a converter returned to a file, and return its path."""
    path = folder / "model.onnx"
    if isinstance(converted, str | os.PathLike):
        return Path(converted)
    if isinstance(converted, bytes):
        path.write_bytes(converted)
    elif hasattr(converted, "SerializeToString"):
        path.write_bytes(converted.SerializeToString())
    elif isinstance(converted, torch.onnx.ONNXProgram):
        converted.save(path)
    else:
        kind = type(converted).__name__
        raise TypeError(f"a converter must return an ONNXProgram, a ModelProto, its bytes or its path, not {kind}")
    return path


def as_onnx_tensors(value: Any) -> list[torch.Tensor]:
    """Return the tensors as ONNX holds them: in a flat list, with complex numbers as a last dimension of two."""
    tensors = [torch.as_tensor(leaf).detach().cpu() for leaf in flatten(value) if not isinstance(leaf, str)]
    return [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in tensors]


class OnnxSession:
    """An ONNX model that is called with torch tensors."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # nothing is timed, and several cases run at once
        options.log_severity_level = 4  # an error is raised as well as logged
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def __call__(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
        """Run the model. bfloat16 tensors are passed by DLPack, because NumPy has no such type."""
        from onnxruntime import OrtValue

        slots, given = self._session.get_inputs(), flatten((args, kwargs))
        if len(slots) != len(given):  # Python numbers became constants
            given = [each for each in given if isinstance(each, torch.Tensor)]
        if len(slots) != len(given):
            raise TypeError(f"the ONNX model takes {len(slots)} inputs, and this set has {len(given)} tensors")
        feeds = {}
        for slot, value in zip(slots, given, strict=True):
            if not isinstance(value, torch.Tensor):
                name = slot.type.removeprefix("tensor(").removesuffix(")")
                value = torch.tensor(value, dtype=_DTYPES.get(name) or getattr(torch, name))
                value = value.reshape([1] * len(slot.shape))
            tensor = as_onnx_tensors(value)[0].contiguous()
            is_bf16 = tensor.dtype == torch.bfloat16
            feeds[slot.name] = OrtValue.from_dlpack(tensor) if is_bf16 else OrtValue.ortvalue_from_numpy(tensor.numpy())
        return [
            from_dlpack(each) if "bfloat16" in each.data_type() else torch.from_numpy(each.numpy().copy())
            for each in self._session.run_with_ort_values(None, feeds)
        ]
