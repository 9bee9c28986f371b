# SPDX-License-Identifier: MIT
"""The functions and tables of src/ as tokens, after the preprocessor, and which uses which."""

import functools
import json
import re
import shlex
import subprocess
from dataclasses import dataclass

from support.paths import ROOT

TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|->|[=!<>]=|\S""")
LINE_MARKER = re.compile(r'^# \d+ "(.*)".*\n', re.MULTILINE)
OPENERS, CLOSERS = {"(", "[", "{"}, {")", "]", "}"}


@dataclass(eq=False)
class Definition:
    path: str
    name: str
    head: list[str]  # up to the body or the initialiser
    body: list[str]


def split(tokens, separators=(",",)):
    """Cuts at the separators that no bracket encloses."""
    parts, depth = [[]], 0
    for token in tokens:
        depth += (token in OPENERS) - (token in CLOSERS)
        if depth == 0 and token in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def inside(tokens, start):
    """What the bracket at `start` encloses."""
    depth = 0
    for end in range(start, len(tokens)):
        depth += (tokens[end] in OPENERS) - (tokens[end] in CLOSERS)
        if depth == 0:
            return tokens[start + 1 : end]
    raise ValueError("a bracket is never closed")


def tokenize(text):
    """Joins adjacent strings, and leaves out attributes."""
    tokens = []
    for token in TOKEN.findall(text):
        if token[0] == '"' and tokens and tokens[-1][0] == '"':
            tokens[-1] = tokens[-1][:-1] + token[1:]
        else:
            tokens.append(token)
    while "__attribute__" in tokens:
        at = tokens.index("__attribute__")
        del tokens[at : at + len(inside(tokens, at + 1)) + 3]
    return tokens


@functools.cache
def definitions_in(path, text):
    tokens, start, at, found = tokenize(text), 0, 0, []
    while at < len(tokens):
        if tokens[at] in OPENERS:
            head, body = tokens[start:at], inside(tokens, at)
            is_function = tokens[at] == "{" and head[-1] == ")" and "=" not in head
            if is_function or (tokens[at] == "{" and head[-1] == "="):
                first = head.index("}") if "}" in head else 0
                end = next(i for i in range(first, len(head)) if head[i] in ("(", "[", "="))
                found.append(Definition(path, head[end - 1], head, body))
            at += len(body) + 1
            start = at + 1 if is_function else start
        elif tokens[at] == ";":
            start = at + 1
        at += 1
    return found


def preprocess(build):
    """Returns the text of each source file, and that of all the project's headers."""
    sources, headers = {}, {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = (build / entry["file"]).resolve()
        if not path.is_relative_to(ROOT / "src") or str(path.relative_to(ROOT)) in sources:
            continue
        # The library knows no rows, so only its tables of strings matter.
        if path.is_relative_to(ROOT / "src/lib") and "\nconst char *const " not in path.read_text():
            continue
        words = shlex.split(entry["command"])
        command = [*words[: words.index("-MD")], "-E", entry["file"]]
        text = subprocess.run(command, cwd=build, check=True, capture_output=True, text=True).stdout
        pieces, by_file, depth = LINE_MARKER.split(text), {}, 0
        for name, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            # A file that is included in the middle of a table is part of that table.
            owner = entry["file"] if depth else name
            by_file[owner] = by_file.get(owner, "") + piece
            if owner == entry["file"]:
                depth += sum((token == "{") - (token == "}") for token in TOKEN.findall(piece))
        sources[str(path.relative_to(ROOT))] = by_file.pop(entry["file"])
        headers |= {name: text for name, text in by_file.items() if not name.startswith("/usr")}
    return sources, "".join(headers.values())


class Program:
    def __init__(self, definitions):
        self.definitions = definitions
        self.by_name = {}
        for each in definitions:
            self.by_name.setdefault(each.name, []).append(each)
        self.uses = {each: self.find_uses(each) for each in definitions}

    def resolve(self, user, name):
        """The definitions that a name can mean in this file."""
        named = self.by_name.get(name, [])
        own = [each for each in named if each.path == user.path]
        return own or [each for each in named if "static" not in each.head]

    def find_uses(self, user):
        """A string that is a function's name counts, since dlsym() takes those."""
        pairs = zip(["", *user.body], user.body, strict=False)
        names = {name for before, name in pairs if before not in (".", "->", "struct")}
        names |= {name.strip('"') for name in names if "_" in name}
        return {used for name in names for used in self.resolve(user, name)}

    def reach(self, start, is_boundary):
        """All that `start` uses, directly or not. A boundary is included, but not what it uses."""
        found, pending = {start}, [start]
        while pending:
            new = self.uses[pending.pop()] - found
            found |= new
            pending += [each for each in new if not is_boundary(each)]
        return found
