# SPDX-License-Identifier: MIT
"""The details: each --query-gpu field that real GPUs gave a value, and what reading it costs."""

import re
from xml.etree import ElementTree

import pytest

from support.running import NOTICE
from support.smi_bundles import BUNDLES, sections, table

BARE = "--format=csv,noheader,nounits"
# These moved between a bundle's -q, from which the machine is made, and its query.
LIVE = re.compile(
    r"timestamp|temperature\.|power\.draw|clocks\.current|clocks_event_reasons_counters|pstate"
    r"|pcie\.link\.gen\..*current|utilization\.|fan\."
)


def shape(cell):
    return re.sub(r"\d+", "0", cell)


def with_remapped_rows(shared, report):
    """Under MIG, -q lacks the histogram that the query has. Another bundle has the same GPU."""
    if "MIG Device\n" not in report:
        return report
    whole = sections(shared / "captures" / "smi-bundle" / "h100-590.txt")["idle :: query"][1]
    rows = re.search(r"    Remapped Rows\n(        .*\n)+", whole)[0]
    return re.sub(r"    Remapped Rows +: N/A\n", rows, report)


@pytest.mark.parametrize("name", BUNDLES)
def test_every_field_is_spelled_as_the_real_gpus_was(rmtool, shared, tmp_path, name):
    real = sections(shared / "captures" / "smi-bundle" / f"{name}.txt")
    words, csv = real["idle :: query-gpu"]
    machine = tmp_path / "query.txt"
    machine.write_text(with_remapped_rows(shared, real["idle :: query"][1]))
    result = rmtool(["smi", *words], machine=machine)
    assert (result.status, result.err) == (0, NOTICE + "\n")
    ours, theirs = (
        {field: shape(cell) if LIVE.match(field) else cell for field, cell in row.items()}
        for (row,) in (table(result.out), table(csv))
    )
    assert ours == theirs


def test_a_rack_has_its_place_its_fabric_and_its_module(rmtool, shared):
    """No bundle is of such a GPU, so the values are those of its XML."""
    expected = {
        "platform.slot_number": "14",
        "platform.tray_index": "4",
        "platform.peer_type": "Switch Connected",
        "platform.gpu_fabric_guid": "0x0000000000000001",
        "fabric.cliqueId": "2",
        "fabric.clusterUuid": "00000001-0000-0000-0000-000000000001",
        "fabric.health.summary": "Healthy",
        "fabric.health.bandwidth": "Full",
        "fabric.health.route_unhealthy": "False",
        "fabric.health.incorrect_configuration": "N/A",
        "module.power.draw.average": "467.17 W",
        "module.power.min_limit": "500.00 W",
        "power_smoothing.enabled": "[Insufficient Permissions]",
        "clocks.applications.graphics": "2062 MHz",
    }
    machine = shared / "captures" / "smi-xml" / "gb200-x4-580.xml"
    assert table(rmtool(f"smi -i 0 --query-gpu={','.join(expected)}", machine=machine).out) == [
        expected
    ]


# An element of the XML, what it is changed to, and the field and value that come of it.
WORN = [
    ("sram_l2", "1", "ecc_sram_l2_aggregate", 1),
    ("sram_sm", "2", "ecc_sram_sm_aggregate", 2),
    ("sram_microcontroller", "3", "ecc_sram_mcu_aggregate", 3),
    ("sram_pcie", "4", "ecc_sram_pcie_aggregate", 4),
    ("sram_other", "5", "ecc_sram_other_aggregate", 5),
    ("volatile/sram_uncorrectable_parity", "6", "ecc_sram_parity_volatile", 6),
    ("volatile/sram_uncorrectable_secded", "1", "ecc_sram_secded_volatile", 1),
    ("aggregate/sram_uncorrectable_parity", "8", "ecc_sram_parity_aggregate", 8),
    ("aggregate/sram_uncorrectable_secded", "7", "ecc_sram_secded_aggregate", 7),
    ("row_remapper_histogram_high", "4 bank(s)", "remap_banks_high", 4),
    ("row_remapper_histogram_partial", "3 bank(s)", "remap_banks_partial", 3),
    ("row_remapper_histogram_low", "2 bank(s)", "remap_banks_low", 2),
    ("row_remapper_histogram_none", "1 bank(s)", "remap_banks_none", 1),
    ("remapped_row_unc_inactive", "2", "remapped_rows_uncorrected_inactive", 2),
    ("tpc_repair_pending", "Yes", "tpc_repair_pending", True),
    ("channel_repair_pending", "No", "channel_repair_pending", False),
    ("pending_ecc", "Disabled", "ecc_enabled_pending", False),
    ("pending_mig", "Enabled", "mig_enabled_pending", True),
    ("current_dram_encryption", "Disabled", "dram_encryption_enabled", False),
    ("pending_dram_encryption", "Enabled", "dram_encryption_enabled_pending", True),
    ("accounting_mode", "Enabled", "accounting_enabled", True),
    ("egm", "enabled", "egm_enabled", True),
    ("replay_rollover_counter", "9", "pcie_replay_rollovers", 9),
    ("route_unhealthy", "True", "fabric_route_unhealthy", True),
    ("route_recovery_in_progress", "False", "fabric_route_recovering", False),
    ("bandwidth", "Degraded", "fabric_bandwidth_degraded", True),
    ("encoder_stats/average_fps", "60", "encoder_fps", 60),
    ("fbc_stats/average_latency", "70", "fbc_latency_us", 70),
]


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_values_that_are_zero_in_every_capture_reach_their_own_fields(
    rmtool, shared, tmp_path, source
):
    log = ElementTree.parse(shared / "captures" / "smi-xml" / "gb200-x4-580.xml")
    for element, text, _, _ in WORN:
        log.find(f"gpu//{element}").text = text
    log.write(tmp_path / "worn.xml")
    line = f"gpu info -d 0 --source={source}"
    (row,) = rmtool.json(line, machine=tmp_path / "worn.xml", admin=True).rows
    assert {field: row[field] for _, _, field, _ in WORN} == {f: value for _, _, f, value in WORN}


