# SPDX-License-Identifier: MIT
"""Watching is free: it loads no driver, blocks no unbind, and keeps off the driver's locks."""

import re
import signal
import subprocess
import time

import pytest

from support.disks import disk_environment
from support.running import wait_until
from support.served import Served

FIELDS = "--fields=index,state,power_mw,energy_counter_mj,mem_total_bytes"
POWER = f"sample power -i 100ms --deadline=30s {FIELDS}"


def is_whole(tick):
    return not any(row.get("missing") for row in tick)


@pytest.mark.parametrize("fault", ["module-unloaded", "probe-failed"])
def test_no_command_loads_the_driver(live, fault):
    run = live(faults=[fault])
    server = Served(run)
    for line in (
        *("gpu list", "gpu info", "gpu info --source=nvml", "sample all -n 1", "process list"),
        *("health", "selftest", "smi -L", "mem alloc -d 0 --size=1M", "energy -- true"),
        *("sample all --start-deadline=300ms", "gsp firmware", "resserve suspend --pid=1"),
    ):
        result = run.attempt(line)
        assert (result.status, "waiting" in result.err) == (9, "deadline" in line), line
    assert server.metrics().value("rmtool_driver_up") == 0
    assert run.stats()["module_loads"] == 0
    run.fault("clear")
    server.until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)


# Like NVIDIA's OpenCL driver, this library opens the control node as it is loaded.
STAND_IN = b"""#include <fcntl.h>
__attribute__((constructor)) void start(void) { open("/dev/nvidiactl", O_RDWR); }
"""


def test_nor_does_nvidias_opencl_driver(rmtool, build, tmp_path):
    disk_environment(build)
    library = tmp_path / "stand-in.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=STAND_IN, check=True)
    (tmp_path / "nvidia.icd").write_text(f"{library}\n")
    refused, named = (
        rmtool.shell(f"OCL_ICD_VENDORS={path} rmtool vram devices", faults=["module-unloaded"])
        for path in (tmp_path, tmp_path / "nvidia.icd")
    )
    assert (refused.status, refused.stats["module_loads"]) == (9, 0)
    assert "would load NVIDIA's driver" in refused.err
    assert named.stats["module_loads"] == 1


def test_a_stream_waits_for_a_driver_that_comes_late(rmtool):
    with rmtool.stream(POWER, machine="t4", faults=["module-unloaded"]) as stream:
        wait_until(lambda: "waiting for it" in "".join(stream.messages))
        stream.inside("rmtool sim fault clear")
        stream.until(is_whole)
        assert stream.finish()[1] == 0


@pytest.mark.parametrize("driver", ["570.211.01", "580.142", "610.57.04"])
@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_a_stream_lets_go_for_an_unbind_and_comes_back_with_the_gpu(rmtool, source, driver):
    with rmtool.stream(f"{POWER} -d 0,1 --source={source}", gpus=2, driver=driver) as stream:
        stream.until(is_whole)
        stream.inside("rmtool sim fault unbind:gpu=1")
        wait_until(lambda: stream.stats()["unbinds_waiting"] == 0)
        stream.until(lambda tick: is_whole(tick[:1]) and tick[1]["state"] == "lost")
        assert "being unbound" in "".join(stream.messages)
        stream.inside("rmtool sim fault clear")
        stream.until(is_whole)


def test_nvml_lets_go_of_a_gpu_that_was_not_even_chosen(rmtool):
    with rmtool.stream(f"{POWER} -d 0") as stream:
        stream.until(is_whole)
        stream.inside("rmtool sim fault unbind:gpu=5")
        wait_until(lambda: stream.stats()["unbinds_waiting"] == 0)
        wait_until(lambda: stream.stats()["nvml_inits"] == 2)
        stream.until(is_whole)
        assert stream.finish()[1] == 0


@pytest.mark.parametrize("line", ["xid list --follow", "gsp rpc-stats --interval=30s"])
def test_other_streams_let_go_too(live, line):
    run = live(admin=True)
    run.start(line)
    wait_until(lambda: run.stats()["objects_left"] >= 3)
    run.fault("unbind:gpu=0")
    wait_until(lambda: run.stats()["unbinds_waiting"] == 0)


