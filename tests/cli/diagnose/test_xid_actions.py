# SPDX-License-Identifier: MIT
"""What each Xid calls for, and which earlier one caused it."""

import csv
import io
import json
import time

import pytest

from support.xid_logs import APPLICATION, FAULT, MACHINE, NONE, RESET, pick, xid


def test_follow_on_errors_are_tied_to_their_cause(listing):
    log = xid(62) + xid(45, second=2) + xid(45, second=2, bus="4c") + xid(45, second=500)
    assert pick(listing(log).rows, "xid", "caused_by", "action") == [
        (62, None, "reset the GPU"),
        (45, 62, "reset the GPU"),
        (45, None, "none"),
        (45, None, "none"),
    ]


def test_a_cleanup_asks_for_no_more_than_its_cause_did(listing):
    log = xid(145, "RLW Nonfatal") + xid(45) + xid(45, "Ch 1 caused by previous Xid 145")
    log += "[ 500.0] nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 3\n"
    log += xid(45, second=501)
    assert pick([row for row in listing(log).rows if row["xid"] == 45], "caused_by", "action") == [
        (None, "none"),
        (145, "restart the application"),
        (20034, "restart the machine"),
    ]


def test_every_channel_error_of_the_driver_is_explained(rmtool, facts_of):
    known = {row["xid"] for row in rmtool.on_host("xid explain --format=json").rows}
    constants = json.loads(facts_of("595.45.04").read_text())["constants"]
    codes = {
        code
        for name, code in constants.items()
        if name.startswith("ROBUST_CHANNEL_") and "_LEVEL_" not in name and "LAST" not in name
    }
    assert len(codes) > 60
    assert codes <= known


def test_explain_gives_the_first_action(rmtool):
    out = rmtool.on_host("xid explain --format=csv").out
    actions = {int(row["xid"]): row["action"] for row in csv.DictReader(io.StringIO(out))}
    for action, codes in {
        "none": (37, 38, 43, 44, 63, 66, 67, 92, 108, 137, 141, 152, 153, 157, 160, 161),
        "restart the application": (13, 31, 94),
        "check UVM": (159,),
        "update the software": (78,),
        "contact support": (142,),
        "check the power cables": (54,),
        "reset the GPU": (62, 64, 95, 109, 110, 119, 120, 140, 156),
        "restart the machine": (79,),
    }.items():
        assert {actions[code] for code in codes} == {action}
    rows = rmtool.on_host("xid explain Xid79 SXid20034 --format=json").rows
    assert pick(rows, "xid", "kind") == [(79, "xid"), (20034, "sxid")]


def nvlink(*registers):
    values = ", ".join(hex(value) for value in (*registers, *[0] * (7 - len(registers))))
    return 74, f"pid='<unknown>', name=<unknown>, NVLink: fatal error detected on link 6({values})"


def link_event(first, unit="NETIR_LINK_EVT"):
    return 149, f"{unit}  Fatal   XC0 i0 Link 00 ({first:#010x} 0x00000000 0x00000000)"


def test_a_lines_details_decide_its_action(listing):
    cases = [
        (nvlink(1), NONE),
        (nvlink(1 << 23 | 1 << 30), NONE),
        (nvlink(1, 0, 0, 0, 1 << 20 | 1 << 29), NONE),
        (nvlink(1 | 1 << 8), RESET),
        (nvlink(0, 0, 1), RESET),
        (nvlink(1, 0, 0, 1 << 18), RESET),
        (nvlink(1, 0, 0, 0, 0, 0, 1), RESET),
        (nvlink(), RESET),
        ((74, "NVLink: fatal error detected on link 6(0x1, 0x0, 0x"), RESET),
        ((74, "NVLink: failed to train link 1 to remote PCI:0000:01:00"), RESET),
        (link_event(0x026001C6), NONE),
        (link_event(0x02800011, "NETIR_LINK_DOWN"), NONE),
        (link_event(0x025001C6), RESET),
        (link_event(0x02600014, "NETIR_MFDE_EVENT"), RESET),
        ((154, "GPU recovery action changed from 0x0 (None) to 0x1 (PF FLR)"), RESET),
    ]
    log = "".join(xid(*line, second=100 * n) for n, (line, _) in enumerate(cases))
    assert [row["action"] for row in listing(log).rows] == [action for _, action in cases]


@pytest.mark.parametrize(
    ("code", "verdict"), [(44, "ok"), (78, "warn"), (142, "warn"), (159, "warn"), (54, "fail")]
)
def test_an_action_has_its_verdict(rmtool, code, verdict):
    result = rmtool("health --format=json", machine="a100", faults=[f"xid:gpu=0,code={code}"])
    assert [row["verdict"] for row in result.rows if row["scope"] == "gpu"] == [verdict]


@pytest.mark.parametrize(
    ("before", "cause", "action"),
    [
        (xid(145, "RLW Nonfatal XC1"), 145, APPLICATION),
        (xid(145, "RLW Nonfatal XC1") + xid(13, second=900), 145, APPLICATION),
        (xid(145, "RLW Fatal XC1"), 145, RESET),
        (xid(145, "RLW Fatal XC1") + xid(145, "RLW Nonfatal XC1"), 145, RESET),
        (xid(145, "RLW Fatal XC1") + xid(145, "RLW Nonfatal", second=900), 145, APPLICATION),
        (xid(145, "RLW Fatal XC1", bus="4c"), 145, APPLICATION),
        (xid(145, "RLW Fatal XC1", second=90000), 145, APPLICATION),
        (xid(*link_event(0x026001C6)), 149, APPLICATION),
        (xid(*nvlink(1)), 74, APPLICATION),
        (xid(94, "Contained: RST: Yes"), 94, RESET),
        ("", 145, APPLICATION),
        ("", 43, APPLICATION),
        ("", 62, RESET),
    ],
)
def test_a_late_cleanup_takes_the_action_of_the_cause_that_it_names(listing, before, cause, action):
    log = before + xid(45, f"pid=7, name=a, Ch 1 caused by previous Xid {cause}", second=9000)
    assert pick(listing(log).rows, "caused_by", "action", "pid")[-1] == (cause, action, 7)


