"""The config's tables for the workloads that have settings."""

from typing import Annotated, Literal

from pydantic import Field

from compilewatch.contract.base import FrozenModel


class TrainLoopSettings(FrozenModel):
    """The training loop that the mode `train-loop` checks. See docs/models.md."""

    steps: int = Field(50, ge=2, le=10_000)
    """The number of optimizer steps."""
    accumulation: int = Field(2, ge=1, le=1000)
    """The number of batches whose gradients are accumulated for each step."""
    evaluate_every: int = Field(10, ge=1)
    """The number of steps between passes in eval mode. There is also one after the last step."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The random seed for the weights, the batches and dropout."""


class GenerateSettings(FrozenModel):
    """The text generation that the mode `generate` checks. See docs/models.md."""

    prompt_lengths: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field([], max_length=32)
    """The length of each prompt, in tokens. The model's example tokens are cut or repeated to each length. If the
    list is empty, the lengths are a quarter, half and all of the longest prompt that fits in the example's length.
    """
    new_tokens: int = Field(16, ge=2, le=2000)
    """The number of tokens to generate for each prompt."""
    cache: Literal["static", "dynamic"] = "static"
    """The kind of key-value cache that a transformers model uses."""
