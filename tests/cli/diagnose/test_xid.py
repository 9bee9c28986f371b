# SPDX-License-Identifier: MIT
"""rmtool xid list on saved logs: which lines give rows, and how they are printed."""

import gzip
import json
import random
import subprocess

import pytest

from support.xid_logs import FAULT, LOSS, LOST, RESET, pick, xid

CAPTURES = {
    "kmsg-no-xid": [],
    "sxid-nvswitch": [(12028, "05", None), (20034, "00", None), (20034, "a9", None)],
    "xid-spellings": [(14, "03", None), *((79, bus, None) for bus in ("01", "05", "29", "18"))],
    "xid119-gsp-timeout": [(119, "9b", None)] * 5,
    "xid149-154-nvlink": [(n, "01", None) for n in (149, 154, 149, 154, 149, 149, 149, 154, 154)],
    "xid94-95-mig": [(94, "01", 7194), (94, "01", 7062), (95, "01", 7062)],
}


@pytest.mark.parametrize("name", CAPTURES)
def test_a_captured_log_gives_its_rows(listing, shared, name):
    result = listing((shared / f"captures/kernel-log/{name}.log").read_bytes())
    rows = json.loads(result.out)["rows"]
    assert [(r["xid"], r["pci_address"][5:7], r["pid"]) for r in rows] == CAPTURES[name]
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize(
    ("prefix", "logged"),
    [
        ("", None),
        ("[   12.345678] ", "12.345678"),
        ("<4>[   12.345678][ T1234] ", "12.345678"),
        ("4,901,12345678,-;", "12.345678"),
        ("[Sun Feb  2 16:24:18 2025] ", "Sun Feb  2 16:24:18 2025"),
        ("Feb 14 05:03:41 node7 kernel: ", "Feb 14 05:03:41"),
        ("syslog.1:Feb 14 05:03:41 node7 kernel: [ 12.5] ", "Feb 14 05:03:41"),
        ("2025-02-14T05:03:41.250+01:00 node7 kernel: ", "2025-02-14T05:03:41.250+01:00"),
        ("kern  :warn  : 2025-02-14T05:03:41,250000+0100 ", "2025-02-14T05:03:41,250000+0100"),
        ("févr. 14 05:03:41 node7 kernel: ", "févr. 14 05:03:41"),
        (">     \t", None),
    ],
)
def test_any_prefix_is_understood(listing, prefix, logged):
    rows = listing(f"noise\n{prefix}{FAULT}").rows
    assert pick(rows, "logged", "xid", "pci_address", "pid", "process", "message") == [
        (logged, 31, "0000:3b:00.0", 77, "python3", "Ch 00000008, MMU Fault")
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("NVRM: Xid (0005:00): 9, Channel 20", {"xid": 9, "pci_address": "0000:05:00.0"}),
        ("NVRM: Xid (PCI:10000:01:00): 13, x", {"pci_address": "10000:01:00.0"}),
        ("NVRM: Xid (PCI:0000:XX:00): 79, x", {"xid": 79, "pci_address": None}),
        ("Xid (PCI:0000:01:00): 79", {"xid": 79, "message": None}),
        (
            "NVRM: Xid (PCI:0000:01:00 GPU-I:05 GPU-CI:00): 43, pid=9, name=Web Content, Ch 1",
            {"gpu_instance": 5, "compute_instance": 0, "process": "Web Content"},
        ),
        (xid(13, "pid='<unknown>', name=<unknown>, SM"), {"pid": None, "process": None}),
        ("NVRM: GPU at 0000:01:00.0 has fallen off the bus.", {"xid": 79, "kind": "bus_loss"}),
        ("3,9,5,-;" + "\\x0a".join(LOSS), {"pci_address": "0000:18:00.0"}),
        ("kernel: " + "#012".join(LOSS), {"pci_address": "0000:18:00.0"}),
        ("\nother\n        ".join(LOSS), {"pci_address": "0000:18:00.0"}),
        (json.dumps({"MESSAGE": xid(8, "Ch 1").strip(), "PRIORITY": "4"}), {"message": "Ch 1"}),
        (xid(145, "RLW Nonfatal XC0"), {"action": "none"}),
        (xid(145, "RLW Fatal XC0"), {"action": "reset the GPU"}),
        (xid(94, "Contained: RST: No, D-RST: Yes"), {"action": "reset the GPU"}),
        (xid(94, "GSP-RISCV instance 0 fatal error"), {"action": "reset the GPU"}),
        (xid(154, "from 0x1 (GPU Reset Required) to 0x0 (None)"), {"action": "none"}),
        (
            xid(154, "from 0x0 (None) to 0x2 (Node Reboot Required)"),
            {"action": "restart the machine"},
        ),
        (xid(45, "Ch 1 caused by previous Xid 149"), {"caused_by": 149, "action": "reset the GPU"}),
        ("nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 12021, Correctable, x", {"action": "none"}),
        (xid(999), {"summary": "unknown error"}),
        (xid(79) + "[ 1.1] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.", {"kind": "xid"}),
        (
            "".join(
                f"nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, {text}\n"
                for text in ("Fatal, Link 3", "Severity 1 Engine instance 3", "Data {0x1}")
            ),
            {"kind": "sxid", "action": "restart the machine"},
        ),
    ],
)
def test_each_spelling_is_one_row(listing, line, expected):
    (row,) = listing(line).rows
    assert {name: row[name] for name in expected} == expected


