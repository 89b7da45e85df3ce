"""The cases of the microbench stage."""

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.names import Device


def kernel_cases(config: Config, device: Device, suites: list[str]) -> list[Case]:
    return []
