# SPDX-License-Identifier: MIT
"""Cut the facts that a process can use from a full ABI extraction."""

from locks import control_locks
from table_files import Facts

# Families of constants about displays, legacy escapes and the driver's own journal.
UNUSED_PREFIXES = (
    "NV2080_CTRL_NOCAT_",
    "NV2080_NOCAT_",
    "NV2080_INTR_",
    "NVOS03_",
    "NVOS20_",
    "NVOS30_",
    "NVOS38_",
    "NVPOWERSTATE_",
    "NV0000_CTRL_SLI_",
)


def is_reachable(control: Facts) -> bool:
    """Unexported and internal controls get the same refusal as unknown ones."""
    if control["exported"]:
        return bool(control["priv"] != "internal")
    return "shim" in control or "passthrough" in control


def without(entry: Facts, *keys: str) -> Facts:
    return {key: value for key, value in entry.items() if key not in keys}


def used(section: Facts) -> Facts:
    return {name: fact for name, fact in section.items() if not name.startswith(UNUSED_PREFIXES)}


def cut(full: Facts) -> Facts:
    """Sections are sorted by name, so that two tables differ only where their facts do."""
    sections = {
        "escapes": {name: e for name, e in full["escapes"].items() if e["handled"]},
        "status": full["status"],
        "classes": full["classes"],
        "other_class_names": full["other_class_names"],
        "controls": {
            name: without(control, "flags", "flags_by_owner", "handler") | control_locks(full, name)
            for name, control in full["controls"].items()
            if is_reachable(control)
        },
        "aliases": full["aliases"],
        "structs": {name: without(layout, "align") for name, layout in full["structs"].items()},
        "constants": used(full["constants"]),
        "bitfields": used(full["bitfields"]),
        "caps": full["caps"],
    }
    in_order = {key: dict(sorted(section.items())) for key, section in sections.items()}
    return {"schema": full["schema"], "tag": full["tag"]} | in_order
