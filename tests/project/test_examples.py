# SPDX-License-Identifier: MIT
"""Every example works as typed: the manual's, each command's own, and the specification's."""

import contextlib
import functools
import json
import re
import tempfile
from pathlib import Path

import pytest

from cli.fleet.test_fleet import Prometheus
from support.consumers import program
from support.examples import Outcome, Stage
from support.live_run import LiveRun
from support.paths import ROOT
from support.running import wait_until
from support.served import Served

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?:`(?P<file>[\w.]+)`:\n\n|(?P<excuse><!-- not run: \S.* -->)\n)?"
    r" *```(?P<language>\w*)\n(?P<text>(?s:.*?))```\n"
)
H100 = "NVIDIA H100"
WORK = "rmtool pushbuf asm work.txt -o work.bin"
HOLDER = "rmtool mem alloc -d 0 --size=4K"
DISK = "vram stats --socket=disk.sock"
HIDDEN = "some processes are hidden"
ON_A_CPU = "shares system RAM"
AWAIT_READINGS = """
    while curl -fsS localhost:9400/metrics >scrape; do
        grep '^rmtool_gpu_power_watts{gpu="0"' scrape && exit
        sleep 0.1
    done
    false
"""
UNUSED_MIG = {"machine": "a100-mig", "admin": True}
NO_MIG_DEVICES = "rmtool sim fault no-processes && rmtool mig destroy --all"
MIG_DEVICES = f"{NO_MIG_DEVICES} && rmtool mig create --profile=9,9"
SERVING = "listening on|serving gRPC|pushing|gRPC"


def has(command, field, value):
    return f"rmtool {command} --fields={field} --format=csv | grep -x -- '{value}'"


def lacks(command, field, value):
    return f"rmtool {command} --fields={field} --format=csv >rows && ! grep -x -- '{value}' rows"


