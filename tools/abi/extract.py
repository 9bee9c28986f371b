#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Write the table of a driver into abi/, from its source tree. The tree is only parsed."""

import argparse
import re
import sys
from pathlib import Path

import table_files
from cut import cut
from source_tree import SourceError, SourceTree
from table_files import Facts, TableError, version_key


def read_facts(tree: SourceTree) -> Facts:
    try:
        import extraction
    except ModuleNotFoundError as error:
        raise SourceError(f"{error}: run ./dev setup, then use .venv/bin/python") from error
    return extraction.extract(tree)


def choose_base(stored: dict[str, Facts], tag: str) -> str | None:
    """The nearest table of the same branch, or else the newest older one."""
    if tag in stored and "basis" not in stored[tag]:
        return stored[tag].get("base")
    # A table with a `basis` was not extracted, and waits to be replaced.
    tags = sorted((each for each in stored if "basis" not in stored[each]), key=version_key)
    older = [each for each in tags if version_key(each) < version_key(tag)]
    newer = [each for each in tags if version_key(each) > version_key(tag)]
    same = [each for each in older[-1:] + newer[:1] if version_key(each)[0] == version_key(tag)[0]]
    return next(iter(same + older[-1:]), None)


def to_store(facts: Facts, folder: Path, first_version: str | None) -> Facts:
    """The table as its file holds it. It must fit in with the other tables of `folder`."""
    tag = facts["tag"]
    stored = table_files.read_tables(folder.glob("*.json"))
    if first_version := first_version or stored.get(tag, {}).get("from"):
        facts = {"schema": facts["schema"], "tag": tag, "from": first_version} | facts
    if base := choose_base(stored, tag):
        whole = {each["tag"]: each for each in table_files.resolve(stored)}
        facts = table_files.differences(whole[base], facts)
    table_files.resolve(stored | {tag: facts})
    return facts


def write(path: Path, text: str) -> None:
    """A failure leaves no half of a file."""
    draft = path.with_suffix(".draft")
    try:
        draft.write_text(text)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise TableError(f"cannot write {path}: {error.strerror}") from error


def version(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)*", text):
        raise ValueError(text)
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a tree of NVIDIA's open-gpu-kernel-modules")
    parser.add_argument("--into", type=Path, metavar="FOLDER", help="write there, not in abi/")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--from",
        dest="first_version",
        type=version,
        metavar="VERSION",
        help="the table also covers the earlier versions of its branch, from this one on",
    )
    choice.add_argument(
        "--full", action="store_true", help="keep the facts that no process can use; needs --into"
    )
    args = parser.parse_args()
    args.into = args.into or table_files.ABI
    if args.full and args.into.resolve() == table_files.ABI:
        parser.error("--full needs --into with a folder other than abi/")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        if not args.into.is_dir():
            raise TableError(f"{args.into} is not a folder")
        facts = read_facts(SourceTree(args.folder))
        if not args.full:
            facts = to_store(cut(facts), args.into, args.first_version)
        path = args.into / f"{facts['tag']}.json"
        write(path, table_files.render(facts))
    except (SourceError, TableError) as error:
        sys.exit(f"extract.py: {error}")
    print(path, *([f"(differences from {facts['base']})"] if "base" in facts else []))


if __name__ == "__main__":
    main()