def test_talk_of_xids_is_no_xid(listing):
    log = (
        "r8169 0000:02:00.0 eth0: RTL8168h, XID 541, IRQ 130\n"
        "NVRM: GPU at PCI:0000:9b:00: GPU-0001\n"
        "we saw Xid 79 (again): 3 times, it has fallen off the bus\n"
        "NVRM: Xid (PCI:0000:01:00): \n"
        "NVRM: Xid (PCI:0000:01:00): 99999999999999999999, x\n"
    )
    assert listing(log).rows == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
        lambda text: text.replace("NVRM: ", "\033[33mNVRM: \033[0m\033[1m").encode(),
        lambda text: b"\0" * 5000 + text.encode(),
        # A serial console over telnet pads with NUL, also after each CR.
        lambda text: b"Memory test 512 MB\r\0" * 9999 + b"\n" + text.encode(),
        lambda text: b"\033[1;1H\0\0\0\033[K\0\0" * 9999 + b"\n" + text.encode(),
        *(lambda text, name=name: text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")),
        *(
            lambda text, name=name: f"\ufeff{text}".encode(name)
            for name in ("utf-16-be", "utf-32-be")
        ),
    ],
)
def test_the_way_of_saving_makes_no_difference(listing, save):
    text = f"{FAULT}\n{'é' * 70000}\n{xid(13, 'pid=1, name=naïve, x')}" + "\n".join(LOSS)
    text += "\nnvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal"
    names = ("xid", "pci_address", "process", "message")
    expected = pick(listing(text).rows, *names)
    assert len(expected) == 4
    assert pick(listing(save(text)).rows, *names) == expected


@pytest.mark.parametrize(
    "damage", [b"\0", b"\0" * 300_001, b"\xff\xc3", b"\x01\x9b\0\x02"], ids=len
)
def test_a_crash_or_stray_bytes_hide_no_xid(listing, damage):
    lines = (xid(31, f"pid={pid}, name=python3, Ch 00000008, MMU Fault") for pid in range(1, 4))
    log = (
        b"[    0.0" + damage + b"".join(line.encode() for line in lines) + damage + xid(79).encode()
    )
    assert pick(listing(log).rows, "xid", "pid") == [(31, 1), (31, 2), (31, 3), (79, None)]


def test_a_compressed_storm_does_not_pass_for_clean(listing):
    # Repeats compress to a short cycle of bytes, which need hold no control byte.
    for length in range(16):
        storm = xid(31, "pid=1, name=" + "p" * length) * 9999
        assert listing(gzip.compress(storm.encode(), mtime=0)).status == 2, length
    # The cycle can even look like words.
    assert listing(gzip.compress(b"", mtime=0)[:10] + b"a b " * 9999).status == 2


