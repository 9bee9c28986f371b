# SPDX-License-Identifier: MIT
"""The stand-in NVML's settings, and the faults of single calls, as nvidia-ml-py sees them."""

import pytest

from support.running import wait_until
from support.sim_session import INVALID_ARGUMENT, NOT_SUPPORTED, Session

nvml = pytest.importorskip("pynvml")

NO_PERMISSION = f"error {nvml.NVML_ERROR_NO_PERMISSION}"
IN_USE = f"error {nvml.NVML_ERROR_IN_USE}"
TDP, UNLIMITED = nvml.NVML_CLOCK_LIMIT_ID_TDP, nvml.NVML_CLOCK_LIMIT_ID_UNLIMITED
LIMIT = "PowerManagementLimit"


def change(session, name, *arguments, index=0):
    return session(f"nvmlDeviceSet{name}(gpu({index}), {', '.join(map(str, arguments))})")


def close_and_open(session, fault=None):
    session("nvmlShutdown()")
    if fault:
        session.fault(fault)
    session("nvmlInit()")


def test_a_power_limit_caps_the_power_and_lowers_the_clock(build):
    with Session(build, faults=["load:percent=100"], admin=True) as session:
        clock = session.get("ClockInfo", 0, 0)
        assert change(session, LIMIT, 199_999) == INVALID_ARGUMENT
        assert change(session, LIMIT, 700_001) == INVALID_ARGUMENT
        assert change(session, LIMIT, 500_000) is None
        assert session.get(LIMIT) == session.get("EnforcedPowerLimit") == 500_000
        assert session.get("PowerUsage") == 500_000
        assert session.get("ClockInfo", 0, 0) < clock
        assert session.get("CurrentClocksEventReasons") == nvml.nvmlClocksEventReasonSwPowerCap
        assert session.get(LIMIT, 1) == 700_000


def test_only_an_administrator_changes_anything(build):
    changes = {
        LIMIT: [200_000],
        "GpuLockedClocks": [900, 900],
        "MemoryLockedClocks": [1215, 1215],
        "ApplicationsClocks": [1215, 1410],
        **dict.fromkeys(["PersistenceMode", "ComputeMode", "EccMode", "AccountingMode"], (0,)),
        "MigMode": [1],
    }
    with Session(build, "a100") as session:
        assert {change(session, name, *values) for name, values in changes.items()} == {
            NO_PERMISSION
        }


def test_locked_clocks_hold_until_they_are_reset(build):
    with Session(build, "rtx4090", faults=["load:percent=100"], admin=True) as session:
        before = [session.get("ClockInfo", 0, clock) for clock in (0, 2)]
        for wrong in [(1200, 900), (TDP, 1200), (900, UNLIMITED)]:
            assert change(session, "GpuLockedClocks", *wrong) == INVALID_ARGUMENT
        assert change(session, "GpuLockedClocks", 900, 1200) is None
        assert change(session, "MemoryLockedClocks", 405, 5001) is None
        assert [session.get("ClockInfo", 0, clock) for clock in (0, 2)] == [1200, 5001]
        assert change(session, "GpuLockedClocks", TDP, TDP) is None
        assert 1200 < session.get("ClockInfo", 0, 0) < before[0]
        session("nvmlDeviceResetGpuLockedClocks(gpu(0))")
        session("nvmlDeviceResetMemoryLockedClocks(gpu(0))")
        assert [session.get("ClockInfo", 0, clock) for clock in (0, 2)] == before
        assert change(session, "EccMode", 1) == NOT_SUPPORTED
        assert change(session, "ComputeMode", 1) == NOT_SUPPORTED


@pytest.mark.parametrize("persistent", [False, True])
def test_a_gpu_that_stops_keeps_only_its_compute_mode(build, persistent):
    with Session(build, "passthrough", admin=True) as session:
        change(session, "PersistenceMode", int(persistent))
        change(session, LIMIT, 300_000)
        change(session, "ComputeMode", 3)
        close_and_open(session)
        assert session.get(LIMIT) == (300_000 if persistent else 700_000)
        assert session.get("PersistenceMode") == persistent
        assert session.get("ComputeMode") == 3
        close_and_open(session, "reload")
        assert [session.get(name) for name in (LIMIT, "ComputeMode")] == [700_000, 0]


