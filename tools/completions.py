#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Print a shell's completion script: its template, filled from the command table."""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from command_table import Command, Option, Table, load


def values_of(command: Command, option: Option) -> tuple[str, str]:
    """The kind of value that an option takes, and the words to offer."""
    if option.has_choices:
        return "choice", option.value.replace("|", " ")
    if option.name == "fields":
        return "list", " ".join(["all", *(field.name for field in command.fields)])
    kinds = {"FILE": "file", "PATH": "file", "PROGRAM": "file", "MACHINE": "machine"}
    return kinds.get(option.value, "text"), ""


def operands_of(command: Command) -> str:
    return "program" if command.runs_a_program else "file" if command.operands == "FILE" else ""


def runnable(table: Table) -> list[Command]:
    return [each for command in table.commands for each in command.and_subcommands()]


def subcommands_of(command: Command) -> dict[str, str]:
    return {each.name.split()[-1]: each.summary for each in command.subcommands}


def bash(table: Table) -> dict[str, list[str]]:
    commands = [
        f"\t{quote(start)}) verbs={quote(' '.join(table.next_words(start)))} ;;"
        for start in table.starts()
    ]
    patterns: dict[tuple[str, str], list[str]] = defaultdict(list)
    for command in runnable(table):
        names = " ".join(f"--{each.name}{each.value and '='}" for each in command.options)
        settings = f"options={quote(names)} operands={quote(operands_of(command))}"
        if command.subcommands:
            settings += f" subcommands={quote(' '.join(subcommands_of(command)))}"
        commands.append(f"\t{quote(command.name)}) {settings} ;;")
        for option in command.options:
            if option.value:
                spellings = [f"--{option.name}", *([f"-{option.key}"] if option.key else [])]
                patterns[values_of(command, option)] += [
                    quote(f"{command.name} {spelling}") for spelling in spellings
                ]
    values = [
        "\t" + " | \\\n\t\t".join(each) + f")\n\t\tkind={quote(kind)} values={quote(words)} ;;"
        for (kind, words), each in patterns.items()
    ]
    return {"COMMANDS": commands, "VALUES": values}


def zsh_specs(command: Command) -> Iterator[str]:
    for option in command.options:
        kind, words = values_of(command, option)
        action = {
            "choice": f"({words})",
            "list": f"_sequence compadd - {words}",
            "file": "_files",
            "machine": "_rmtool_machines",
            "text": " ",
        }[kind]
        text, name = (re.sub(r"([][:\\])", r"\\\1", each) for each in (option.help, option.value))
        tail = f"[{text}]" + (name and f":{name}:{action}")
        head = "*" if option.repeats else f"(-{option.key} --{option.name})" if option.key else ""
        yield f"{head}--{option.name}{name and '='}{tail}"
        if option.key:
            yield f"{head}-{option.key}{'+' if name and len(option.key) == 1 else ''}{tail}"
    if command.subcommands:
        yield f"1::subcommand:({' '.join(subcommands_of(command))})"
    if operands := operands_of(command):
        yield "--" if operands == "program" else ":file:_files"


def zsh(table: Table) -> dict[str, list[str]]:
    def case(name: str, variable: str, items: Iterator[str]) -> str:
        listed = "".join(f"\n\t\t{quote(item)}" for item in items)
        return f"\t{quote(name)}) {variable}=({listed}) ;;"

    cases = [
        case(start, "verbs", map(":".join, table.next_words(start).items()))
        for start in table.starts()
    ]
    cases += [case(command.name, "specs", zsh_specs(command)) for command in runnable(table)]
    return {"COMMANDS": cases}


def fish(table: Table) -> dict[str, list[str]]:
    def described(text: str) -> str:
        return "-d '" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    lines = [
        f"complete -c rmtool -n '__rmtool_after {start}' -a {word} {described(summary)}"
        for start in table.starts()
        for word, summary in table.next_words(start).items()
    ]
    for command in runnable(table):
        others = "".join(f"; and not __rmtool_in {each.name}" for each in command.subcommands)
        head = f"complete -c rmtool -n '__rmtool_in {command.name}{others}'"
        lines += [
            f"complete -c rmtool -n '__rmtool_after {command.name}' -a {word} {described(summary)}"
            for word, summary in subcommands_of(command).items()
        ]
        if operands_of(command) == "file":
            lines.append(f"{head} -F")
        for option in command.options:
            kind, words = values_of(command, option)
            value = {
                "choice": f"-x -a '{words}'",
                "list": f"-x -a '(__rmtool_list {words})'",
                "file": "-r -F",
                "machine": "-r -F -a '(__rmtool_machines)'",
                "text": option.value and "-x",
            }[kind]
            key = option.key and f"{'-s' if len(option.key) == 1 else '-o'} {option.key}"
            parts = head, key, f"-l {option.name}", value, described(option.help)
            lines.append(" ".join(filter(None, parts)))
    return {"COMMANDS": lines}


def main() -> None:
    shells = {"bash": bash, "zsh": zsh, "fish": fish}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shell", choices=shells)
    parser.add_argument("table", type=Path)
    parser.add_argument("template", type=Path)
    args = parser.parse_args()
    parts = shells[args.shell](load(args.table))
    template = args.template.read_text(encoding="utf-8")
    print(re.sub(r"@([A-Z]+)@", lambda match: "\n".join(parts[match[1]]), template), end="")


if __name__ == "__main__":
    main()