MEMORY, CHANNEL = "mem info -d 0 -h 0x1234", "channel status -d 0 -c 0"
# The first that matches a line is its own.
OUTCOMES = [
    Outcome("sim run .*smi.xml -- rmtool", "Tesla T4.*570.211.01"),
    Outcome("sim run .*smi.xml", "^ +2 +Tesla T4 +lost", says="off the bus"),
    Outcome("sim run .*laptop", "asleep"),
    Outcome("sim run .*rtx4090", "RTX 4090.*550.163.01"),
    Outcome(
        "sim run .*lost:gpu=2",
        r"^ +2 [^\n]* lost",
        after="grep ioctls stats.json",
        says="off the bus",
    ),
    Outcome("sim run .*thermal:gpu=2", r"^gpu +2 +\S+ +warn +[^\n]*thermal"),
    Outcome("sim run .*fabric:gpu=2", r"^gpu +2 +\S+ +warn +the NVLink fabric is degraded"),
    Outcome("sim run .*cuda-work", r"^ready \d+"),
    Outcome("sim run .*a100 -- rmtool gpu set", "250.*200"),
    Outcome("sim run", H100),
    Outcome("sim list", "^h100-x8 +8"),
    Outcome("sim faults", "^lost:gpu=N"),
    Outcome(
        "sim fault",
        "",
        after="rmtool gpu info -d 1 --deadline=50ms; [ $? = 15 ] && rmtool sim fault clear",
    ),
    Outcome("sim stats", r'"ioctls": ?\d'),
    Outcome("gpu set .*--dry-run", "power_limit +700 W +500 W +- +planned", says="needs root"),
    Outcome(
        "gpu set .*=500W",
        "power_limit +700 W +500 W +- +changed",
        says="gpu reset -d 0|not read back",
        admin=True,
    ),
    Outcome("gpu set .*=default", "power_limit +500 W +700 W +- +changed", admin=True),
    Outcome("gpu reset .*--dry-run", "reset +ok .*planned", says="would|needs root"),
    Outcome("rmtool( overview)?( +#.*)?$", rf"{H100}.* ok "),
    Outcome("smi -pm 1 --dry-run", "already Enabled.*nothing was changed"),
    Outcome("smi -i 0 -pl", "set to 500.00 W from 700.00 W", admin=True),
    Outcome("record", H100, says="machine.rmrec", after="grep NV01_ROOT machine.rmrec"),
    Outcome("selftest .*page_layout", r"page_layout[^\n]*pass", says=r"\d+ (of|passed)"),
    Outcome("selftest", r"page_updates[^\n]*pass", says=r"\d+ (of|passed)"),
    # Monitoring
    Outcome(" gpu list", f"{H100}.*0000:db:00.0"),
    Outcome("gpu info .*ecc_enabled_pending", r"temperature_margin +\d+ C"),
    Outcome(" gpu info", rf"{H100}.*\d W"),
    Outcome("gpu topology", "^gpu0 +X +NV18"),
    Outcome("engine list", "nvdec"),
    Outcome("engine info", "HOPPER_COMPUTE_A"),
    Outcome("mem stats", "79.6 GiB|total_bytes=[1-9]"),
    Outcome("sample .*prometheus", r"^rmtool_\w+_ratio\{.*\} 0\.\d"),
    Outcome("sample .*csv", r"Z,7,([^\n]*,)?\d{6}\b", lasts="stream"),
    Outcome("sample .*count=1$", r"\d MHz"),
    Outcome("sample (all|clocks)", r"\d MHz", lasts="stream"),
    Outcome("sample engine", r"gr .*\d %", lasts="stream"),
    Outcome("sample power", r"\d W", lasts="stream"),
    Outcome("sample thermal", r"\d C", lasts="stream"),
    Outcome("sample pcie", r"iB/s", lasts="stream"),
    Outcome("process list", "slurm:190101|,190101,"),
    Outcome("rmtool top", "H100"),
    Outcome("smi --query-gpu", rf"^7, {H100} 80GB HBM3, \d+$"),
    Outcome("smi --query-compute", r"python3, \d+ MiB", lasts="stream"),
    Outcome("smi --query-supported-clocks", r"^\d+ MHz, \d+ MHz"),
    Outcome("smi dmon", r"^ \d\d:\d\d:\d\d +7 +\d+ "),
    Outcome("smi pmon", r"^ +7 +\d+ +C .*python3"),
    Outcome("smi nvlink", "Link 17: 26.562 GB/s"),
    Outcome("smi topo -p2p", "^ GPU1\tOK\tX"),
    Outcome("nvlink list", r"^ +0 +17 +active .*switch"),
    Outcome("nvidia-smi -L", f"^GPU 7: {H100}"),
    Outcome("energy .*energy.json", "^ready", after="grep '\"energy_mj\": [1-9]' energy.json"),
    Outcome("energy", r"^ready.*\d k?J"),
    Outcome("profile -o", "^ready.*kernel", says="trace.json", after="grep '\"step\"' trace.json"),
    Outcome("cudasw run", "^ready", lasts="server"),
    Outcome("cudasw context", "example-cuda-work"),
    Outcome("cudasw (module|stream|event)", r"\n *\d"),
    # Diagnosing
    Outcome("health .*>&2", "", says="VERDICT|ok"),
    Outcome("health --checks", "ecc +ok"),
    Outcome("health", "^host[- ]+ok"),
    Outcome("xid list --log", "0000:9b:00.0.*python3"),
    Outcome("xid list", "0000:db:00.0", before="rmtool sim fault xid:gpu=7,code=13"),
    Outcome("xid explain", "fallen off the bus"),
    Outcome("rpc-stats --profiler", "total", says="saw no call", machine="t4"),
    Outcome("rpc-stats .*interval", "total", lasts="stream", admin=True),
    Outcome("rpc-stats", "total.*GSP_RM_", before="rmtool sim fault rpc-load:rate=100", admin=True),
    Outcome("gsp doorbell", r"^ +0 +ok +\d", admin=True),
    Outcome("gsp firmware", "gsp_ga10x.bin"),
    Outcome("gsp wpr", "0x[0-9a-f]{8}", admin=True),
    Outcome("vgpu list", "render1", says=HIDDEN, machine="vgpu-host", admin=True),
    Outcome("vgpu info", "L40S-", says=HIDDEN, machine="vgpu-host", admin=True),
    Outcome("mig (profiles|-lgip)", "3g.40gb", machine="a100-mig", admin=True),
    Outcome("mig (list|-lgi)", r"\dg\.\d+gb", machine="a100-mig", admin=True),
    Outcome("mig (create|-cgi)", "created|planned", before=NO_MIG_DEVICES, **UNUSED_MIG),
    Outcome("mig destroy -d 0 1", "destroyed", **UNUSED_MIG),
    Outcome("mig destroy", "destroyed|planned", before=MIG_DEVICES, **UNUSED_MIG),
    # Driving
    Outcome("mem alloc", "0x"),
    Outcome("mem map .*0x1234", "0x100000", after=has(MEMORY, "gpu_va", "0x100000")),
    Outcome("mem unmap", after=lacks(MEMORY, "gpu_va", "0x100000")),
    Outcome("mem pin", after=has(MEMORY, "pinned", "true")),
    Outcome("mem unpin", after=has(MEMORY, "pinned", "false")),
    Outcome("mem (map|info|write|list)", "0x"),
    Outcome("mem read .*grep", "rmtool!"),
    Outcome("mem read", after="cmp -n 5 in.bin out.bin"),
    Outcome("mem free", after=lacks("mem list -d 0", "handle", "0x1234")),
    Outcome("mem bandwidth", "(iB/s[^\n]*yes.*){3}", says=r"\d %"),
    Outcome("engine allocate", after=has("channel list -d 0", "channel", "3")),
    Outcome("engine start", after=has(CHANNEL, "started", "true")),
    Outcome("engine stop", after=has(CHANNEL, "started", "false")),
    Outcome("engine config .*nvenc", "(h264|hevc)_nvenc", machine="rtx4090"),
    Outcome("engine config", "2.0 ms"),
    Outcome("channel create .*csv", r"^\d+$"),
    Outcome("channel submit", "idle +yes +1 +1", f"{WORK} && rmtool engine start -d 0 -c 0"),
    Outcome("channel destroy", after=lacks("channel list -d 0", "channel", "0")),
    Outcome("channel (create|status)", "idle"),
    Outcome("channel list", "^ +0 +3 +gr .*idle"),
    Outcome("pushbuf asm", "", after="find . -name '*.bin' -newer train -size +0 | grep bin"),
    Outcome("pushbuf disasm", "host.NOP"),
    Outcome("context (list|info)", r"^ +0 "),
    Outcome("class list", "HOPPER_DMA_COPY_A"),
    Outcome("method list", "GPU_GET_NAME_STRING"),
    Outcome("method call .*(0x110|NAME_STRING)", H100),
    Outcome("method call .*FB_GET_INFO", r"data +[1-9]"),
    Outcome("method call .*TRIGGER"),
    Outcome(
        "event wait .*-e 37",
        "RC_ERROR.* 31",
        "rmtool nv2080 event subscribe -d 0 -e 37; rmtool sim fault xid:gpu=0,code=31",
    ),
    Outcome("nv2080 event", "RC_ERROR|SW"),
    Outcome("resserve status", "0000:19:00.0", HOLDER),
    Outcome("resserve stop", after=lacks("mem list -d 0", "ours", "true")),
    Outcome("reservation list", "OWNER"),
    Outcome("reservation create", after=has("resserve reservation list", "engine", "gr")),
    Outcome("reservation release", after=lacks("resserve reservation list", "engine", "gr")),
    Outcome("resman (client|resource)", "0xc1d", HOLDER),
    Outcome("resman heap", "GiB"),
    Outcome("script", "0x"),
    Outcome(
        "migrate .*dry-run",
        "reserve.*unlock",
        after=has("process list -d 0", "pid", "4242"),
        says="dry run",
    ),
    Outcome("resserve migrate", "unlock", after=has("process list -d 1", "pid", "4242")),
    Outcome("resserve suspend", "checkpoint", after=lacks("process list", "pid", "4242")),
    Outcome("resserve resume", "unlock", after=has("process list", "pid", "4242")),
    Outcome("policy check", "standby +reserve"),
    Outcome("policy run .*count", "standby.*reserve", says="running policy.ini"),
    Outcome("policy run", "standby.*reserve", says="running policy.ini", lasts="stream"),
    # Serving
    Outcome("vram devices", "opencl"),
    Outcome("vram serve", "nbd-client.*nbdfuse", says=ON_A_CPU, lasts="server"),
    Outcome("vram stats", "1.0 GiB"),
    Outcome("nbdkit", "", after=has(DISK, "size_bytes", 1 << 30), says=ON_A_CPU, lasts="server"),
    Outcome("rmtool serve", "", after=AWAIT_READINGS, says=SERVING, lasts="server"),
    Outcome("curl .*/metrics", r"^rmtool_gpu_power_watts\{.*\} \d{3}"),
    Outcome("curl .*/gpu/info", rf'{H100}.*"power_mw": \d+'),
    Outcome("curl .*/mem/alloc", '"handle": "0x'),
    Outcome("curl .*/samples", r'"power_mw": \d+', lasts="stream"),
    Outcome("fleet status", "^node0 +0 +sick", says="1 sick"),
    Outcome("openssl rand", "", after="grep -xE '[0-9a-f]{64}' write.token"),
    Outcome("^(cmp|head|mkdir) ", ""),
    # Any other has at least to succeed, and to print something.
    Outcome(""),
]