@pytest.mark.parametrize("lines", [99, 9999])
@pytest.mark.parametrize(
    ("first", "second"),
    [("utf-8", "utf-16-le"), ("utf-8", "utf-16-be"), ("utf-8", "utf-16"), ("utf-16", "utf-8")],
)
def test_an_xid_appended_in_another_encoding_is_not_lost(listing, first, second, lines):
    log = ("[    1.000000] a line of the kernel\n" * lines).encode(first) + xid(79).encode(second)
    result = listing(log)
    assert result.status == 2
    assert "part of it is in another encoding" in result.messages[0]


def test_noise_before_a_serial_log_hides_no_xid(listing):
    noise = random.Random(1).randbytes(300)
    log = noise + b"\n[    1.000000] a line of the kernel\n" * 99 + xid(79).encode()
    assert pick(listing(log).rows, "xid") == pick(listing(xid(79)).rows, "xid") != []


@pytest.mark.parametrize("change", [str.upper, str.lower])
def test_a_log_in_another_letter_case_does_not_pass_for_clean(listing, change):
    (message,) = listing(change(f"{'.' * 200}\n{FAULT}\n{'.' * 200}")).messages
    assert "letter case" in message


def test_no_xid_is_lost_at_the_edge_of_a_read(rmtool):
    chance = random.Random(6)
    log = "".join(
        "NXVR"[pid % 4] * chance.randrange(900) + chance.choice(" \n") + xid(31, f"pid={pid}, end")
        for pid in range(5000)
    )
    command = [rmtool.path, "xid", "list", "--log=-", "--format=csv", "--fields=pid,message"]
    out = subprocess.run(command, input=log, text=True, capture_output=True, check=True).stdout
    assert out.split() == ["pid,message", *(f"{pid},end" for pid in range(5000))]


def test_the_hosts_of_one_syslog_are_kept_apart(listing):
    log = "".join(
        f"Feb 14 05:03:41 {host} kernel: {text}\n"
        for host, text in [
            ("a", xid(62).strip()),
            ("b", xid(45).strip()),
            ("a", xid(45).strip()),
            ("a", f"message repeated 3 times: [ {xid(45).strip()}]"),
        ]
    )
    rows = listing(log, "--summary", "--format=json").rows
    assert pick(rows, "host", "xid", "caused_by", "count", "message") == [
        ("a", 62, None, 1, "x"),
        ("b", 45, None, 1, "x"),
        ("a", 45, 62, 4, "x"),
    ]
    assert "HOST" in listing(log, "--format=table").out
    assert "HOST" not in listing(log.replace(" b ", " a "), "--format=table").out


@pytest.mark.parametrize("count", [0, 1000, 1001, 2500])
def test_a_long_listing_is_one_document(listing, count):
    log = "".join(xid(31, f"pid={count - n}, x") for n in range(count))
    assert [row["pid"] for row in json.loads(listing(log).out)["rows"]] == [*range(count, 0, -1)]
    table = listing(log, "--fields=pid,xid").out.splitlines()
    assert (len(table), len({len(line) for line in table})) == (count + 1, 1)


def test_devices_can_be_chosen(rmtool, listing):
    rows = listing(xid(13) + xid(31, bus="4c"), "-d", "4C:00.0", "--format=json").rows
    assert pick(rows, "xid") == [(31,)]
    result = rmtool.json("xid list -d 2", faults=["xid:gpu=1,code=13", "xid:gpu=2,code=31"])
    assert (pick(result.rows, "xid"), result.messages) == ([(31,)], [])


def test_an_empty_log_is_not_a_clean_one(listing):
    assert "empty" in listing("").err
    assert listing("quiet\n" * 99999).err == ""


def test_a_summary_says_when_the_driver_left_errors_out(listing):
    log = xid(119) + "NVRM: Rate limiting GSP RPC error prints for GPU at PCI:0000:3b:00\n"
    assert "too low" in listing(log, "--summary").err


