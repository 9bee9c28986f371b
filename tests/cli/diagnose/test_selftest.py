# SPDX-License-Identifier: MIT
"""Each check passes on a healthy machine, and is seen to fail under a matching fault."""

import re
import sys

import pytest

from support.paths import ROOT


def refusal(call):
    return {"faults": [f"rm-error:call={call}"]}


BREAKS = {
    "driver": refusal("NV01_ROOT_CLIENT"),
    "listing": {"faults": ["lost:gpu=0"]},
    "open": refusal("NV20_SUBDEVICE_0"),
    "identity": refusal("NV2080_CTRL_CMD_GPU_GET_GID_INFO"),
    "control_times": refusal("NV2080_CTRL_CMD_GPU_GET_ID"),
    "memory": refusal("NV2080_CTRL_CMD_FB_GET_INFO"),
    "engines": refusal("NV2080_CTRL_CMD_GPU_GET_ENGINE_CLASSLIST"),
    "page_size": {"driver": "999.10"},
    "page_layout": {"driver": "999.10"},
    "page_updates": {"faults": ["frozen-page"]},
    "page_clock": {"faults": ["foreign-stamps"]},
    "utilization_ring": refusal("NV2080_CTRL_CMD_PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2"),
    "nvlink": refusal("NV2080_CTRL_CMD_NVLINK_GET_NVLINK_STATUS"),
    "nvlink_counters": refusal("NV2080_CTRL_CMD_NVLINK_GET_COUNTERS"),
    "ecc_status": refusal("NV2080_CTRL_CMD_GPU_QUERY_ECC_STATUS"),
    "pcie_counters": {"faults": ["pcie-clear"]},
    "gsp_firmware": {"faults": ["firmware:file=stale"]},
    "gsp_history": refusal("NV2080_CTRL_CMD_NVD_GET_DUMP") | {"admin": True},
    "gsp_wpr": refusal("NV2080_CTRL_CMD_FB_GET_WPR_REGION_INFO") | {"admin": True},
    "vgpu": {"machine": "vgpu-host", "faults": ["nvml-mismatch"]},
    "nvml_agrees": {"faults": ["nvml-skew"]},
}

ACTIVE_BREAKS = {
    "rpc_profiler": refusal("NV0000_CTRL_CMD_DIAG_DUMP_RPC"),
    "system_memory": refusal("NV01_MEMORY_SYSTEM"),
    "video_memory": refusal("NV01_MEMORY_LOCAL_USER"),
    "fixed_mapping": refusal("NV_ESC_RM_MAP_MEMORY_DMA"),
    "software_event": refusal("NV2080_CTRL_CMD_EVENT_SET_TRIGGER"),
    "host_semaphore": refusal("NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN"),
    "copy": refusal("HOPPER_DMA_COPY_A"),
    "stop_and_start": refusal("NVA06C_CTRL_CMD_GPFIFO_SCHEDULE"),
    "compute": refusal("HOPPER_COMPUTE_A"),
    "pcie_unit": {"machine": "rtx4090", "faults": ["pcie-clear"]},
    "loaded_nvml_agrees": {"faults": ["nvml-skew"]},
    "cuda_objects": {"faults": ["cuda-error:call=cuptiGetDeviceId,code=999"]},
    "cuda_records": {"faults": ["cupti-drop:count=1"]},
    "encoder": {"machine": "t4", "faults": ["nvenc-limit:count=0"]},
    "suspension": {"faults": ["cuda-error:call=cuCheckpointProcessCheckpoint,code=2"]},
}

# It answers as nvidia-smi does, from nvidia-ml-py.
SMI = """
import sys, pynvml as n
n.nvmlInit()
gpu = n.nvmlDeviceGetHandleByPciBusId(sys.argv[2])
values = {
    "power.draw": f"{n.nvmlDeviceGetPowerUsage(gpu) / 1000:.2f}",
    "clocks.sm": n.nvmlDeviceGetClockInfo(gpu, n.NVML_CLOCK_SM),
    "pstate": f"P{n.nvmlDeviceGetPerformanceState(gpu)}",
    "memory.total": n.nvmlDeviceGetMemoryInfo(gpu).total >> 20,
    "clocks_throttle_reasons.active": f"0x{n.nvmlDeviceGetCurrentClocksEventReasons(gpu):016X}",
}
print(", ".join(str(values.get(name, "[N/A]")) for name in sys.argv[3].split("=")[1].split(",")))
"""


