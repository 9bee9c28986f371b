# SPDX-License-Identifier: MIT
"""The lists, the versions and the links that `smi` prints, and the files that it writes."""

import re
from xml.etree import ElementTree

import pytest

from support.smi_bundles import (
    BUNDLES,
    H100,
    add_list,
    put,
    sections,
    table,
    with_nvml,
    write_machine,
)

TIME = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}"
BARE = "--format=csv,noheader,nounits"
QUERIES = "gpu compute-apps accounted-apps remapped-rows retired-pages supported-clocks"


@pytest.fixture
def replay(rmtool, shared, tmp_path):
    """Runs a bundle's command on the machine of its -q. Gives our output and the real one."""

    def replay(bundle, section):
        real = sections(shared / "captures" / "smi-bundle" / f"{bundle}.txt")
        (tmp_path / "q.txt").write_text(real["idle :: query"][1])
        result = rmtool(["smi", *real[section][0]], machine=tmp_path / "q.txt")
        assert (result.status, result.messages) == (0, [])
        return [re.sub(TIME, "TIME", text) for text in (result.out, real[section][1])]

    return replay


@pytest.mark.parametrize(
    "section", ["capabilities :: version", "capabilities :: nvlink", "idle :: query-retired-pages"]
)
@pytest.mark.parametrize("bundle", BUNDLES)
def test_it_equals_the_real_one(replay, bundle, section):
    ours, theirs = replay(bundle, section)
    assert ours == theirs


@pytest.mark.parametrize("source", ["rm", "nvml"])
@pytest.mark.parametrize("bundle", ["h100-590", "l40s-595"])
def test_running_and_ended_processes_are_accounted(rmtool, shared, tmp_path, bundle, source):
    real = sections(shared / "captures" / "smi-bundle" / f"{bundle}.txt")
    words, text = real["load :: query-accounted-apps"]
    machine = write_machine(tmp_path / "smi.xml", *table(real["load :: query-gpu"][1]))
    tree = ElementTree.parse(machine)
    accounts = [
        {name: row[name] for name in ("pid", "max_memory_usage", "time")}
        | {"gpu_util": row["gpu_utilization"], "memory_util": row["mem_utilization"]}
        | {"is_running": int(row["time"] == "0 ms")}
        for row in table(text)
    ]
    put(tree.find("gpu"), "accounting_mode", "Enabled" if accounts else "Disabled")
    add_list(tree.find("gpu"), "accounted_processes", "accounted_process_info", accounts)
    tree.write(machine)
    result = rmtool(["smi", *words, f"--source={source}"], machine=machine)
    ours, theirs = ([row | {"timestamp": ""} for row in table(each)] for each in (result.out, text))
    assert (result.status, result.out.splitlines()[0], ours) == (0, text.splitlines()[0], theirs)


@pytest.mark.parametrize("query", QUERIES.split())
def test_every_field_that_the_help_lists_can_be_asked_for_at_once(rmtool, query):
    """As exporters do. The help needs no driver."""
    text = rmtool.on_host(f"smi --help-query-{query}").out
    names = re.findall(r'\n\s*\n"([^"]+)"', text)
    assert "(null)" not in text
    result = rmtool(f"smi -i 0 --query-{query}={','.join(names)} --format=csv")
    header, *rows = (line.split(",") for line in result.out.splitlines())
    assert (result.status, [name.split()[0] for name in header]) == (0, names)
    assert {len(row) for row in rows} <= {len(names)}


def test_the_help_has_every_real_name_and_alias(rmtool, shared):
    real = (shared / "captures" / "smi-bundle" / "query-gpu-field-aliases-590.txt").read_text()
    lines = re.findall(r'^".*', rmtool.on_host("smi --help-query-gpu").out, re.M)
    assert set(real.split()) <= set(re.findall(r'"(.*?)"', " ".join(lines)))


def test_supported_clocks_are_those_of_the_saved_machine(rmtool, shared):
    machine = shared / "captures" / "smi-xml" / "t4-515.xml"
    pairs = [
        f"{memory.findtext('value')}, {graphics.text}\n"
        for memory in ElementTree.parse(machine).iter("supported_mem_clock")
        for graphics in memory.iter("supported_graphics_clock")
    ]
    out = rmtool("smi --query-supported-clocks=mem,gr", machine=machine).out
    assert out == "".join(["memory [MHz], graphics [MHz]\n", *pairs])
    out = rmtool(f"smi --query-supported-clocks=memory {BARE}", machine=machine).out
    assert out.split() == list(dict.fromkeys(pair.split()[0] for pair in pairs))


def test_a_list_that_needs_nvml_says_so_once(rmtool):
    result = rmtool(f"smi --query-supported-clocks=gr {BARE}", faults=["no-nvml"])
    assert (result.status, result.out, len(result.messages)) == (1, "[N/A]\n" * 8, 1)