def test_the_ecc_mode_is_pending_until_a_reset(build):
    with Session(build, "t4", admin=True) as session:
        for mode in (0, 1):
            change(session, "EccMode", mode)
            close_and_open(session, "reload")
            assert session.get("EccMode") == [1 - mode, mode]
            close_and_open(session, "reset:gpu=0")
            assert session.get("EccMode") == [mode, mode]
            assert session.get("TotalEccErrors", 0, 0, 0) == (0 if mode else NOT_SUPPORTED)


@pytest.mark.parametrize(("machine", "pending"), [("a100", 1), ("passthrough", 0)])
def test_another_client_keeps_mig_from_starting(build, machine, pending):
    with Session(build, machine, admin=True) as session:
        fd = session("os.open('/dev/nvidia0', os.O_RDWR)")
        assert change(session, "MigMode", 1) == nvml.NVML_ERROR_IN_USE
        assert session.get("MigMode") == [0, pending]
        session(f"os.close({fd})")
        close_and_open(session)
        assert change(session, "MigMode", 1) == nvml.NVML_SUCCESS
        assert session.get("MigMode") == [1, 1]
        assert session.get("UtilizationRates") == NOT_SUPPORTED
        assert change(session, "ComputeMode", 3) == NOT_SUPPORTED
        # Only Ampere stores the mode on the board.
        close_and_open(session, "reload")
        assert session.get("MigMode") == [pending, pending]


def test_a_gpu_that_drains_is_not_listed(build):
    with Session(build, "a100", admin=True) as session:
        drain = "nvmlDeviceModifyDrainState(pci, {})".format
        session("globals().update(pci=nvmlDeviceGetPciInfo(gpu(0)))")
        assert session(drain(1)) == IN_USE
        change(session, "PersistenceMode", 0)
        assert session(drain(1)) is None
        close_and_open(session)
        assert session("nvmlDeviceGetCount(), nvmlDeviceQueryDrainState(pci)") == [0, 1]
        assert session(drain(0)) is None
        close_and_open(session)
        assert session("nvmlDeviceGetCount()") == 1


def test_chosen_calls_fail_before_or_after_their_effect_or_do_nothing(build):
    faults = ["n=2,code=10", "n=3,late", "n=4,count=2,no-effect"]
    faults = [f"fail-call:call=nvmlDeviceSet{LIMIT},gpu=1,{fault}" for fault in faults]
    with Session(build, "slurm", faults=faults, admin=True) as session:
        outcomes = []
        for watts in range(201, 207):
            assert change(session, LIMIT, 300_000) is None
            result = change(session, LIMIT, watts * 1000, index=1)
            outcomes.append((result, session.get(LIMIT, 1) // 1000))
    assert outcomes == [
        *[(None, 201), ("error 10", 201), ("error 999", 203)],
        *[(None, 203), (None, 203), (None, 206)],
    ]
    assert session.stats["fail_call_fired"] == 1


def test_one_change_hangs_until_the_fault_is_cleared(build):
    with Session(build, faults=["hang:gpu=all,call=changes,n=2"], admin=True) as session:
        assert change(session, "ComputeMode", 3) is None
        session(f"threading.Thread(target=nvmlDeviceSet{LIMIT}, args=(gpu(0), 300_000)).start()")
        session("time.sleep(0.1)")
        assert session.get(LIMIT) == 700_000
        session.fault("clear")
        wait_until(lambda: session.get(LIMIT) == 300_000)


def test_application_clocks_must_be_supported_and_are_withdrawn_from_590(build):
    with Session(build, "a100", faults=["load:percent=100"], admin=True) as session:
        before = session.get("ClockInfo", 0, 0)
        assert change(session, "ApplicationsClocks", 1215, 901) == INVALID_ARGUMENT
        assert change(session, "ApplicationsClocks", 1215, 900) is None
        assert session.get("ApplicationsClock", 0, 0) == session.get("ClockInfo", 0, 0) == 900
        session("nvmlDeviceResetApplicationsClocks(gpu(0))")
        assert session.get("ClockInfo", 0, 0) == before
        assert change(session, "AccountingMode", 1) is None
        assert session.get("AccountingMode") == 1
    with Session(build, "a100", "590.48.01", admin=True) as session:
        result = change(session, "ApplicationsClocks", 1215, 900)
        assert result == f"error {nvml.NVML_ERROR_DEPRECATED}"