@pytest.fixture
def smi(tmp_path):
    path = tmp_path / "smi"
    path.write_text(f"#!{sys.executable}\n{SMI}")
    path.chmod(0o755)
    return path


def results(rows):
    return {row["check"]: row["result"] for row in rows}


def evidence(row):
    return dict(re.findall(r'(\S+?)=("[^"]*"|\S*)', row["evidence"]))


def test_a_healthy_gpu_passes_every_check_and_leaves_nothing(rmtool, smi):
    result = rmtool.json(f"selftest -d 0 --active --smi={smi}", faults=["steady"], admin=True)
    # The machine's own load hides our copies from its PCIe counter.
    others = {name: outcome for name, outcome in results(result.rows).items() if outcome != "pass"}
    assert others.pop("vgpu") == "skip"
    # An H100 has no encoder, and a migration needs a second GPU.
    assert others.pop("encoder") == others.pop("migration") == "skip"
    # This host has several GPUs.
    assert others.pop("rpc_profiler") == "skip"
    assert others in ({}, {"pcie_unit": "skip"}), result.rows
    expected = [*BREAKS, "smi_agrees", *ACTIVE_BREAKS, "migration"]
    assert list(results(result.rows)) == expected
    assert result.stats["objects_left"] == 0
    documented = (ROOT / "docs/hardware.md").read_text()
    assert [name for name in results(result.rows) if f"`{name}`" not in documented] == []


def test_on_an_idle_gpu_the_pcie_counter_counts_bytes(rmtool):
    (row,) = rmtool.json("selftest --active --check=pcie_unit", machine="a100").rows
    assert row["result"] == "pass"
    measured = [name for name in evidence(row) if name.startswith("rx.")]
    assert 5 <= len(measured) == int(evidence(row)["steps"])


def test_copies_from_a_grace_cpu_say_nothing_of_the_pcie_counter(rmtool, shared):
    machine = shared / "captures/smi-xml/gb200-x4-580.xml"
    (row,) = rmtool.json("selftest -d 0 --active --check=pcie_unit", machine=machine).rows
    assert (row["result"], "do not go over PCIe" in row["why"]) == ("skip", True)


@pytest.mark.parametrize("driver", ["535.288.01", "595.45.04"])
def test_a_board_without_link_0_passes_on_the_oldest_and_newest_driver(rmtool, driver):
    line = "selftest -d 0 --check=control_times,nvlink,nvlink_counters"
    rows = rmtool.json(line, driver=driver, faults=["nvlink-disabled"]).rows
    assert [row["result"] for row in rows] == ["pass"] * 3
    assert list(evidence(rows[1])) == [f"link.{number}" for number in range(1, 18)]
    assert evidence(rows[2]) == {"link.1.replays": "0"}


def test_no_counter_is_read_on_a_link_that_is_down(rmtool):
    line = "selftest -d 0 --check=nvlink_counters"
    (row,) = rmtool.json(line, faults=["nvlink-down:gpu=0,count=18"]).rows
    assert (row["result"], row["why"]) == ("skip", "no NVLink is up")


@pytest.mark.parametrize("check", BREAKS | ACTIVE_BREAKS)
def test_a_check_fails_under_its_fault(rmtool, check):
    machine = (BREAKS | ACTIVE_BREAKS)[check]
    result = rmtool(f"selftest -d 0 --active --check={check} --format=json", **machine)
    assert result.status == (15 if check == "listing" else 1)
    (row,) = result.rows
    assert row["result"] == "fail"
    assert row["why"]


def test_a_disagreement_with_nvidia_smi_names_the_fields(rmtool, smi):
    line = f"selftest -d 0 --check=smi_agrees --smi={smi}"
    (row,) = rmtool.json(line, status=1, faults=["nvml-skew"]).rows
    assert "power_mw" in row["why"]
    assert "pstate" not in row["why"]