def test_retired_pages_are_the_same_from_both_sources(rmtool):
    fields = "retired_pages.address,retired_pages.timestamp,retired_pages.cause"
    faults = ["retired:gpu=0,count=2", "retired:gpu=0,count=1,corrected"]
    line = f"rmtool smi --query-retired-pages={fields} {BARE}"
    result = rmtool.shell(f"{line} --source=rm; {line} --source=nvml", machine="t4", faults=faults)
    lines = result.out.splitlines()
    assert lines[:3] == lines[3:]
    causes = [re.fullmatch(r"0x[0-9a-f]{16}, \d+, (\w+) Bit ECC", each)[1] for each in lines[:3]]
    assert causes == ["Single", "Double", "Double"]
    assert rmtool.shell(line, machine="t4").out == ""


@pytest.mark.parametrize(("driver", "flags"), [("550.163.01", "1, 0"), ("580.142", "Yes, No")])
def test_remapped_rows_are_spelled_as_that_driver_does(rmtool, tmp_path, driver, flags):
    counts = {"correctable": "2", "uncorrectable": "1", "pending": "Yes", "failure": "No"}
    values = {f"remapped_rows.{name}": count for name, count in counts.items()}
    machine = write_machine(tmp_path / "smi.xml", H100 | values)
    line = f"smi --query-remapped-rows=gpu_bus_id,{','.join(values)} --format=csv,noheader"
    assert rmtool(line, machine=machine, driver=driver).out == f"00000000:3B:00.0, 2, 1, {flags}\n"


def test_the_links_of_eight_gpus_equal_the_real_ones(rmtool, shared, tmp_path):
    real = (shared / "captures" / "topology" / "a100-x8.nvlink-s.txt").read_text()
    gpus = "".join(
        f"<gpu id='00000000:{index + 1:02}:00.0'><product_name>{name}</product_name>"
        f"<product_brand>NVIDIA</product_brand><uuid>{uuid}</uuid>"
        "<pci><pci_device_id>20B210DE</pci_device_id></pci></gpu>"
        for index, (name, uuid) in enumerate(re.findall(r": (.*) \(UUID: (.*)\)", real))
    )
    machine = tmp_path / "smi.xml"
    machine.write_text(
        f"<nvidia_smi_log><driver_version>570.211.01</driver_version>{gpus}</nvidia_smi_log>"
    )
    # It was copied from a terminal.
    assert rmtool("smi nvlink --status", machine=machine).out.expandtabs() == real + "\n"


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_a_link_that_is_down_is_inactive(rmtool, source):
    faults = ["nvlink-down:gpu=1,count=1", "nvlink-down:gpu=2,count=18"]
    lines = rmtool(f"smi nvlink -s -i 1,2 --source={source}", faults=faults).out.splitlines()
    assert lines[17:19] == ["\t Link 16: 26.562 GB/s", "\t Link 17: <inactive>"]
    assert lines[20:] == ["NVML: Unable to retrieve NVLink information as all links are inActive"]


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_links_that_a_board_leaves_unused_are_inactive(rmtool, source):
    """As published outputs of an H100 PCIe have them."""
    out = rmtool(
        f"smi nvlink -s -i 0 --source={source}", faults=["nvlink-unused:gpu=0,count=6"]
    ).out
    assert re.findall(r"(\d+): <inactive>", out) == ["4", "5", "10", "11", "16", "17"]


def test_before_driver_590_a_gpu_without_links_prints_nothing(rmtool):
    result = rmtool("smi nvlink -s -i 0", machine="t4", driver="580.142")
    assert (result.status, result.out) == (0, "")


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_errors_are_told_for_their_own_link_and_stay(rmtool, source):
    line = f"rmtool smi nvlink -e -i 1 --source={source}"
    fault = "nvlink-errors:gpu=1,link=3,count=7,kind=crc"
    out = rmtool.shell(f"{line} -l 3; {line}", faults=[fault]).out
    link = (
        "\t Link 3: Replay Errors: 0\n\t Link 3: Recovery Errors: 0\n\t Link 3: CRC Errors: 7\n\n"
    )
    assert re.match(rf"GPU 1: .*\n{link}GPU 1", out)
    assert re.findall(r"Link (\d+): .*: [1-9]", out) == ["3", "3"]
    result = rmtool.shell(f"{line} -l 18")
    assert (result.status, "the last is 17" in result.err) == (2, True)


def test_blackwell_has_other_counters(rmtool):
    line = "rmtool smi nvlink -e -i 0 -l 2"
    fault = "nvlink-errors:gpu=0,link=2,count=5,kind=recovery"
    for source in "rm", "nvml":
        out = rmtool.shell(f"{line} --source={source}", machine="b200", faults=[fault]).out
        counters = dict(re.findall(r"\t Link 2: (.*): (.*)", out))
        found = [counters.get(name) for name in ("Total link recovery events", "Rx Errors")]
        assert (found, "Replay Errors" in counters) == (["5", "0"], False)
        assert re.fullmatch(r"\d+e-\d+", counters["Symbol BER"])