def test_deprecation_is_nvmls_answer_or_that_of_the_drivers_nvidia_smi(rmtool):
    line = f"smi -i 0 --query-gpu=display_mode,power.management,clocks.applications.mem {BARE}"
    gone = "[Requested functionality has been deprecated]"
    assert rmtool(line, driver="570.211.01").out == "Enabled, Supported, 2619\n"
    refusal = "nvml-error:call=nvmlDeviceGetApplicationsClock,code=26"
    assert rmtool(line, faults=[refusal]).out == f"{gone}, Supported, {gone}\n"
    assert rmtool(line, driver="590.48.01", faults=["no-nvml"]).out == f"{gone}, {gone}, {gone}\n"


def test_the_details_that_rm_has_need_no_nvml_and_one_call_for_each_group(rmtool):
    fields = (
        "mig.mode.current,mig.mode.pending,ecc.mode.pending,accounting.mode,gsp.mode.current,"
        "gsp.mode.default,inforom.img,inforom.ecc,remapped_rows.histogram.max,"
        "remapped_rows.histogram.none,ecc.errors.uncorrected.aggregate.sram.l2,"
        "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded,pcie.link.gen.max,"
        "pcie.link.gen.gpumax,fabric.state,fabric.status,fabric.cliqueId"
    )
    result = rmtool(f"smi -i 0 --query-gpu={fields} {BARE} --trace")
    assert ("N/A" in result.out, result.stats["nvml_calls"]) == (False, 0)
    for control in "GSP_GET_FEATURES", "REMAPPER_HISTOGRAM", "EXPOSED_COUNTERS", "FABRIC_PROBE":
        assert result.err.count(control) == 1


@pytest.mark.parametrize("line", ["sample all --count=1 --fields=all", "health", "mem stats"])
def test_no_other_command_reads_a_detail(rmtool, line):
    calls = "INFOROM_IMAGE|GPUACCT|HISTOGRAM|ATOMICS|GetBrand|GetEncoderStats|GetPlatformInfo"
    assert len(set(re.findall(calls, rmtool("gpu info -d 0 --trace").err))) == 7
    assert re.findall(calls, rmtool(f"{line} -d 0 --trace").err) == []


@pytest.mark.parametrize(
    ("status", "source", "words"),
    [
        ("TIMEOUT", "auto", "Timeout"),
        ("INSUFFICIENT_RESOURCES", "nvml", "Insufficient Resources"),
        ("GENERIC", "auto", "[Unknown Error]"),
        ("TIMEOUT", "rm", "[Unknown Error]"),
    ],
)
def test_a_failed_registration_with_the_fabric_has_its_cause(rmtool, status, source, words):
    line = f"smi -i 0,1 --source={source} --query-gpu=fabric.state,fabric.status {BARE}"
    fault = f"fabric:gpu=0,state=completed,status=NV_ERR_{status}"
    assert rmtool(line, faults=[fault]).out == f"Completed, {words}\nCompleted, Success\n"


def test_a_table_spells_a_date_a_share_and_a_mask_and_prometheus_converts_them(rmtool):
    line = (
        "gpu info -d 0 --fields=bbx_flush_time_ms,edpp_multiplier_basis_points,pcie_atomics_inbound"
    )
    out = rmtool(line, driver="590.48.01").out
    assert re.match(r"bbx_flush_time +20\d\d-\d\d-\d\d \d\d:\d\d:\d\d\n", out)
    assert re.search(r"edpp_multiplier +100.00 %\n.* FETCHADD_32,FETCHADD_64,SWAP_32,", out)
    metrics = rmtool(f"{line} --format=prometheus", driver="590.48.01").out
    assert re.search(r"_bbx_flush_time_seconds{.*} 1767225600.25", metrics)
    assert re.search(r"_edpp_multiplier_ratio{.*} 1(\.0*)?$", metrics, re.M)


def test_gpu_info_groups_every_field_and_names_its_codes(rmtool):
    out = rmtool("gpu info -d 0").out
    for name, word in [
        ("compute_mode", "Default"),
        ("compute_capability", "9.0"),
        ("pstate", "P0"),
        ("recovery_action", "None"),
        ("fabric_state", "Completed"),
    ]:
        assert re.search(rf"\b{name} +{word}\b", out)
    assert out.startswith("GPU")
    assert re.search(r"^Repairs\n +remapped_rows_corrected ", out, re.MULTILINE)
