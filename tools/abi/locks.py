# SPDX-License-Identifier: MIT
"""Which locks RM takes around a call, with default settings and GSP firmware on every GPU.

A handler may take further locks itself, and a cached answer needs none. The rules are those of
rmapi/control.c, resource.c, alloc_free.c and client.c, and are the same from 535 to 610.
"""

from collections.abc import Collection

from table_files import Facts


def class_locks(flags: Collection[str], is_client: bool) -> Facts:
    """`flags` names the class's RS_FLAGS bits, without that prefix."""

    def gpu_locks(step: str) -> str:
        # A client's constructor and destructor lock every GPU, whatever the flags say.
        if is_client or f"ACQUIRE_GPUS_LOCK_ON_{step}" in flags:
            return "all"
        if f"ACQUIRE_GPU_GROUP_LOCK_ON_{step}" in flags or "ALLOC_RPC_TO_PHYS_RM" in flags:
            return "device"
        return "none"

    return {"alloc_locks": gpu_locks("ALLOC"), "free_locks": gpu_locks("FREE")}


def exported_control_locks(flags: Collection[str], is_found_early: bool) -> Facts:
    # A call to the firmware needs its own GPU's lock, even where the flags ask for none.
    if "ROUTE_TO_PHYSICAL" in flags:
        gpu_locks = "device"
    elif "NO_GPUS_LOCK" in flags:
        gpu_locks = "none"
    else:
        gpu_locks = "device" if "GPU_LOCK_DEVICE_ONLY" in flags else "all"

    if is_found_early and "NO_API_LOCK" in flags:
        api_lock = "none"
    elif is_found_early and ("API_LOCK_READONLY" in flags or "ROUTE_TO_PHYSICAL" in flags):
        api_lock = "read"
    else:
        api_lock = "write"
    return {"gpu_locks": gpu_locks, "api_lock": api_lock}


def control_locks(full: Facts, name: str) -> Facts:
    """The locks of a control that a process can reach, from a full extraction."""
    control = full["controls"][name]
    if control.get("shim"):
        return control_locks(full, f"{name}_V2")
    if "passthrough" in control:
        return {"gpu_locks": "device", "api_lock": "read"}
    flags = {flag for flag, bit in full["control_flag_bits"].items() if control["flags"] & bit}
    # RM picks the API lock before it knows the object. It looks for the flags only in the class
    # that the control's number names, and not in that class's bases.
    is_found_early = any(
        entry["id"] == control["id"] >> 16 and entry["impl"] in control["on"]
        for entry in full["classes"].values()
    )
    return exported_control_locks(flags, is_found_early)
