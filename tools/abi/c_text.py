# SPDX-License-Identifier: MIT
"""Read C as text, for files that cannot be parsed without the kernel's headers or the build."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from source_tree import SourceError

COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(\S.*)", re.MULTILINE)
CLOSER = {"(": ")", "{": "}", "[": "]"}


class Macro(NamedTuple):
    name: str
    body: str
    line: str  # with its comment


def join_lines(text: str) -> str:
    return text.replace("\\\n", "")


def code_of(text: str) -> str:
    """Blank out comments, strings and quoted punctuation. Everything else keeps its place."""

    def blank(found: re.Match[str]) -> str:
        if re.fullmatch(r"'\w'", found[0]):
            return found[0]
        lines = "\n".join(" " * len(line) for line in found[0].split("\n"))
        return lines if found[0][0] == "/" else f'"{lines[1:-1]}"'

    return COMMENT_OR_LITERAL.sub(blank, text)


def macros(text: str) -> Iterator[Macro]:
    """The macros that have a body and no parameters, whichever #if they are under."""
    text = join_lines(text)
    for found in DEFINE.finditer(code_of(text)):
        yield Macro(found[1], found[2].strip(), text[found.start() : found.end()])


def group_at(code: str, start: int) -> str:
    """What is between the bracket at `start` and the one that closes it."""
    expected = []
    for found in re.compile(r"[][(){}]").finditer(code, start):
        if found[0] in CLOSER:
            expected.append(CLOSER[found[0]])
        elif not expected or expected.pop() != found[0]:
            break
        elif not expected:
            return code[start + 1 : found.start()]
    raise SourceError(f"the brackets after '{' '.join(code[start : start + 60].split())}' differ")


def arguments(code: str) -> list[str]:
    """Split at the commas that are outside brackets."""
    parts, depth, start = [], 0, 0
    for found in re.finditer(r"[][(){},]", code):
        if found[0] != ",":
            depth += 1 if found[0] in CLOSER else -1
        elif depth == 0:
            parts.append(code[start : found.start()])
            start = found.end()
    return [" ".join(part.split()) for part in (*parts, code[start:])]


def calls(code: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """The position and the arguments of each use of a function or macro."""
    for found in re.finditer(rf"\b{name}\s*\(", code):
        yield found.start(), arguments(group_at(code, found.end() - 1))


def conditions_at(code: str, position: int) -> list[str]:
    """The #if, #elif and #else lines that govern a position, outermost first."""
    conditions: list[str] = []
    directive = re.compile(r"^[ \t]*#[ \t]*((?:if|el|endif).*)", re.MULTILINE)
    for found in directive.finditer(code, 0, position):
        if not found[1].startswith("if"):
            conditions = conditions[:-1]
        if not found[1].startswith("endif"):
            conditions.append(found[1].strip())
    return conditions