@pytest.mark.parametrize("format", ["table", "json", "csv", "prometheus", "influx"])
def test_memory_does_not_grow_with_the_log(rmtool, format):
    def peak_kib(process):
        with open(f"/proc/{process.pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    command = [rmtool.path, "xid", "list", "--log=-", f"--format={format}"]
    unhoarded = rmtool.environment | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=unhoarded
    ) as process:
        process.stdin.write(xid(31).encode() * 6000)
        before = peak_kib(process)
        process.stdin.write(FAULT.encode() + b"x" * 2**24 + b"\n" + xid(31).encode() * 20000)
        assert peak_kib(process) - before < 4096
    assert process.returncode == 0


def test_an_empty_log_is_remarked_on(listing):
    result = listing("")
    assert (result.status, result.rows, "is empty" in result.err) == (0, [], True)


def test_a_closed_pipe_ends_it_quietly(rmtool, tmp_path):
    (tmp_path / "log").write_text(xid(31) * 9000)
    result = rmtool.shell(f"set -o pipefail; rmtool xid list --log={tmp_path}/log | head -n 1")
    assert (result.status, result.messages) == (0, [])


def test_a_name_with_escapes_is_inert(listing):
    out = listing(xid(31, "pid=1, name=a\033]0;b\a, x"), "--format=table").out
    assert "a\\x1b]0;b\\x07" in out


def test_bad_input_gets_one_line(rmtool, listing, tmp_path):
    for result, status, word in [
        (listing(gzip.compress(FAULT.encode())), 2, "compressed"),
        (listing(FAULT.encode("utf-16-le")), 2, "not text"),
        (listing(FAULT.encode("utf-16-be")), 2, "not text"),
        (listing(b"\xff\xfe\0\xd8" + FAULT.encode("utf-16-le")), 2, "byte order mark"),
        (listing(random.Random(1).randbytes(9999)), 2, "not text"),
        (listing(FAULT, "-d", "0"), 2, "PCI addresses"),
        (listing(FAULT, "--follow", "--summary"), 2, "never ends"),
        (rmtool.on_host(f"xid list --log={tmp_path}"), 2, "folder"),
        (rmtool.on_host(f"xid list --log={tmp_path}/absent"), 6, "absent"),
        (rmtool.on_host("xid explain seventy"), 2, "seventy"),
        (rmtool.on_host("xid explain 5"), 6, "unused"),
    ]:
        (message,) = result.messages
        assert (result.status, result.out, word in message) == (status, "", True)


def journal(transport, identifier, message=LOST, **fields):
    return {"MESSAGE": message, "_PAD": "x" * 900, "SYSLOG_IDENTIFIER": identifier} | {
        "_TRANSPORT": transport,
        **fields,
    }


def journal_forms(entry):
    return [
        json.dumps(entry, separators=(",", ":")),
        json.dumps(entry, indent="\t", separators=(",", " : ")),
        "".join(f"{name}={value}\n" for name, value in entry.items()),
        "Mon 2025-01-06 [s=1]\n" + "".join(f"    {n}={v}\n" for n, v in entry.items()),
    ]


