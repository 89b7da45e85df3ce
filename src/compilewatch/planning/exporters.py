"""The cases of the exporters stage."""

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config


def exporter_cases(config: Config, suites: list[str], models: list[Case]) -> list[Case]:
    return []
