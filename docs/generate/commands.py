"""Read the commands, with their arguments and flags, from the typer app."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import typer
from typer.core import TyperGroup

from compilewatch.cli import app
from compilewatch.cli.commands import TakesCommand

_MIN_SHARED = 3  # a flag that is the same in this many commands is described only once
_NOTES = re.compile(r"\s*\[((?:default: |required|[\d.]*<?=?x[<>]=?)[^\]]*)\]")  # such as [default: 3; x>=0]


@dataclass(frozen=True)
class Parameter:
    """An argument or a flag, as --help shows it."""

    name: str
    usage: str
    description: str
    default: str
    is_repeatable: bool


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    usage: str
    own: list[Parameter]
    shared: list[Parameter]


@dataclass(frozen=True)
class CommandLine:
    commands: list[Command]
    shared: list[Parameter]


def read_commands() -> CommandLine:
    """Return the commands in the order of --help, and the flags that they share."""
    group = typer.main.get_command(app)
    assert isinstance(group, TyperGroup)
    parameters = {
        name: [_parameter(each, typer.Context(command)) for each in command.params]
        for name, command in group.commands.items()
    }
    uses = Counter(each for listed in parameters.values() for each in listed)
    shared = [each for each, count in uses.items() if count >= _MIN_SHARED and each.name.startswith("-")]
    commands = []
    for name, command in group.commands.items():
        own = [each for each in parameters[name] if each not in shared]
        arguments = [each.usage for each in own if not each.name.startswith("-")]
        arguments += ["[-- COMMAND...]"] if isinstance(command, TakesCommand) else []
        usage = " ".join(["compilewatch", name, "[FLAGS]", *arguments])
        its_shared = [each for each in parameters[name] if each in shared]
        commands.append(Command(name, command.help or "", usage, own, its_shared))
    return CommandLine(commands, shared)


def _parameter(parameter: Any, context: typer.Context) -> Parameter:
    """Split a line of --help into columns. typer's class for a parameter is private, so it has no annotation here."""
    usage, text = parameter.get_help_record(context)
    notes = [note for found in _NOTES.findall(text) for note in re.split(r"; (?=required|[\d.<=]*x[<>])", found)]
    default = ", ".join(note.removeprefix("default: ") for note in notes if note.startswith(("default", "required")))
    if parameter.param_type_name == "argument":
        usage = parameter.metavar
    return Parameter(parameter.opts[0], usage, _NOTES.sub("", text), default, parameter.multiple)