def lines_of(text):
    """Without comments. A line that ends in a backslash goes on."""
    lines = re.sub(r"\\\n *", "", text).splitlines()
    return [line for each in lines if (line := re.sub(r"(^|\s)#.*", "", each).strip())]


def runnable(page):
    blocks = BLOCK.finditer(page.read_text())
    return [
        each for each in blocks if each["file"] or (each["language"] == "sh" and not each["excuse"])
    ]


@pytest.fixture(scope="module")
def prometheus(rmtool, tmp_path_factory):
    """Gives the URL of one that has scraped a sick GPU. It starts when it is first asked for."""
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def start():
            folder = tmp_path_factory.mktemp("prometheus")
            run = LiveRun(rmtool, folder, machine="a100", faults=["ecc:gpu=0,count=1"])
            port = Served(cleanup.enter_context(contextlib.closing(run))).port
            server = cleanup.enter_context(contextlib.closing(Prometheus(folder, [port])))
            server.await_start()
            wait_until(lambda: server.ask("rmtool_gpu_health == 3"))
            return server.url

        yield start


@pytest.fixture
def stage(rmtool, build, prometheus):
    program("curl")
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("under ASan, each command has its own tests")
    # A socket's path must be short.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Stage(rmtool, build, Path(folder), prometheus)) as stage,
    ):
        yield stage


