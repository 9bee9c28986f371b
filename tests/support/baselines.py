# SPDX-License-Identifier: MIT
"""The stored interfaces in compatibility/, which may only grow. `make baseline` extends them.

A list is a set of (owner, word), stored as lines of "OWNER: WORD WORD...".
"""

import itertools
import os
import subprocess
import textwrap
from xml.etree import ElementTree

from support.consumers import program
from support.paths import ROOT

FOLDER = ROOT / "tests/compatibility"
STORED_ABI = FOLDER / "librmtool.abi"
EXTENDS = "RMTOOL_EXTEND_BASELINE" in os.environ
ABIDW_OPTIONS = (
    "--no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed "
    "--no-parameter-names --type-id-style hash --drop-undefined-syms --drop-private-types "
    "--exported-interfaces-only --short-locs"
)


def parse(text):
    lines = (line.split(": ", 1) for line in text.splitlines())
    return {(owner, word) for owner, words in lines for word in words.split()}


def spell(facts):
    lines = []
    for owner, pairs in itertools.groupby(sorted(facts), lambda pair: pair[0]):
        words = " ".join(word for _, word in pairs)
        width = max(100 - len(f"{owner}: "), 40)
        parts = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
        lines += [f"{owner}: {part}\n" for part in parts]
    return "".join(lines)


def stored(name):
    return parse((FOLDER / f"{name}.txt").read_text())


def check_list(name, facts):
    gone = stored(name) - facts
    assert not gone, f"users rely on these, in compatibility/{name}.txt:\n{spell(gone)}"
    if EXTENDS:
        (FOLDER / f"{name}.txt").write_text(spell(facts))


def abi_of(library, header):
    command = [program("abidw"), *ABIDW_OPTIONS.split(), "--headers-dir", header.parent, library]
    return subprocess.check_output(command, text=True)


def members(struct):
    """Offsets, by name."""
    return {
        member[0].get("name"): int(member.get("layout-offset-in-bits"))
        for member in struct.findall("data-member")
    }


def without_room_to_grow(old, new):
    """abidiff's own suppressions would hide every other change to the same type."""
    before = {struct.get("name"): struct for struct in old.iterfind(".//class-decl[data-member]")}
    limits = {}
    for name, struct in before.items():
        size = struct.get("size-in-bits")
        if members(struct).get("size") == 0 or name == "rmt_source":
            limits[name] = int(size), size
        elif name == "rmt_reading":
            # The arrays' length is an argument of each call; test_other_releases.py covers them.
            limits[name] = members(struct)["gap"], size
        elif name == "rmt_error":
            # Its room has no name, and follows the message.
            limits[name] = members(struct)["message"] + 1, None
        elif "reserved" in members(struct):
            limits[name] = members(struct)["reserved"], None
    for corpus in old, new:
        for struct in corpus.iterfind(".//class-decl[data-member]"):
            limit, size = limits.get(struct.get("name"), (float("inf"), None))
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= limit:
                    struct.remove(member)
            if size and int(struct.get("size-in-bits")) > limit:
                struct.set("size-in-bits", size)
        for enum in corpus.iter("enum-decl"):
            for count in enum.findall("enumerator[@name='RMT_FIELD_COUNT']"):
                enum.remove(count)


def abi_breaks(abi, folder):
    """abidiff's report on what would break a program built for the stored library, or ""."""
    corpora = ElementTree.parse(STORED_ABI), ElementTree.ElementTree(ElementTree.fromstring(abi))
    without_room_to_grow(*corpora)
    paths = folder / "old.abi", folder / "new.abi"
    for corpus, path in zip(corpora, paths, strict=True):
        # libabigail knows its files by their first bytes, quotes included.
        text = ElementTree.tostring(corpus.getroot(), "unicode")
        path.write_text(text.replace('"', "'"))
    command = [program("abidiff"), "--no-default-suppression", "--no-added-syms", *paths]
    result = subprocess.run(command, text=True, capture_output=True)
    return f"{result.stdout}{result.stderr}status {result.returncode}" if result.returncode else ""