def test_the_peer_matrix_has_the_real_layout(rmtool):
    assert rmtool("smi topo -p2p n -i 0,5").out == (
        " \t\033[4mGPU0\tGPU5\t\033[0m\n GPU0\tX\tOK\t\n GPU5\tOK\tX\t\n\nLegend:\n\n"
        "  X    = Self\n  OK   = Status Ok\n  CNS  = Chipset not supported\n"
        "  GNS  = GPU not supported\n  TNS  = Topology not supported\n  NS   = Not supported\n"
        "  U    = Unknown\n"
    )


def test_each_letter_asks_for_its_own_ability(rmtool, tmp_path):
    """This NVML answers with the number of the ability, which is also that of a status."""
    other = "GPU-99999999-2222-3333-4444-555555555555"
    functions = """
        int nvmlDeviceGetP2PStatus(void *a, void *b, unsigned ability, unsigned *status)
        { *status = ability; return 0; }
    """
    machine = write_machine(tmp_path / "smi.xml", H100)
    text = machine.read_text()
    gpu = re.search("<gpu .*</gpu>", text, re.S)[0]
    second = gpu.replace(H100["uuid"], other).replace(":3B:", ":3C:")
    machine.write_text(text.replace(gpu, gpu + second))
    prefix = with_nvml(tmp_path, functions, [H100["uuid"], other])
    script = f"for each in r w n a p; do {prefix} rmtool smi topo -p2p $each --source=nvml; done"
    out = rmtool.shell(script, machine=machine, driver="610.57.04").out
    assert re.findall(r"GPU0\tX\t(\w+)", out) == ["OK", "CNS", "GNS", "TNS", "DR"]


def test_the_matrix_of_pcie_leaves_nvlink_out(rmtool):
    result = rmtool("smi topo -mp")
    assert ("NV" in result.out, result.stats["gpu_opens"]) == (False, 0)
    assert "\nGPU0\t X \tNODE\tNODE\tNODE\tSYS\t" in result.out


@pytest.mark.parametrize(
    ("fault", "words"), [("lost", "[GPU is lost]"), ("hang", "[Unknown Error]")]
)
def test_a_sick_gpu_costs_only_its_own_lines(rmtool, fault, words):
    def run(line):
        result = rmtool(f"smi {line} -i 1,2 --deadline=400ms", faults=[f"{fault}:gpu=2"])
        assert result.status == 15
        return result.out

    assert re.fullmatch(
        rf"GPU 1: .*\n(\t Link.*\n){{18}}GPU 2: .*\n.{words[1:]}\n", run("nvlink -s")
    )
    pages = table(run("--query-retired-pages=retired_pages.address"))
    assert [row["retired_pages.address"] for row in pages] == ["[N/A]"] * 2 + [words] * 2
    assert " GPU1\tX\tU\t\n" in run("topo -p2p r")


@pytest.mark.parametrize(
    "line", ["-L", "topo -m", "nvlink -s", "--version", "--help-query-gpu", "--query-gpu=uuid"]
)
def test_a_file_gets_what_stdout_would(rmtool, tmp_path, line):
    (tmp_path / "out").write_text("old " * 9999)
    result = rmtool.shell(f"rmtool smi {line} -f {tmp_path}/out && rmtool smi {line}")
    assert (result.status, result.out) == (0, (tmp_path / "out").read_text())


def test_a_report_that_fails_leaves_the_older_file(rmtool, tmp_path):
    (tmp_path / "out").write_text("old")
    for line, status in ("-L -i 9", 6), ("--query-gpu=nothing", 2):
        assert rmtool(f"smi {line} --filename={tmp_path}/out").status == status
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
    result = rmtool(f"smi -L -f {tmp_path}/no/out")
    assert (result.out, "cannot create" in result.err, result.stats["ioctls"]) == ("", True, 0)


def test_a_value_may_be_given_in_every_way_and_help_follows_the_subcommand(rmtool):
    ways = ["-i 3", "-i=3", "-i3", "--id=3", "--id 3"]
    script = "".join(f"rmtool smi {way} --query-gpu index --format noheader;" for way in ways)
    assert rmtool.shell(script).out == "3\n" * len(ways)
    top, dmon = (rmtool.on_host(f"smi {line}").out for line in ("--help", "dmon -h"))
    assert ("-c, --count" in top, "-lms, --loop-ms" in top, "\n  dmon " in top) == (
        False,
        True,
        True,
    )
    assert ("-c, --count" in dmon, "--query-gpu" in dmon) == (True, False)
