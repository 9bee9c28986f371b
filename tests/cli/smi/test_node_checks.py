# SPDX-License-Identifier: MIT
"""The calls of two sets of node checks, parsed as they parse them, on healthy and faulty GPUs.

They were read in Azure/azurehpc-health-checks 0e0a1ac and imbue-ai/cluster-health 8f5964a.
"""

import re

import pytest

from support.linked_smi import LinkedSmi

FAULTS = [
    "ecc:gpu=1,count=2,sram",
    "remap-pending:gpu=2",
    "remap-failed:gpu=4",
    "thermal:gpu=5",
    "nvlink-down:gpu=6,count=2",
    "nvlink-errors:gpu=7,count=40,link=3",
]
BARE = "--format=csv,noheader,nounits"


@pytest.fixture(scope="module")
def healthy(rmtool, tmp_path_factory):
    with LinkedSmi(rmtool, tmp_path_factory.mktemp("healthy")) as node:
        yield node


@pytest.fixture(scope="module")
def faulty(rmtool, tmp_path_factory):
    with LinkedSmi(rmtool, tmp_path_factory.mktemp("faulty"), faults=FAULTS) as node:
        yield node


def where(values):
    return [index for index, value in enumerate(values) if value]


def test_azure_counts_gpus_and_compares_their_vbios(healthy):
    assert healthy("nvidia-smi --list-gpus | wc -l") == "8\n"
    assert healthy("nvidia-smi --query-gpu=name --format=csv,noheader | wc -l") == "8\n"
    versions = re.findall(r"VBIOS Version *:(.*)", healthy("nvidia-smi -q"))
    assert [version.strip() for version in versions] == healthy.column("vbios_version")


def test_azure_finds_errors_in_memory(healthy, faulty):
    fields = ",".join(
        f"ecc.errors.{kind}.{span}.{place}"
        for kind in ("uncorrected", "corrected")
        for place in ("sram", "dram")
        for span in ("volatile", "aggregate")
    )
    counts = f"nvidia-smi --query-gpu={fields} --format=csv,noheader"
    assert [[int(cell) for cell in row[:4]] for row in healthy.table(counts)] == [[0] * 4] * 8
    assert where(int(row[6]) for row in healthy.table(counts)) == [3]
    assert [row[:2] for row in faulty.table(counts)[:2]] == [["0", "0"], ["2", "2"]]


@pytest.mark.parametrize(("driver", "yes"), [("550.163.01", "1"), ("580.142", "Yes")])
def test_azure_finds_remapped_rows(rmtool, tmp_path, driver, yes):
    """It compares them with 0, which no longer works with the words of a newer nvidia-smi."""
    fields = "remapped_rows.pending,remapped_rows.failure,remapped_rows.uncorrectable"
    with LinkedSmi(rmtool, tmp_path, faults=FAULTS, driver=driver) as node:
        rows = node.table(f"nvidia-smi --query-remapped-rows={fields} --format=csv,noheader")
    assert len(rows) == 8
    assert (where(row[0] == yes for row in rows), where(row[1] == yes for row in rows)) == (
        [2],
        [4],
    )
    assert int(rows[2][2]) == 1


def test_azure_counts_retired_pages(rmtool, tmp_path):
    faults = ["retired:gpu=0,count=3,corrected", "retired:gpu=0,count=2,pending"]
    with LinkedSmi(rmtool, tmp_path, "t4", faults) as node:
        lines = node("nvidia-smi -q -d PAGE_RETIREMENT").splitlines()
    assert len([line for line in lines if "GPU " in line]) == 1
    labels = "Single Bit ECC ", "Double Bit ECC ", "Pending Page Blacklist "
    found = [line.split()[-1] for label in labels for line in lines if label in line]
    assert found == ["3", "2", "Yes"]


@pytest.mark.parametrize("field", ["clocks_event_reasons", "clocks_throttle_reasons"])
def test_azure_finds_a_throttled_gpu(faulty, field):
    version = faulty("nvidia-smi --id=0 --query-gpu=driver_version --format=csv,noheader")
    assert version == "580.142\n"
    harmless = [f"0x{mask:016x}" for mask in (0, 1, 4)]
    masks = faulty(f"nvidia-smi --query-gpu={field}.active {BARE}").split()
    assert where(mask not in harmless for mask in masks) == [5]


