"""Remember what the accuracy stage checked, so that a timed process can show that it runs the same code."""

from dataclasses import dataclass, field
from pathlib import Path

import torch

from compilewatch.engine.checking.error_norms import ErrorNorms, error_norms
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.tensor_comparison import TOLERANCES
from compilewatch.engine.process.phases import own_work
from compilewatch.engine.tensors import named_leaves

_SAMPLED_ELEMENTS = 4099
_CHUNKS = 256
OutputSummary = dict[str, torch.Tensor]


@dataclass
class AccuracyBaseline:
    """The code and the outputs that the accuracy stage checked."""

    graphs: list[str] = field(default_factory=list)  # the fingerprint of each graph's code
    outputs: OutputSummary | None = None  # of the first call

    def save(self, folder: Path) -> None:
        torch.save((self.graphs, self.outputs), folder / "baseline.pt")

    @classmethod
    def load(cls, folder: Path) -> "AccuracyBaseline":
        """Return the saved baseline. If there is none, as in a resumed run, return one that matches nothing."""
        path = folder / "baseline.pt"
        return cls(*torch.load(path, weights_only=True)) if path.exists() else cls()

    def matches(self, outputs: OutputSummary) -> bool:
        return self.outputs is not None and summaries_agree(outputs, self.outputs)


@own_work("summarizing the outputs")
def summarize_outputs(outputs: object, role: str = "output", chunks: int = _CHUNKS) -> OutputSummary:
    """Return a sample of each tensor's elements, and the norms of its chunks, which any wrong part would change."""
    summary = {}
    for name, leaf in named_leaves(outputs, role):
        if isinstance(leaf, torch.Tensor):
            flat = to_dense_cpu(leaf).reshape(-1)
            values = flat if flat.is_floating_point() else flat.double()
            summary[f"sample of {name}"] = values[:: max(1, len(values) // _SAMPLED_ELEMENTS)].clone()
            summary[f"norms of {name}"] = torch.stack([chunk.norm() for chunk in values.chunk(chunks)])
    return summary


def summaries_agree(actual: OutputSummary, checked: OutputSummary) -> bool:
    return actual.keys() == checked.keys() and all(_agree(actual[name], checked[name]) for name in checked)


def _agree(actual: torch.Tensor, checked: torch.Tensor) -> bool:
    if actual.dtype != checked.dtype or not actual.isfinite().equal(checked.isfinite()):  # this compares shapes too
        return False
    return error_norms(actual, checked).is_within(ErrorNorms(), 0, TOLERANCES[actual.dtype])