@pytest.mark.parametrize("driver", ["535.288.01", "580.142"])
def test_the_server_lets_go_for_an_unbind_without_calling_the_gpu_sick(live, driver):
    run = live("h100-x8", driver=driver)
    server = Served(run)
    server.until(lambda metrics: len(metrics.find("rmtool_gpu_energy_joules_total")) == 8)
    run.fault("unbind:gpu=3")
    states = set()

    def has_gone(metrics):
        states.update(metrics.states())
        return metrics.states() == ["ok"] * 7

    server.until(has_gone)
    assert run.stats()["unbinds_waiting"] == 0
    assert states <= {"ok", "released", "starting"}
    run.fault("clear")
    server.until(lambda metrics: metrics.states() == ["ok"] * 8)


def test_a_refused_control_is_asked_ever_more_seldom(rmtool):
    faults = ["rm-error:call=NV2080_CTRL_CMD_FB_GET_INFO"]
    line = "sample all -i 10ms --source=rm --fields=mem_free_bytes --deadline=30s"
    with rmtool.stream(line, machine="t4", driver="535.288.01", faults=faults) as stream:
        for _ in range(300):
            assert stream.tick()[0]["missing"] == {"mem_free_bytes": "read_error"}
        assert stream.stats()["refused_controls"] <= 12
        stream.inside("rmtool sim fault clear")
        stream.until(is_whole)


@pytest.mark.parametrize(
    "line",
    [
        "sample pcie -n 2 -i 600ms",
        "gpu info --fields=pcie_replay_rollovers,remap_banks_max",
        "gpu info --fields=inforom_oem_version,gpu_part_number",
    ],
)
def test_a_vgpu_guest_is_not_asked_what_the_driver_would_log(rmtool, line):
    script = f"rmtool {line} --source=rm >/dev/null && timeout 0.2 cat /dev/kmsg"
    assert rmtool.shell(script, machine="t4", faults=["vgpu-guest"]).out == ""


@pytest.mark.parametrize(("option", "starts"), [("", 1), (",until-init", 2)])
def test_a_handle_that_has_gone_bad_is_renewed(rmtool, option, starts):
    line = "sample all -i 100ms --source=nvml --fields=gpu_utilization_percent,read_errors"
    with rmtool.stream(f"{line} --deadline=30s", machine="t4") as stream:
        stream.until(is_whole)
        stream.inside(f"rmtool sim fault nvml-stale-handle:gpu=0{option}")
        stream.until(lambda tick: tick[0]["read_errors"] and is_whole(tick))
        assert stream.stats()["nvml_inits"] == starts


def test_renewing_a_handle_touches_no_gpu_that_hangs(rmtool):
    fields = "state,gpu_utilization_percent,read_errors"
    line = f"sample all -d 0,3 -i 100ms --source=nvml --fields={fields}"
    with rmtool.stream(line, gpus=2) as stream:
        stream.until(is_whole)
        stream.inside("rmtool sim fault hang:gpu=3")
        stream.until(lambda tick: tick[1]["state"] == "hung")
        stream.inside("rmtool sim fault nvml-stale-handle:gpu=0")
        stream.until(lambda tick: tick[0]["read_errors"] and is_whole(tick[:1]))


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_a_slow_nvml_call_costs_only_its_field(rmtool, source):
    faults = ["slow-call:call=nvmlDeviceGetTotalEnergyConsumption,ms=60000"]
    fields = "state,energy_counter_mj,sm_clock_max_mhz,persistence_enabled,pcie_tx_kbps"
    line = f"gpu info -d 0 --source={source} --fields={fields}"
    (row,) = rmtool.json(line, status=15 if source == "nvml" else 0, faults=faults).rows
    assert (row["state"], row["missing"]) == ("ok", {"energy_counter_mj": "timeout"})
    with rmtool.stream(f"{POWER} -d 0", driver="535.288.01") as stream:
        stream.until(is_whole)
        stream.inside(f"rmtool sim fault {faults[0]}")
        stream.until(lambda tick: tick[0]["energy_counter_mj"] is None)
        for _ in range(5):
            stream.until(lambda tick: set(tick[0]["missing"]) == {"energy_counter_mj"})


