"""What accuracy checked, kept so that a timed process can show that it runs the same."""

from dataclasses import dataclass, field
from pathlib import Path

import torch

from compilewatch.stages.accuracy.comparison import FLOORS
from compilewatch.stages.accuracy.gap import Gap, gap
from compilewatch.stages.accuracy.snapshot import dense
from compilewatch.stages.tensors import leaves

_SAMPLE = 4099
Digest = dict[str, list[torch.Tensor]]


@dataclass
class Receipt:
    graphs: list[str] = field(default_factory=list)  # the fingerprint of each graph's code
    outputs: Digest | None = None  # of the first call

    def save(self, folder: Path) -> None:
        torch.save(vars(self), folder / "receipt.pt")

    @classmethod
    def load(cls, folder: Path) -> "Receipt":
        """Empty when there is none, as after a resume. It then vouches for nothing."""
        path = folder / "receipt.pt"
        return cls(**torch.load(path, weights_only=True)) if path.exists() else cls()

    def vouches_for(self, outputs: Digest) -> bool:
        if self.outputs is None or outputs.keys() != self.outputs.keys():
            return False
        return all(_agree(a, b) for name in outputs for a, b in zip(outputs[name], self.outputs[name], strict=True))


def digest(outputs: object) -> Digest:
    """For each tensor, a sample of its elements and the norms of its stretches, which any wrong part would move."""
    found = {}
    for name, leaf in leaves(outputs, "output"):
        if isinstance(leaf, torch.Tensor):
            flat = dense(leaf.detach()).reshape(-1)
            values = flat if flat.is_floating_point() else flat.double()
            norms = torch.stack([part.norm() for part in values.chunk(256)])
            found[name] = [values[:: max(1, len(values) // _SAMPLE)].clone(), norms]
    return found


def _agree(ours: torch.Tensor, checked: torch.Tensor) -> bool:
    if ours.shape != checked.shape or ours.dtype != checked.dtype or not ours.isfinite().equal(checked.isfinite()):
        return False
    return gap(ours, checked).is_within(Gap(), 0, FLOORS[ours.dtype])
