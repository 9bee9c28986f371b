# SPDX-License-Identifier: MIT
"""Read and write the files in abi/. docs/new-driver.md describes their format."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Facts = dict[str, Any]

ABI = Path(__file__).resolve().parents[2] / "abi"
VERSION = re.compile(r"[0-9]+(\.[0-9]+)*")
PAGE = "NV00DE_SHARED_DATA"
CONSTANT_SECTIONS = ("status", "other_class_names", "constants")
FACT_SECTIONS = (
    *CONSTANT_SECTIONS,
    *("escapes", "classes", "controls", "aliases", "structs", "bitfields", "caps"),
)


class TableError(Exception):
    """A file in abi/ cannot be used. The message is one line for the user."""


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def branch_of(facts: Facts) -> int:
    return version_key(facts["tag"])[0]


def read(path: Path) -> Any:
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise TableError(f"{path}: {error}") from error


def with_differences(base: Facts, differences: Facts) -> Facts:
    """A null removes a fact. Unchanged facts are shared with `base`, not copied."""
    facts = {key: value for key, value in differences.items() if key != "base"}
    for section in FACT_SECTIONS:
        merged = base[section] | differences.get(section, {})
        for name, fact in differences.get(section, {}).items():
            if fact is None:
                del merged[name]
        facts[section] = merged
    return facts


def differences(base: Facts, facts: Facts) -> Facts:
    stored = {key: value for key, value in facts.items() if key not in FACT_SECTIONS}
    stored["base"] = base["tag"]
    for section in FACT_SECTIONS:
        old, new = base[section], facts[section]
        changed = {name: fact for name, fact in new.items() if old.get(name) != fact}
        changed |= dict.fromkeys(name for name in old if name not in new)
        if changed:
            stored[section] = dict(sorted(changed.items()))
    return stored


def with_bases(stored: dict[str, Facts]) -> dict[str, Facts]:
    whole = {tag: dict(facts) for tag, facts in stored.items() if "base" not in facts}
    while waiting := [facts for tag, facts in stored.items() if tag not in whole]:
        ready = [facts for facts in waiting if facts["base"] in whole]
        if not ready:
            raise TableError("the table {tag} needs {base} as its base".format(**waiting[0]))
        for facts in ready:
            whole[facts["tag"]] = with_differences(whole[facts["base"]], facts)
    return whole


def resolve(stored: dict[str, Facts]) -> list[Facts]:
    """Make whole tables, oldest first, and set `from` to the first version that each covers."""
    whole = with_bases(stored)
    drivers = [whole[tag] for tag in sorted(whole, key=version_key)]
    for before, facts in zip([None, *drivers], drivers, strict=False):
        if not before or branch_of(before) != branch_of(facts):
            facts["from"] = str(branch_of(facts))
            continue
        facts.setdefault("from", facts["tag"])
        first = version_key(facts["from"])
        if not version_key(before["tag"]) < first <= version_key(facts["tag"]):
            raise TableError(
                f"the table {facts['tag']} cannot start at {facts['from']}: "
                f"its range must follow {before['tag']} and take in its own version"
            )
    return drivers


def read_tables(paths: Iterable[Path]) -> dict[str, Facts]:
    stored: dict[str, Facts] = {}
    for path in paths:
        facts = read(path)
        if not isinstance(facts, dict) or not VERSION.fullmatch(str(facts.get("tag"))):
            raise TableError(f"{path} is not a table: it has no version as its tag")
        if "base" not in facts and not facts.keys() >= set(FACT_SECTIONS):
            raise TableError(f"{path} has neither a base nor every section")
        if stored.setdefault(facts["tag"], facts) is not facts:
            raise TableError(f"{path} is a second table of {facts['tag']}")
    return stored


def load(folder: Path = ABI, also: Iterable[Path] = ()) -> list[Facts]:
    """The tables of `folder`, oldest first. They share facts, so copy one before changing it."""
    return resolve(read_tables([*folder.glob("*.json"), *also]))


def group_holds_for(group: Facts, facts: Facts) -> bool:
    """A group's bounds are branches or versions, and include all that begin with them."""
    tag = version_key(facts["tag"])
    first, last = (version_key(str(group.get(bound, facts["tag"]))) for bound in ("from", "to"))
    return first <= tag and tag[: len(last)] <= last


def add_extras(drivers: list[Facts], folder: Path = ABI) -> list[Facts]:
    """The tables with the facts of `folder`/extra, which never overrule their own."""
    groups = [group for path in sorted(folder.glob("extra/*.json")) for group in read(path)]
    extended = []
    for facts in drivers:
        sections: dict[str, Facts] = {section: {} for section in FACT_SECTIONS}
        for source in (*(group for group in groups if group_holds_for(group, facts)), facts):
            for section, merged in sections.items():
                merged.update(source.get(section, {}))
        extended.append(facts | sections)
    return extended


def render(facts: Facts) -> str:
    """One fact a line, so that grep and diff work."""

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    parts = []
    for key, value in facts.items():
        if isinstance(value, dict):
            lines = ",\n".join(f'"{name}":{compact(fact)}' for name, fact in value.items())
            parts.append(f'"{key}":{{\n{lines}\n}}')
        else:
            parts.append(f'"{key}":{compact(value)}')
    return "{\n" + ",\n".join(parts) + "\n}\n"


def write_depfile(path: Path, output: Path, folder: Path) -> None:
    """Tell Ninja that `output` depends on the tables. A new table changes its folder's date."""
    inputs = [folder, *folder.rglob("*"), *Path(__file__).parent.glob("table*.py")]
    names = " ".join(str(name).replace(" ", "\\ ") for name in inputs)
    path.write_text(f"{output}: {names}\n")