QUOTED = [
    f"Jan 05 10:00:01 node1 sudo[811]:    admin : TTY=pts/0 ; COMMAND=/usr/bin/grep '{LOST}' log",
    f"Jan  5 10:00:01 node1 root: {LOST}",
    f"Jan  5 10:00:01 node1 gpud: {'x ' * 900}{LOST}",
    f"Jan  5 10:00:01 node1 npd[9]: saw Jan  5 10:00:00 node1 kernel: [ 1.5] {LOST}",
    f"Jan  5 10:00:01 node1 gpud: {json.dumps({'line': LOST})}",
    f"Jan  5 10:00:01 node1 kernel[4711]: {LOST}",
    f"Jan  5 10:00:01 node1 a[1]: message repeated 2 times: [ {LOST}]",
    f"Jan  5 10:00:01 box user.notice root: {LOST}",
    f"Jan 05 10:00:01 node1 a[1]: found:\n{' ' * 28}{LOST}",
    f"janv. 05 10:00:01 node1 slurmd: {LOST}",
    f"syslog.1:2025-01-05T10:00:01.5+01:00 node1 (agent)[12]: {LOST}",
    f"<13>1 2025-01-05T10:00:01Z node1 agent 811 - - {LOST}",
    f"[   12.5] node1 agent[811]: {LOST}",
    f"1736071201.000001 node1 agent[811]: {LOST}",
    f"12,901,12345678,-;{LOST}",
    f"kmsg.txt:30,901,12345678,-;{LOST}",
    f"<12>[   12.5] {LOST}",
    f"user  :warn  : [   12.5] {LOST}",
    f"daemon:info  : [   12.5] {LOST}",
    f'[ 12.5] audit: type=1309 audit(1736071201.1:7): argc=2 a0="x" a1="{LOST}"',
    f"5,9,5,-;audit: type=1123 audit(1736071201.1:7): cmd={LOST}",
    f'type=EXECVE msg=audit(1736071201.1:7): argc=2 a1="{LOST}"',
    f"Jan  5 10:00:01 node1 kernel: overlayfs: failed to resolve '{LOST}'",
    f"[ 12.5] a[7]: segfault at 0 in {LOST}",
    "[ 12.5] SXid (PCI:):1[7]: segfault at 0",
    f"root@node1:~# dmesg | grep '{LOST}'",
    f"$ dmesg|grep -F {LOST}",
    f'$ echo "[ 12.5] {LOST}" > /dev/kmsg',
    f'$ logger "Jan  5 10:00:01 node1 kernel: {LOST}"',
    f"I0105 10:00:01.1  1 log_monitor.go:160] New status: {LOST}",
    "Jan  5 10:00:01 node1 a[1]: NVRM: GPU 0000:19:00.0: GPU has fallen off the bus.",
    "Jan  5 10:00:01 node1 a[1]: nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal",
    *journal_forms(journal("syslog", "kernel")),
    *journal_forms(journal("stdout", "gpud")),
    *journal_forms(journal("kernel", "kernel", SYSLOG_FACILITY="1")),
    json.dumps(journal("kernel", "kernel", f"audit: type=1123 audit(1.1:7): cmd={LOST}")),
    json.dumps(journal("stdout", "a", '"_TRANSPORT":"kernel" ' + LOST)),
]

WRAPPED = [
    *(
        prefix + LOST
        for prefix in (
            "/var/log/kern.log:12:Jan  5 10:00:01 node1 kernel: [12.5] ",
            "node1: [12.5] ",
            "node[01-04]: [Sun Jan  5 10:00:01 2025] ",
            "[pod/debug-x/shell] 2025-01-05T10:00:01.1Z [   12.5] ",
            "2025-01-05T10:00:01.1Z stdout F ",
            "2025-01-05T10:00:01.1Z stdout F Jan  5 10:00:01 node1 kernel: ",
            "2025-01-05T10:00:01.1Z cpu12:2097)",
            "2025-01-05T10:00:01.1Z In(182) vmkernel: cpu12:2097)",
            "Jan  5 10:00:01 node1 kernel[0]: ",
            "Jan  5 10:00:01 logger kernel: ",
            "Jan  5 10:00:01 box kern.warn kernel: [12.5] ",
            "Jan  5 10:00:01 node1 kernel: message repeated 2 times: [ [12.5] ",
            "Jan 05 10:00:01 kernel: ",
            "Mon 2025-01-06 10:00:01 CET node1 kernel: ",
            "<4>1 2025-01-05T10:00:01Z node1 kernel - - - ",
            "<132>Jan  5 10:00:01 node1 kernel: ",
            "10.5.0.2: kern: warning: [2025-01-05T10:00:01.1Z]: ",
            "kern  :warn  : [Sun Jan  5 10:00:01 2025] ",
            "4,901,12345678,-,caller=T12;",
            "2025-01-05 10:00:01 node1 login: [   12.5] ",
            "Jan  5 10:00:01 node1 dmesg: [   12.5] ",
            "(XEN) [   12.5] ",
            "$ dmesg | grep -i 'xid' [12.5] ",
            "[ 12.4] usb: can't set config [ 12.5] ",
            "here's what I get: ",
            '"2025-01-05 10:00:01","node1","kernel","',
            "['[12.5] ",
            '{"log":"[12.5] ',
        )
    ),
    *journal_forms(journal("kernel", "kernel", SYSLOG_FACILITY="0")),
]