def test_the_simulator_never_meets_the_nvidia_smi_on_the_path(rmtool, tmp_path):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    result = rmtool.shell(f"PATH={tmp_path}:$PATH rmtool selftest --check=smi_agrees --format=json")
    assert {row["result"] for row in result.rows} == {"skip"}
    assert not (tmp_path / "ran").exists()


def test_the_evidence_answers_the_open_questions(rmtool):
    rows = {row["check"]: evidence(row) for row in rmtool.json("selftest -d 0").rows}
    assert rows["page_size"]["longest_mapping"] == "2600"
    assert int(rows["page_updates"]["stamp.clkPublicDomainInfos.0"]) > 0
    assert rows["page_updates"]["stamp.fanCoolerStatus.0"] == "0"
    assert 0 <= int(rows["page_clock"]["timer"]) - int(rows["page_clock"]["stamp"]) < 10**9
    assert {"page.power_mw", "theirs.power_mw"} <= rows["nvml_agrees"].keys()
    assert rows["driver"]["cap_sys_admin"] in ("0", "1")
    assert rows["open"]["was_running"] == "1"


def test_by_default_it_allocates_nothing_but_what_reading_needs(rmtool):
    trace = rmtool("selftest -d 0 --trace").err
    assert set(re.findall(r"NV_ESC_RM_ALLOC (\w+)", trace)) == {
        "NV01_ROOT_CLIENT",
        "NV01_DEVICE_0",
        "NV20_SUBDEVICE_0",
        "RM_USER_SHARED_DATA",
    }
    assert not re.search(r"_CMD_\w*_?(SET|RESET|CLEAR)_(?!STATUS)", trace)


def test_a_hung_gpu_is_asked_once_and_the_others_go_on(rmtool):
    result = rmtool.json("selftest -d 0,1 --deadline=1s", status=15, faults=["hang:gpu=1"])
    hung = [row for row in result.rows if row["index"] == 1]
    assert [row["result"] for row in hung].count("fail") == 1
    assert all("hung" in row["why"] for row in hung if row["result"] == "skip")
    healthy = results(row for row in result.rows if row["index"] == 0)
    assert (healthy["page_updates"], healthy["nvml_agrees"]) == ("pass", "skip")


def test_a_sleeping_gpu_is_left_asleep(rmtool):
    result = rmtool.json("selftest", machine="laptop")
    assert all("--wake" in row["why"] for row in result.rows[1:])
    assert result.stats["gpu_opens"] == 0


@pytest.mark.parametrize("machine", ["a100-mig", "rtx4090", "gb10", "container"])
def test_what_a_machine_lacks_is_skipped_with_a_reason(rmtool, machine):
    rows = rmtool.json("selftest --active", machine=machine).rows
    assert all(row["why"] for row in rows)
    assert results(rows)["nvml_agrees"] == "pass"


def test_no_driver_is_a_failed_row_and_exit_9(rmtool):
    assert results(rmtool.json("selftest", status=9, faults=["no-driver"]).rows) == {
        "driver": "fail"
    }


def test_a_mistyped_check_gets_the_nearest_name(rmtool):
    result = rmtool("selftest --check=open,page_sise")
    assert (result.status, result.stats["ioctls"]) == (2, 0)
    assert "page_size" in result.err


@pytest.mark.parametrize(("fault", "waits"), [("steady", False), ("foreign-stamps", True)])
def test_a_query_beside_a_sampler_needs_no_round_of_its_own(rmtool, fault, waits):
    """The page is frozen just after a round, so a query that waits for the next finds none."""
    with rmtool.stream("sample thermal --interval=100ms", machine="container", faults=[fault]) as s:
        for _ in range(5):
            s.until(lambda tick: tick[0]["temperature_c"] is not None)
            answer = s.inside(
                "rmtool-sim fault frozen-page;"
                "rmtool gpu info --source=rm --fields=temperature_c --format=json;"
                "rmtool-sim fault clear"
            )
            if waits or '"stale"' not in answer:
                break
    assert ('"stale"' in answer) == waits
