"""The forms with which users start deployments in Prefect's UI.

A form's values can name code to run, so a form accepts only what the config allows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.variants import BUILT_IN_VARIANTS
from compilewatch.experiments.sides import NIGHTLY_DATE, TORCH_VERSION
from compilewatch.experiments.target import BISECTABLE
from compilewatch.planning.catalog import model_suites
from compilewatch.planning.plan import SUITES_WITHOUT_A_LIST

AS_CONFIGURED = "as configured"
FIRST_THAT_DIFFERS = "the first that differs"


@dataclass(frozen=True)
class Field:
    """One input of a form."""

    title: str
    help: str
    choices: Sequence[str] | None = None  # None for a text box
    default: str | list[str] | None = None  # a list makes it a multiple choice, and None makes it required
    also_accepts: Callable[[str], object] = lambda value: False  # tests a value that is not among the choices

    def schema(self) -> dict[str, Any]:
        one = {"type": "string", **({"enum": list(self.choices)} if self.choices is not None else {})}
        kind = {"type": "array", "items": one} if isinstance(self.default, list) else one
        default = {} if self.default is None else {"default": self.default}
        return {"title": self.title, "description": self.help, **kind, **default}


Form = dict[str, Field]  # by parameter name


def build_forms(config: Config, folder: Path, releases: Sequence[str] = ()) -> dict[str, Form]:
    """Return each deployment's form. The torch `releases` are offered if the config lists no environments."""
    suites, listed = model_suites("cpu"), config.service.environments
    own_models = [spec.removeprefix(f"{folder}/") for spec in config.models] + [*config.programs]
    models = list(dict.fromkeys([*own_models, *(each.name for suite in suites.values() for each in suite)]))
    what = _config_fields(suites=[*suites, *SUITES_WITHOUT_A_LIST], models=models, stages=None)
    how = _config_fields(modes=None, dtypes=None, variants=[*BUILT_IN_VARIANTS, *config.custom_variants])
    offered = [AS_CONFIGURED, *(listed or ["latest", "nightly", *releases])]

    def is_version(value: str) -> object:
        return not listed and (TORCH_VERSION.fullmatch(value) or NIGHTLY_DATE.fullmatch(value))

    def bisect_end(title: str, text: str) -> Field:
        examples = "" if listed else " A version such as 2.13.0, or a nightly's date such as 2026-12-01."
        return Field(title, text + examples, listed or None, None, is_version)

    torch_help = (
        "With any but the configured one, results go to the track on-demand, and not into the nightly's history."
    )
    metric_help = "Statuses are tried first, then counts, then times."
    run_help = "The id of the run whose suspected slowdowns to measure again."
    return {
        "nightly": {},
        "on-demand": {**what, "torch": Field("Torch version", torch_help, offered, AS_CONFIGURED, is_version), **how},
        "compare": {
            "base": Field("Base", "The environment that you use now.", offered, AS_CONFIGURED, is_version),
            "head": Field("Head", "The environment that you would move to.", offered, offered[1], is_version),
            **what,
            **how,
        },
        "confirm": {"run": Field("Run", run_help, None, "latest", str.isprintable)},
        "bisect": {
            "model": Field("Model", "The model that changed.", models),
            "good": bisect_end("Good", "An environment from before the change."),
            "bad": bisect_end("Bad", "An environment from after the change."),
            "metric": Field("Metric", metric_help, [FIRST_THAT_DIFFERS, *BISECTABLE], FIRST_THAT_DIFFERS),
            **how,
        },
    }


def schema(form: Form) -> dict[str, Any]:
    """Return the JSON schema from which Prefect draws the form."""
    return {
        "title": "Parameters",
        "type": "object",
        "properties": {name: {**field.schema(), "position": place} for place, (name, field) in enumerate(form.items())},
        "required": [name for name, field in form.items() if field.default is None],
        "additionalProperties": False,
    }


def validate(form: Form, submitted: Mapping[str, Any]) -> dict[str, Any]:
    """Return the submitted values with defaults filled in. A caller can turn off the server's own check."""
    if unknown := submitted.keys() - form.keys():
        raise UsageError(f"The form has no field {min(unknown)!r}.")
    values = {name: field.default if submitted.get(name) is None else submitted[name] for name, field in form.items()}
    for name, value in values.items():
        field = form[name]
        for each in value if isinstance(value, list) and isinstance(field.default, list) else [value]:
            if not (isinstance(each, str) and (each in (field.choices or ()) or field.also_accepts(each))):
                raise UsageError(f"{field.title} cannot be {each!r}: the form takes only what the config allows.")
    return values


def config_flags(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the form's values that override config keys, as the command line's flags do."""
    flags = {key: value for key, value in values.items() if isinstance(value, list)}
    return flags | ({"models": [values["model"]]} if "model" in values else {})


def _config_fields(**choices: Sequence[str] | None) -> Form:
    """Return a multiple choice for each of these config keys. With choices of None, the key's type gives them."""
    form = {}
    for key, given in choices.items():
        info = Config.model_fields[key]
        text = f"{info.description} Leave it empty to follow the config."
        form[key] = Field(info.title or key.capitalize(), text, given or get_args(get_args(info.annotation)[0]), [])
    return form