def test_a_lost_gpu_blames_no_process_and_has_one_action(listing):
    log = xid(79, "pid=5174, name=rmtool-serve, GPU has fallen off the bus.")
    log += xid(119, "pid=9, name=nvidia-smi, Timeout")
    log += xid(154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)")
    assert pick(listing(log).rows, "xid", "caused_by", "pid", "process", "action") == [
        (79, None, None, None, MACHINE),
        (119, 79, None, None, MACHINE),
        (154, 79, None, None, MACHINE),
    ]


DATES = [
    ("sep 03 23:59:58", "sep 04 00:00:03", True),
    ("sep 03 10:00:00", "sep 04 10:00:03", False),
    ("sep 03 23:59:58", "sep 05 00:00:03", False),
    ("sep 03 10:00:00", "okt 03 10:00:03", False),
    ("déc. 31 23:59:58", "janv. 01 00:00:03", True),
    ("Feb 29 23:59:58", "Mär 01 00:00:03", True),
    ("Jan 31 23:59:58", "Mar 01 00:00:03", False),
    ("окт 31 23:59:58", "ноя 01 00:00:03", True),
    (" 9月 30 23:59:58", "10月 01 00:00:03", True),
    ("Thg 1 31 23:59:58", "Thg 2 01 00:00:03", True),
    ("čec 31 23:59:58", "srp 01 00:00:03", True),
    ("Hyd 31 23:59:58", "Tach 01 00:00:03", True),
    ("Hyd 03 10:00:00", "Hyd 03 10:00:30", True),
    ("Hyd 03 10:00:00", "Tach 03 10:00:30", False),
    ("Hyd 03 23:59:58", "Hyd 09 00:00:03", False),
    ("[Di Dez 31 23:59:58 2024]", "[Mi Jan  1 00:00:03 2025]", True),
    ("[Mo Feb  3 10:00:00 2025]", "[Di Feb  3 10:00:03 2026]", False),
    ("[lun. 31 mars 23:59:58 2025]", "[mar. 1 avril 00:00:03 2025]", True),
    ("[Mo, 31. Mär 2025, 23:59:58]", "[Di,  1. Apr 2025, 00:00:03]", True),
    ("[2025年 3月31日 星期一 23:59:58]", "[2025年 4月 1日 星期二 00:00:03]", True),
    ("31.03.2025 23:59:58", "01.04.2025 00:00:03", True),
    ("03/31/2025 23:59:58", "04/01/2025 00:00:03", True),
    ("03/31/2025 10:00:00", "04/01/2025 10:00:03", False),
    ("23:59:58", "00:00:03", True),
    ("1736071200.000000", "1736071300.000000", False),
]


def test_dates_in_any_language_tie_causes_rightly(listing):
    log = "".join(
        f"{stamp} h{n} kernel: {xid(code)[15:]}"
        for n, (*stamps, _) in enumerate(DATES)
        for stamp, code in zip(stamps, (62, 45), strict=True)
    )
    result = listing(log)
    assert [(row["logged"], row["caused_by"] == 62) for row in result.rows[1::2]] == [
        (later.strip("[] "), is_tied) for _, later, is_tied in DATES
    ]
    assert result.messages == []


def test_a_date_in_another_language_is_the_same_time(listing):
    stamps = ("Tue Apr  1", "mar abr  1", "mar. 1 avril", "Вт апр  1", "火  4月  1", "T3 Thg 4  1")
    rows = listing("".join(f"[{stamp} 12:00:00 2025] {FAULT}\n" for stamp in stamps)).rows
    expected = time.gmtime(time.mktime((2025, 4, 1, 12, 0, 0, 0, 0, -1)))
    assert [row["occurred"] for row in rows] == [time.strftime("%FT%TZ", expected)] * len(stamps)


def test_a_cause_without_times_is_said_to_be_a_guess(listing):
    result = listing(xid(62)[15:] + xid(45)[15:])
    assert (result.rows[1]["caused_by"], "order alone" in result.err) == (62, True)


def test_since_leaves_out_old_xids_but_not_their_consequences(rmtool, listing):
    faults = ["xid:gpu=0,code=62,age=40", "xid:gpu=0,code=45"]
    rows = rmtool.json("xid list --since=30s", faults=faults).rows
    assert pick(rows, "xid", "caused_by") == [(45, 62)]

    def dated(age, code):
        stamp = time.strftime("%FT%TZ", time.gmtime(time.time() - age))
        return f"{stamp} a kernel: {xid(code)[15:]}"

    log = dated(9000, 45) + dated(3601, 62) + dated(3545, 45)
    rows = listing(log, "--since=60m", "--summary", "--format=json").rows
    assert pick(rows, "xid", "caused_by", "count") == [(45, 62, 1)]
    result = listing(xid(62), "--since=60m")
    assert (result.status, result.out, "needs dates" in result.err) == (2, "", True)
