#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Write the table of a driver into abi/, from its source tree. The tree is only parsed."""

import argparse
import sys
from pathlib import Path

import table_files
from cut import cut
from source_tree import SourceError, SourceTree
from table_files import Facts, TableError, branch_of, version_key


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


def place(facts: Facts, stored: dict[str, Facts], first_version: str | None) -> dict[str, Facts]:
    """The files to write: the new table, and those that are stored as differences from it."""
    tag = facts["tag"]
    if first_version := first_version or stored.get(tag, {}).get("from"):
        facts = {"schema": facts["schema"], "tag": tag, "from": first_version} | facts
    whole = table_files.with_bases(stored)
    base = choose_base(stored, tag)
    files = {tag: table_files.differences(whole[base], facts) if base else facts}
    for other, differences in stored.items():
        if differences.get("base") == tag and "basis" not in differences:
            files[other] = table_files.differences(facts, whole[other])
    return files


def describe_range(drivers: list[Facts], tag: str) -> str:
    index = [facts["tag"] for facts in drivers].index(tag)
    branch = branch_of(drivers[index])
    later = [facts["from"] for facts in drivers[index + 1 :] if branch_of(facts) == branch]
    end = f"before {later[0]}" if later else "the end of its branch"
    return f"covers {drivers[index]['from']} to {end}"


def add_table(facts: Facts, folder: Path, first_version: str | None) -> str:
    stored = table_files.read_tables(folder.glob("*.json"))
    files = place(facts, stored, first_version)
    # This also refuses ranges that overlap, before anything is written.
    summary = describe_range(table_files.resolve(stored | files), facts["tag"])
    for tag, table in files.items():
        write(folder / f"{tag}.json", table_files.render(table))
    base = files[facts["tag"]].get("base")
    return f"{summary}, as its differences from {base}" if base else summary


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
    if not table_files.VERSION.fullmatch(text):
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
        path = args.into / f"{facts['tag']}.json"
        if args.full:
            write(path, table_files.render(facts))
            print(path)
        else:
            print(path, add_table(cut(facts), args.into, args.first_version))
    except (SourceError, TableError) as error:
        sys.exit(f"extract.py: {error}")


if __name__ == "__main__":
    main()
