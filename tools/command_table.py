# SPDX-License-Identifier: MIT
"""The command table, as src/programs/manual/describe.c prints it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Option:
    name: str
    key: str  # what follows the one dash of its short form, or nothing
    value: str  # such as FILE, or choices between bars; empty for a flag
    help: str
    has_choices: bool
    required: bool
    repeats: bool


@dataclass(frozen=True)
class Field:
    name: str
    help: str


@dataclass
class Command:
    name: str
    noun_summary: str
    summary: str
    details: str
    example: str
    operands: str
    runs_a_program: bool
    options: list[Option]
    fields: list[Field]
    subcommands: list["Command"]  # they follow a command that also runs without one

    def and_subcommands(self) -> list["Command"]:
        return [self, *self.subcommands]


@dataclass
class Table:
    version: str
    commands: list[Command]
    summaries: dict[str, str]  # of every command, and of every start of one

    def below(self, start: str) -> list[Command]:
        return [each for each in self.commands if f"{each.name} ".startswith(f"{start} ".lstrip())]

    def next_words(self, start: str) -> dict[str, str]:
        """What may follow these words, each with its summary."""
        parts = {name: name.rpartition(" ") for name in self.summaries}
        return {
            word: self.summaries[name]
            for name, (before, _, word) in parts.items()
            if before == start
        }

    def starts(self) -> list[str]:
        """Those that need another word, the empty one included."""
        return list(dict.fromkeys(name.rpartition(" ")[0] for name in self.summaries))


def command_of(entry: dict[str, Any]) -> Command:
    entry["options"] = [Option(**option) for option in entry["options"]]
    entry["fields"] = [Field(**field) for field in entry["fields"]]
    entry["subcommands"] = [command_of(each) for each in entry.get("subcommands", [])]
    return Command(**entry)


def load(path: Path) -> Table:
    document = json.loads(path.read_text(encoding="utf-8"))
    table = Table(document["version"], [], {})
    for entry in document["commands"]:
        command = command_of(entry)
        table.commands.append(command)
        noun, *verb = command.name.split()
        table.summaries[noun] = command.noun_summary
        if len(verb) == 2:
            start = f"{noun} {verb[0]}"
            table.summaries[start] = ", ".join(each.name.split()[2] for each in table.below(start))
        table.summaries[command.name] = command.summary
    return table