def type_all(stage, lines):
    assert lines
    for line in lines:
        print(line)
        stage.type(line, next(each for each in OUTCOMES if re.search(each.line, line)))


@pytest.mark.parametrize(
    "page", list(filter(runnable, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_manuals_examples_work(stage, page):
    for block in runnable(page):
        if block["file"]:
            (stage.folder / block["file"]).write_text(block["text"])
        else:
            type_all(stage, lines_of(block["text"]))


@pytest.mark.slow
def test_each_commands_example_works(stage, build):
    commands = json.loads((build / "src/programs/manual/commands.json").read_text())["commands"]
    type_all(stage, [command["example"] for command in commands])


@pytest.mark.slow
def test_every_line_of_the_specification_works(stage, shared):
    text = (shared / "commands.md").read_text()
    lines = [line for block in BLOCK.finditer(text) for line in lines_of(block["text"])]
    assert len(lines) == len(re.findall("^(rmtool|nbdkit) ", text, re.M))
    type_all(stage, lines)


def test_no_example_escapes_the_test():
    for page in PAGES:
        text = page.read_text()
        blocks = list(BLOCK.finditer(text))
        assert (2 * len(blocks), page) == (text.count("```"), page)
        assert sum(bool(block["excuse"]) for block in blocks) == text.count("\n<!-- not run")
        for block in blocks:
            assert block["language"] in ("sh", "text", "ini", "yaml", "json", "c"), (page, block[0])


def test_links_lead_somewhere_and_to_every_page():
    reached = {PAGES[0]}
    for page in {*PAGES, *ROOT.glob("*.md")}:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                anchors = [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles
                ]
                assert anchor in anchors, (page, path)
            reached.add(target)
    assert set(PAGES) <= reached