def test_azure_finds_inactive_links(faulty, rmtool, tmp_path):
    assert faulty("nvidia-smi nvlink --status")
    reports = [faulty(f"nvidia-smi nvlink -s -i {index}") for index in range(8)]
    assert where("inactive" in report for report in reports) == [6]
    assert re.findall(r"Link (\d+): <inactive>", reports[6]) == ["16", "17"]
    with LinkedSmi(rmtool, tmp_path, "t4") as node:
        assert node("nvidia-smi nvlink --status") == ""


def test_azure_turns_on_persistence_and_raises_the_clocks(rmtool, tmp_path):
    persistence = "nvidia-smi --query-gpu=persistence_mode --format=csv,noheader"
    fields = (
        f"clocks.{kind}.{clock}"
        for clock in ("memory", "graphics")
        for kind in ("max", "applications")
    )
    clocks = f"nvidia-smi --query-gpu={','.join(fields)} {BARE}"
    with LinkedSmi(rmtool, tmp_path, "passthrough", admin=True) as node:
        assert node(persistence) == "Disabled\n"
        node("nvidia-smi -i 0 -pm 1")
        assert node(persistence) == "Enabled\n"
        node("nvidia-smi -ac 2619,1410")
        ((most_memory, _, most_graphics, graphics),) = node.table(clocks)
        assert int(graphics) < int(most_graphics)
        node(f"nvidia-smi -i 0 -ac {most_memory},{most_graphics}")
        assert node.table(clocks) == [[most_memory] * 2 + [most_graphics] * 2]
        # Neither is a clock that the GPU has.
        for words in "-lgc 1400", "-lgc 2619", "-rgc":
            assert node(f"nvidia-smi {words}").endswith("All done.\n")


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("steady", 0),
        ("eperm", 4),
        ("nvml-device:gpu=3,error=insufficient-power", 8),
        ("no-driver", 9),
        ("nvml-device:gpu=3,error=irq-issue", 10),
        ("nvml-device:gpu=3,error=corrupted-inforom", 14),
        ("lost:gpu=3", 15),
    ],
)
def test_azure_goes_by_the_exit_status_of_the_table(rmtool, fault, status):
    assert rmtool("smi", faults=[fault]).status == status


def test_imbue_checks_ecc_and_turns_it_on(healthy, faulty, rmtool, tmp_path):
    fields = "index,ecc.errors.uncorrected.volatile.total,ecc.mode.current,ecc.mode.pending"
    query = f"nvidia-smi --query-gpu={fields} {BARE}"
    assert healthy.table(query) == [[str(n), "0", "Enabled", "Enabled"] for n in range(8)]
    assert where(int(row[1]) for row in faulty.table(query)) == [1]
    with LinkedSmi(rmtool, tmp_path, faults=["differs:gpu=1,ecc=off"], admin=True) as node:
        assert node.table(query)[1][2:] == ["Disabled", "Disabled"]
        assert node("nvidia-smi -e 1").endswith("Reboot required.\n")
        assert node.table(query)[1][2:] == ["Disabled", "Enabled"]


def test_imbue_checks_links(healthy, faulty):
    def errors(node):
        found, gpu = [], None
        for line in node("nvidia-smi nvlink -e").splitlines():
            if line.startswith("GPU"):
                gpu = line.partition(":")[0]
            elif line.strip(" ") and "Errors: 0" not in line:
                found.append((gpu, int(line.rpartition(":")[2])))
        return found

    assert (errors(healthy), errors(faulty)) == ([], [("GPU 7", 40)])
    inactive = [node("nvidia-smi nvlink -s").count("<inactive>") for node in (healthy, faulty)]
    assert inactive == [0, 2]


def test_imbue_expects_exactly_these_versions(healthy):
    lines = healthy("nvidia-smi -q | grep Version | sort | uniq -c").splitlines()
    assert sorted([" ".join(part.split()) for part in line.split(":")] for line in lines) == [
        ["1 CUDA Version", "13.0"],
        ["1 Driver Version", "580.142"],
        ["8 GSP Firmware Version", "580.142"],
        ["8 Image Version", "G520.0200.00.05"],
        ["8 Inforom Version"],
        ["8 VBIOS Version", healthy.gpus[0]["vbios_version"]],
    ]
