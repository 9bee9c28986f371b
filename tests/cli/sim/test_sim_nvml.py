# SPDX-License-Identifier: MIT
"""How the simulator's stand-in NVML behaves, as nvidia-ml-py sees it."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from support.paths import ROOT
from support.sim_session import INVALID_ARGUMENT, LOST, NOT_FOUND, NOT_SUPPORTED, Session

nvml = pytest.importorskip("pynvml")

UNINITIALIZED = f"error {nvml.NVML_ERROR_UNINITIALIZED}"
# Faults count GPUs in PCI order. This is gpu=2 of the default machine.
THIRD_GPU = "nvmlDeviceGetHandleByPciBusId('0000:4c:00.0')"


def tool_output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports(build):
    listing = tool_output("nm", "-D", "--defined-only", build / "sim/vendor/libnvidia-ml.so.1")
    return {line.split()[-1] for line in listing.splitlines()}


def test_it_exports_only_functions_of_nvml_h(build):
    headers = list(Path(nvml.__file__).parent.glob("nvidia/*/include/nvml.h"))
    if not headers:
        pytest.skip("needs the package nvidia-nvml-dev")
    declared = set(re.findall(r"DECLDIR[^(\n]*\b(nvml\w+) ?\(", headers[0].read_text()))
    assert {"nvmlInit_v2", "nvmlDeviceGetPowerUsage"} <= exports(build) <= declared


def test_the_nvml_error_fault_can_name_every_export(build):
    table = (ROOT / "sim/machine/nvml_calls.h").read_text()
    unversioned = {re.sub(r"_v\d$", "", name) for name in exports(build)}
    assert set(re.findall(r'"(nvml\w+)"', table)) == unversioned - {"nvmlErrorString"}


def test_it_needs_no_sanitizer(build):
    libraries = [path for path in (build / "sim/vendor").glob("*.so*") if path.is_file()]
    assert libraries
    for path in libraries:
        assert not re.search(r"__(a|ub|t)san", tool_output("nm", "-D", path))


def test_it_is_installed_under_the_drivers_names(build):
    with Session(build, driver="550.163.01") as session:
        (mapped,) = set(re.findall(rb"/\S*libnvidia-ml\S*", session.read("/proc/self/maps")))
        folder = session("os.environ['LD_LIBRARY_PATH']").split(":")[0]
        assert session(f"os.readlink('{folder}/libnvidia-ml.so')") == "libnvidia-ml.so.1"
        assert session(f"os.readlink('{folder}/libnvidia-ml.so.1')") == "libnvidia-ml.so.550.163.01"
        assert session("nvmlSystemGetNVMLVersion()") == "12.550.163.01"
        assert mapped.decode() == session(f"os.path.realpath('{folder}/libnvidia-ml.so')")


@pytest.mark.parametrize(
    ("driver", "count"), [("470.256.02", 1), ("525.147.05", 2), ("535.288.01", 3), ("570.86", 4)]
)
def test_older_drivers_lack_newer_functions(build, driver, count):
    names = [
        "CurrentClocksThrottleReasons",
        "MemoryInfo_v2",
        "CurrentClocksEventReasons",
        "TemperatureV",
    ]
    with Session(build, driver=driver) as session:
        library = "ctypes.CDLL('libnvidia-ml.so.1')"
        present = [name for name in names if session(f"hasattr({library}, 'nvmlDeviceGet{name}')")]
    assert present == names[:count]


def test_it_stays_started_until_the_last_shutdown(build):
    with Session(build) as session:
        session("nvmlInit()")
        assert session("nvmlShutdown()") is None
        assert session("nvmlDeviceGetCount()") == 8
        assert session("nvmlShutdown()") is None
        assert session("nvmlDeviceGetCount()") == UNINITIALIZED
        assert session("nvmlShutdown()") == UNINITIALIZED
        session("nvmlInit()")
        assert session.get("Index", 7) == 7


def test_bad_arguments_are_refused(build):
    with Session(build) as session:
        assert session("gpu(8)") == INVALID_ARGUMENT
        assert session("nvmlDeviceGetName(ctypes.c_void_p(8))") == INVALID_ARGUMENT
        assert session.get("ClockInfo", 0, nvml.NVML_CLOCK_COUNT) == INVALID_ARGUMENT
        assert session.get("NvLinkState", 0, nvml.NVML_NVLINK_MAX_LINKS) == INVALID_ARGUMENT
        assert session("nvmlDeviceGetHandleByUUID('GPU-0')") == NOT_FOUND
        assert session("nvmlDeviceGetHandleByPciBusId('0000:01:00.0')") == NOT_FOUND
        assert session("field(gpu(0), 9999)") == NOT_SUPPORTED
        library = "ctypes.CDLL('libnvidia-ml.so.1')"
        short = f"{library}.nvmlDeviceGetName(gpu(0), ctypes.create_string_buffer(4), 4)"
        assert session(short) == nvml.NVML_ERROR_INSUFFICIENT_SIZE
        null = f"{library}.nvmlDeviceGetPowerUsage(gpu(0), None)"
        assert session(null) == nvml.NVML_ERROR_INVALID_ARGUMENT


def test_a_gpu_is_found_by_uuid_and_by_address(build):
    with Session(build) as session:
        uuid, address = session.get("UUID", 3), session.get("PciInfo", 3)["busId"]
        assert session(f"nvmlDeviceGetIndex(nvmlDeviceGetHandleByUUID({uuid!r}))") == 3
        assert session(f"nvmlDeviceGetIndex(nvmlDeviceGetHandleByPciBusId({address!r}))") == 3


@pytest.mark.parametrize("direction", [nvml.NVML_PCIE_UTIL_TX_BYTES, nvml.NVML_PCIE_UTIL_RX_BYTES])
def test_pcie_throughput_blocks_for_its_window(build, direction):
    with Session(build) as session:
        call = f"nvmlDeviceGetPcieThroughput(gpu(0), {direction})"
        before, rate, after = session(f"[time.monotonic_ns(), {call}, time.monotonic_ns()]")
    assert after - before >= 20_000_000
    assert rate > 0


@pytest.mark.parametrize(("flags", "opens"), [(0, 8), (nvml.NVML_INIT_FLAG_NO_ATTACH, 0)])
def test_init_opens_every_gpu_unless_told_not_to(build, flags, opens):
    with Session(build, init=False) as session:
        assert session(f"nvmlInitWithFlags({flags})") is None
    assert session.stats["gpu_opens"] == opens


def test_calls_are_counted(build):
    def calls(count):
        with Session(build) as session:
            session(f"[nvmlDeviceGetPowerUsage(d) for d in [gpu(0)] * {count}]")
        return session.stats["nvml_calls"]

    assert calls(25) - calls(0) == 25


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("no-nvml", nvml.NVML_ERROR_LIBRARY_NOT_FOUND),
        ("nvml-mismatch", nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH),
        ("eperm", nvml.NVML_ERROR_UNKNOWN),
        ("no-driver", nvml.NVML_ERROR_DRIVER_NOT_LOADED),
        ("no-nodes", nvml.NVML_ERROR_DRIVER_NOT_LOADED),
        ("nvml-error:call=nvmlInit,code=4", nvml.NVML_ERROR_NO_PERMISSION),
    ],
)
def test_init_fails_until_the_fault_is_cleared(build, fault, code):
    with Session(build, faults=[fault], init=False) as session:
        assert session("nvmlInit()") == f"error {code}"
        session.fault("clear")
        assert session("nvmlInit()") is None
        assert session("nvmlDeviceGetCount()") == 8


@pytest.mark.parametrize("call", ["MemoryInfo", "BAR1MemoryInfo", "ComputeRunningProcesses"])
def test_the_figures_of_a_whole_mig_gpu_need_the_monitor_capability(build, call):
    denied = f"error {nvml.NVML_ERROR_NO_PERMISSION}"
    instance = "nvmlDeviceGetMigDeviceHandleByIndex(nvmlDeviceGetHandleByIndex(0), 0)"
    with Session(build, "a100-mig", faults=["no-mig-monitor"]) as session:
        assert session.get(call) == denied
        assert session(f"bool(nvmlDeviceGet{call}({instance}))") is True
        session.fault("clear")
        assert session.get(call) != denied
    with Session(build, "a100", faults=["no-mig-monitor"]) as session:
        assert session.get(call) != denied


def test_an_injected_error_hits_one_function(build):
    with Session(build, faults=["nvml-error:call=nvmlDeviceGetMemoryInfo,code=10"]) as session:
        assert session.get("MemoryInfo") == "error 10"
        assert session.get("MemoryInfo", 0, "nvmlMemory_v2") == "error 10"
        assert session.get("BAR1MemoryInfo")["bar1Total"] > 0


def test_a_lost_gpu_is_counted_but_has_no_handle(build):
    with Session(build, faults=["lost:gpu=2"]) as session:
        assert session("nvmlDeviceGetCount()") == 8
        assert session(THIRD_GPU) == LOST
        assert [session.get("Name", index) for index in range(8)].count(LOST) == 1


def test_a_gpu_lost_in_use_fails_on_its_old_handle(build):
    with Session(build) as session:
        assert session(f"nvmlDeviceGetPowerUsage(held := {THIRD_GPU})") > 0
        session.fault("lost:gpu=2")
        assert session("nvmlDeviceGetPowerUsage(held)") == LOST
        assert session.get("PowerUsage") > 0


def start_thread(session, call):
    session(f"(thread := threading.Thread(target=lambda: {call})).start()")


def thread_ends(session, seconds):
    return not session(f"thread.join({seconds}) or thread.is_alive()")


def test_a_hung_gpu_holds_its_own_calls_only(build):
    with Session(build) as session:
        session.fault("hang:gpu=2")
        start_thread(session, f"nvmlDeviceGetPowerUsage({THIRD_GPU})")
        assert not thread_ends(session, 0.2)
        assert session.get("PowerUsage") > 0
        session.fault("clear")
        assert thread_ends(session, 30)


def test_a_hung_gpu_holds_init(build):
    with Session(build, faults=["hang:gpu=2"], init=False) as session:
        start_thread(session, "nvmlInit()")
        assert not thread_ends(session, 0.2)
        session.fault("clear")
        assert thread_ends(session, 30)
        assert session("nvmlDeviceGetCount()") == 8


@pytest.mark.parametrize(("machine", "faults"), [("laptop", []), ("rtx4090", ["asleep:gpu=0"])])
def test_init_wakes_a_sleeping_gpu_and_shutdown_lets_it_sleep(build, machine, faults):
    status = "/sys/bus/pci/devices/0000:01:00.0/power/runtime_status"
    with Session(build, machine, faults=faults, init=False) as session:
        assert session.read(status) == b"suspended\n"
        session("nvmlInit()")
        assert session.read(status) == b"active\n"
        session("nvmlShutdown()")
        for _ in range(300):
            if session.read(status) == b"suspended\n":
                break
            time.sleep(0.1)
        assert session.read(status) == b"suspended\n"


def test_skew_moves_readings_far_from_the_drivers(build):
    def readings():
        memory = session.get("MemoryInfo")
        sensors = [session.get("ClockInfo", 0, 0), session.get("Temperature", 0, 0)]
        return [session.get("PowerUsage"), *sensors, memory["total"], memory["used"]]

    with Session(build, faults=["steady"]) as session:
        true = readings()
        session.fault("nvml-skew")
        assert all(skewed >= 2 * value for skewed, value in zip(readings(), true, strict=True))
