"""Convert to ONNX, and run the result in ONNX Runtime."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from compilewatch.stages.internals.export import flatten

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_TYPES = {"float": torch.float32, "double": torch.float64}  # the others have torch's names


def missing_package(own_converter: bool) -> str | None:
    needed = ["onnxruntime"] if own_converter else ["onnx", "onnxscript", "onnxruntime"]
    return next((name for name in needed if not importlib.util.find_spec(name)), None)


def with_torch_onnx(program: Any, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any) -> Any:
    """The default converter. Given a traced module, torch.onnx would try one front end after another."""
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


def as_tensors(value: Any) -> list[torch.Tensor]:
    """As ONNX holds them: in a flat list, with a complex number as a last axis of two."""
    tensors = [torch.as_tensor(leaf).detach().cpu() for leaf in flatten(value) if not isinstance(leaf, str)]
    return [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in tensors]


class Session:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # nothing is timed, and cells run side by side
        options.log_severity_level = 4  # an error is raised as well as logged
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def __call__(self, *args: Any, **kwargs: Any) -> list[torch.Tensor]:
        """Values travel by DLPack, because NumPy has no bfloat16."""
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
                value = torch.tensor(value, dtype=_TYPES.get(name) or getattr(torch, name))
                value = value.reshape([1] * len(slot.shape))
            tensor = as_tensors(value)[0].contiguous()
            is_narrow = tensor.dtype == torch.bfloat16
            feeds[slot.name] = (
                OrtValue.from_dlpack(tensor) if is_narrow else OrtValue.ortvalue_from_numpy(tensor.numpy())
            )
        return [
            from_dlpack(each) if "bfloat16" in each.data_type() else torch.from_numpy(each.numpy().copy())
            for each in self._session.run_with_ort_values(None, feeds)
        ]