def test_a_slow_control_costs_neither_the_page_nor_what_came_before_it(rmtool):
    faults = ["slow-call:call=NV2080_CTRL_CMD_NVLINK_GET_NVLINK_STATUS,ms=60000"]
    line = "gpu info -d 0 --source=rm --fields=state,power_mw,mem_total_bytes,nvlink_active_links"
    (row,) = rmtool.json(line, status=15, faults=faults).rows
    assert (row["state"], row["missing"]) == ("ok", {"nvlink_active_links": "timeout"})


@pytest.mark.parametrize("driver", ["535.288.01", "580.142", "610.57.04"])
def test_the_server_keeps_off_the_locks_and_still_sees_a_new_process(live, driver):
    run = live("h100-x8", driver=driver, faults=["steady"])
    server = Served(run)
    server.until(lambda metrics: len(metrics.find("rmtool_gpu_processes")) == 8)
    time.sleep(1)
    began, before = time.monotonic(), run.stats()["all_gpu_lock_calls"]
    time.sleep(3)
    calls = run.stats()["all_gpu_lock_calls"] - before
    # A call that was due before the count began may fall into it.
    assert calls <= 2 * (time.monotonic() - began) + 2
    assert server.metrics().value("rmtool_gpu_processes", gpu=7) == 1
    run.fault("process:gpu=7,pid=4100001,mib=100,util=9")
    server.until(lambda metrics: metrics.value("rmtool_gpu_processes", gpu=7) == 2)
    server.signal(signal.SIGTERM)


def test_the_page_gives_each_jobs_use_where_the_ring_is_refused(live):
    ring = "rm-error:call=NV2080_CTRL_CMD_PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2"
    jobs = [f"process:gpu=0,pid=41000{u},mib=9,util={u},cgroup=/slurm/job_{u}" for u in (20, 60)]
    server = Served(live(driver="610.57.04", faults=["steady", ring, *jobs]))
    right = {"20": pytest.approx(0.2, abs=0.08), "60": pytest.approx(0.6, abs=0.08)}
    server.until(lambda metrics: metrics.by("slurm_job", "rmtool_job_utilization_ratio") == right)


@pytest.mark.parametrize("faults", [[], ["stale-page"]])
def test_a_single_reading_of_a_quiet_desktop_does_not_wait_for_the_page(rmtool, faults):
    line = "gpu info --fields=power_mw,temperature_c,gpu_utilization_percent"
    setting = {"machine": "rtx4090", "faults": ["steady", "frozen-page", *faults]}
    (row,) = rmtool.json(line, **setting).rows
    (reference,) = rmtool.json(f"{line} --source=rm", machine="rtx4090", faults=["steady"]).rows
    assert set(reference.pop("sources").values()) == {"page"}
    assert "page" not in row.pop("sources").values()
    assert row == reference


@pytest.fixture
def two_desktop_cards(shared, tmp_path):
    text = (shared / "captures/smi-xml/rtx3080-595.xml").read_text()
    text = text.replace("<persistence_mode>Disabled", "<persistence_mode>Enabled")
    first = re.search("<gpu .*</gpu>", text, re.DOTALL)[0]
    second = re.sub(r"<minor_number>\d+", "<minor_number>9", first)
    second = re.sub(r"GPU-\w{8}", "GPU-22222222", re.sub(r"0{8}:\w\w:", "00000000:F0:", second))
    path = tmp_path / "two.xml"
    path.write_text(text.replace(first, first + second))
    return path


@pytest.mark.parametrize(("faults", "starts"), [([], 1), (["slow-start:ms=1,gpu=1"], 0)])
def test_but_it_starts_no_other_gpu_for_that(rmtool, two_desktop_cards, faults, starts):
    line = "gpu info -d 0 --fields=power_mw"
    result = rmtool.json(line, machine=two_desktop_cards, faults=faults)
    assert result.stats["nvml_inits"] == starts


@pytest.mark.parametrize("line", ["gpu list", "gpu info", "health", "process list", "smi -L"])
def test_a_laptops_gpu_sleeps_on(rmtool, line):
    assert rmtool(line, machine="laptop").stats["wakeups"] == 0
