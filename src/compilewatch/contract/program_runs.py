"""How one run of a program differs from a plain `watch`. The program reads this, so it needs no package."""

from dataclasses import dataclass, field
from typing import Any

Place = tuple[str, str | None, int | None]  # a compiled function's name, file and line


@dataclass(frozen=True)
class ProgramChange:
    """Another way to compile, which `tune` tries without editing the program."""

    keywords: dict[str, Any] = field(default_factory=dict)  # for each torch.compile in the user's own code
    settings: dict[str, Any] = field(default_factory=dict)  # by their full names, as in torch._dynamo.config.NAME
    by_block: bool = False  # whether a model's repeated blocks are compiled in its place
    channels_last: bool = False

    def __or__(self, other: "ProgramChange") -> "ProgramChange":
        keywords, settings = self.keywords | other.keywords, self.settings | other.settings
        return ProgramChange(
            keywords, settings, self.by_block or other.by_block, self.channels_last or other.channels_last
        )


@dataclass(frozen=True)
class RunOptions:
    """The defaults are those of `watch`."""

    checks: bool = True  # False leaves out the checks that the config asks for
    is_seeded: bool = False  # whether the global generators start from a fixed seed, as long as the program sets none
    is_eager: bool = False  # whether each compiled function is replaced by its original
    eager_random: bool = False  # whether Inductor draws eager's random numbers, whatever the config says
    is_traced: bool = False  # whether the numbers that reach the program are written down
    noise: int | None = None  # in a traced eager run: the seed of the rounding noise to add
    pause: float = 0  # seconds by which the first call is held up, as compiling would
    profiled: Place | None = None  # the function whose calls mark the steps to profile
    profiled_steps: tuple[int, int] = (0, 0)  # the first of those steps, and how many may be used
    change: ProgramChange | None = None

    @staticmethod
    def from_json(values: dict[str, Any]) -> "RunOptions":
        change, profiled = values["change"], values["profiled"]
        nested: dict[str, Any] = {"change": change and ProgramChange(**change), "profiled": profiled and (*profiled,)}
        return RunOptions(**values | nested)