def buses_found(listing, texts, line_end="\n"):
    """Gives each text a bus of its own, so that one run tells which of them made a row."""
    log = "".join(text.replace(":19:", f":{n:02x}:") + "\n\n" for n, text in enumerate(texts))
    rows = listing(log.replace("\n", line_end)).rows
    return [int((row["pci_address"] or "0000:ff")[5:7], 16) for row in rows]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_kernels_own_lines_give_rows(listing, line_end):
    texts = WRAPPED + QUOTED
    found = buses_found(listing, texts, line_end)
    assert [texts[n] if n < len(texts) else n for n in found] == WRAPPED


def test_a_quoted_line_changes_no_cause(listing):
    log = xid(62) + "[ 1.5] a[1]: NVRM: loading NVIDIA UNIX\n" + xid(45, second=2)
    assert listing(log).rows[-1]["caused_by"] == 62


@pytest.mark.parametrize("form", range(3))
def test_a_journals_fields_are_read_across_the_edge_of_a_read(listing, form):
    entries = [journal(("kernel", "syslog")[n % 2], "kernel") for n in range(600)]
    log = "".join(journal_forms(entry)[form] + "\n" for entry in entries)
    assert len(listing(log).rows) == 300


def test_a_journals_fields_give_host_and_time(listing):
    def entry(code, host, second):
        fields = {"_HOSTNAME": host, "__REALTIME_TIMESTAMP": f"{1736071200 + second}000000"}
        return json.dumps(journal("kernel", "kernel", xid(code)[15:-1], **fields)) + "\n"

    log = entry(62, "a", 0) + entry(45, "b", 1) + entry(45, "a", 2) + entry(45, "a", 500)
    assert pick(listing(log).rows, "host", "occurred", "caused_by") == [
        ("a", "2025-01-05T10:00:00Z", None),
        ("b", "2025-01-05T10:00:01Z", None),
        ("a", "2025-01-05T10:00:02Z", 62),
        ("a", "2025-01-05T10:08:20Z", None),
    ]


def test_a_fleets_log_loses_no_xid_and_no_cause(listing):
    def from_all(code):
        return "".join(f"Feb 14 05:03:41 n{n} kernel: {xid(code)}" for n in range(2000))

    log = from_all(62) + from_all(45) + f"Feb 14 05:03:42 n1999 kernel: {LOST}\n"
    result = listing(log, "--summary", "--format=json")
    assert pick(result.rows, "xid", "caused_by") == [
        *[(62, None)] * 2000,
        *[(45, 62)] * 2000,
        (79, None),
    ]
    assert (result.status, result.messages) == (0, [])
    assert listing(log, "--format=prometheus").out.count("\nrmtool_xid_count_total{") == 4001


def test_a_bus_loss_in_three_lines_stays_with_its_host(listing):
    log = "".join(
        f"Feb 14 05:03:41 {host} kernel: {line.replace(':18:', bus)}\n"
        for line in LOSS
        for host, bus in (("a", ":18:"), ("b", ":28:"))
    )
    assert pick(listing(log).rows, "host", "pci_address") == [
        ("a", "0000:18:00.0"),
        ("b", "0000:28:00.0"),
    ]


def test_a_summary_does_not_hide_a_fatal_line_behind_a_nonfatal_one(listing):
    log = xid(145, "RLW Fatal") + xid(145, "RLW Nonfatal", second=2)
    assert pick(listing(log, "--summary", "--format=json").rows, "count", "action") == [(2, RESET)]
