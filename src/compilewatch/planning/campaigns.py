"""Plan the fuzz stage: a campaign for each variant, and the faults that earlier ones have found."""

from collections.abc import Sequence

from compilewatch.contract.case import Case, KeptFault, Source
from compilewatch.contract.config import Config
from compilewatch.contract.devices import DeviceName
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.names import FAULT_PREFIX
from compilewatch.contract.stages import FUZZ
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import INFERENCE
from compilewatch.planning.models import selected_variants


def campaign_cases(config: Config, device: DeviceName, kept: Sequence[KeptFault]) -> list[Case]:
    """Each campaign is told the faults that its variant still has, so that it does not report them again."""
    cases = []
    for name, variant in selected_variants(config).items():
        known = [each.source.options for each, is_fixed in kept if each.variant == name and not is_fixed]
        source = Source.model_validate({"kind": "campaign", "target": FUZZ, "options": {"known": known}})
        skip = variant.skip_reason(INFERENCE, device) or _why_not(variant)
        cases.append(
            Case(
                model=FUZZ,
                source=source,
                spec=FUZZ,
                suite=FUZZ,
                variant=name,
                compiler=variant,
                timeout=config.timeout,
                skip=skip,
            )
        )
    return cases


def fault_cases(config: Config, kept: Sequence[KeptFault], campaigns: Sequence[Case]) -> list[Case]:
    """Return the kept faults of these campaigns, and those that `models` names, with today's settings."""
    names = {each.model for each, _ in kept}
    if unknown := [spec for spec in config.models if spec.startswith(FAULT_PREFIX) and spec not in names]:
        hint = suggest(unknown[0], names, "The view `accuracy` lists them, with the suite `fuzz`.")
        raise UsageError(f"No campaign has found {unknown[0]!r}. {hint}")
    variants = {each.variant: each.compiler for each in campaigns if not each.skip}
    return [
        each.model_copy(update={"compiler": variants.get(each.variant, each.compiler), "timeout": config.timeout})
        for each, _ in kept
        if each.variant in variants or each.model in config.models
    ]


def _why_not(variant: VariantSettings) -> str | None:
    needs_module = variant.ahead_of_time or variant.quantize or variant.uncompiled or variant.channels_last
    return "a generated program takes only the arguments of torch.compile" if needs_module else None
