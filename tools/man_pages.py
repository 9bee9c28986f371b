#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Write a man page for each noun of the command table, and fill the templates of the others."""

import argparse
import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from command_table import Command, Field, Option, Table, load

Entry = Option | Field
ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha", "`": r"\(ga"}
)


def escaped(text: str) -> str:
    return r"\&" * text.startswith(".") + text.translate(ESCAPES)


def bold(text: str) -> str:
    return rf"\fB{escaped(text)}\fR"


def value_of(option: Option) -> str:
    if option.has_choices:
        return "|".join(map(bold, option.value.split("|")))
    return rf"\fI{escaped(option.value)}\fR"


def long_form(option: Option) -> str:
    return bold(f"--{option.name}") + (option.value and f"={value_of(option)}")


def name_of(entry: Entry) -> str:
    return bold(f"--{entry.name}" if isinstance(entry, Option) else entry.name)


def definitions(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        term = name_of(entry)
        if isinstance(entry, Option):
            term = (entry.key and bold(f"-{entry.key}") + ", ") + long_form(entry)
        # Numbered fields have no help of their own: their command's details explain them.
        if entry.help:
            yield from (".TP", term, escaped(entry.help))


def common(lists: Iterable[Sequence[Entry]]) -> list[Entry]:
    """What several commands share. Where a name has several meanings, the most frequent one."""
    counts = Counter(entry for entries in lists for entry in entries)
    chosen = {entry.name: entry for entry, count in reversed(counts.most_common()) if count > 1}
    return [entry for entry in counts if chosen.get(entry.name) == entry]


def listed(title: str, entries: Sequence[Entry], shared: list[Entry]) -> Iterator[str]:
    own = [entry for entry in entries if entry not in shared]
    if own:
        yield from (".PP", f"{title.capitalize()}:", ".RS", *definitions(own), ".RE")
    if names := [name_of(entry) for entry in entries if entry in shared]:
        yield from (".PP", f"Common {title}:", ",\n".join(names) + ".")


def usage(command: Command) -> str:
    words = [bold(f"rmtool {command.name}")]
    words += [long_form(option) for option in command.options if option.required]
    words += [r"[\fIoptions\fR]"] if command.options else []
    words += [rf"\fI{escaped(command.operands)}\fR"] if command.operands else []
    return " ".join(words)


def noun_page(table: Table, noun: str) -> Iterator[str]:
    commands = [each for command in table.below(noun) for each in command.and_subcommands()]
    options = common(command.options for command in commands)
    fields = common(command.fields for command in commands)
    yield from (".SH NAME", escaped(f"rmtool-{noun} - {table.summaries[noun]}"))
    yield from (".SH SYNOPSIS", "\n.br\n".join(map(usage, commands)), ".SH DESCRIPTION")
    for command in commands:
        if command.name != noun:
            yield f".SS rmtool {escaped(command.name)}"
        yield escaped(f"{command.summary}. {command.details}".strip())
        yield from (".IP", ".EX", escaped(command.example), ".EE")
        yield from listed("options", command.options, options)
        yield from listed("fields", command.fields, fields)
    for title, entries in ("OPTIONS", options), ("FIELDS", fields):
        if entries:
            yield from (f".SH COMMON {title}", *definitions(entries))
    yield from (".SH SEE ALSO", ".BR rmtool (1)")


def plugin_parameters(table: Table) -> Iterator[str]:
    """`vram serve` passes its options on, but for where to listen."""
    (command,) = table.below("vram serve")
    for option in command.options:
        if option.name not in ("socket", "listen"):
            value = value_of(option) if option.value else bold("true")
            yield from (".TP", f"{bold(option.name)}={value}", escaped(option.help))


def template_parts(table: Table) -> dict[str, str]:
    pages = (f".BR rmtool\\-{escaped(noun)} (1)" for noun in sorted(table.next_words("")))
    commands = definitions(Field(command.name, command.summary) for command in table.commands)
    return {
        "COMMANDS": "\n".join(commands),
        "PAGES": ",\n".join(pages),
        "PARAMETERS": "\n".join(plugin_parameters(table)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, required=True, help="the folder for the pages")
    parser.add_argument("table", type=Path)
    parser.add_argument("templates", type=Path, nargs="+", help="each named PAGE.1.in")
    args = parser.parse_args()

    table = load(args.table)
    parts = template_parts(table)
    pages = {
        f"rmtool-{noun}": "\n".join(noun_page(table, noun)) + "\n" for noun in table.next_words("")
    }
    for template in args.templates:
        text = re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], template.read_text("utf-8"))
        pages[template.name.removesuffix(".1.in")] = text

    seconds = int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))
    date = time.strftime("%Y-%m-%d", time.gmtime(seconds))
    args.into.mkdir(exist_ok=True)
    for old in args.into.glob("rmtool-*.1"):
        old.unlink()
    for name, text in pages.items():
        title = f'.TH {escaped(name.upper())} 1 {date} "rmtool {table.version}"'
        # Names of options and fields must be neither split nor stretched.
        head = f'.\\" SPDX-License-Identifier: MIT\n{title}\n.nh\n.nr HY 0\n.ad l\n'
        (args.into / f"{name}.1").write_text(head + text, encoding="utf-8")


if __name__ == "__main__":
    main()
