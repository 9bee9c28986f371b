# SPDX-License-Identifier: MIT
"""Policy files, and their rules at work. tests/unit/test_policy.c has the timing."""

import ctypes
import json
import os
import re
import signal
from pathlib import Path

import pytest

from support.paths import ROOT
from support.running import wait_until

SAMPLE = ROOT / "tests/policies/sample.ini"
HEAD = "[policy]\nversion = 1\ninterval = 100ms\n"
STOP = HEAD + "[rule a]\naction = stop\n"
KEEP = HEAD + "[rule keep]\naction = reserve\nmemory = 64M\nhold = 0\n"
COOL = "[rule cool]\naction = stop\nwhen = temperature_c > 85\nhold = 0\n"
SLICE = "[rule slice]\naction = timeslice\ntimeslice = 5ms\n"
LIST = "resserve reservation list"

# A file, the line to blame, and what the message must hold.
WRONG = [
    ("", 1, "empty"),
    ("\n[rule a]\n", 2, "must start with [policy]"),
    ("[policy]\n[rule a]\n", 1, "version = 1"),
    ("[policy]\nversion = 2\n", 2, "version 1"),
    (HEAD + "hold = 1s", 4, "[rule NAME]"),
    (HEAD + "[policy]", 4, "[rule NAME]"),
    (HEAD + "[rule a", 4, "]"),
    (HEAD + "[rule a b]", 4, "name"),
    (HEAD + f"[rule {'a' * 33}]", 4, "32"),
    (HEAD + "[rule a]\n[rule b]", 4, "needs an action"),
    (HEAD + "[rule a]\naction = reserve", 4, "memory or channels"),
    (HEAD + "[rule a]\naction = halt", 5, "stop"),
    (HEAD + SLICE + SLICE, 7, "line 4"),
    (HEAD + "".join(SLICE.replace(" slice", f" r{n}") for n in range(33)), 100, "32 rules"),
    (STOP, 4, "when"),
    (STOP + "action = stop", 6, "line 5"),
    (STOP + "wehn = idle", 6, "did you mean when"),
    (STOP + "when =", 6, "missing"),
    (STOP + "when = idle", 6, "action = release"),
    (STOP + "when = temperature > 85", 6, "temperature_c"),
    (STOP + "when = temperature_c => 85", 6, ">="),
    (STOP + "when = temperature_c > 85.5", 6, "whole number"),
    (STOP + "when = gpu_utilization_percent > 101", 6, "never"),
    (STOP + "when = health > ok", 6, "=="),
    (STOP + "when = remap_pending == 1", 6, "not remap_pending"),
    (STOP + "when = health == ok && pstate > 1", 6, "'and'"),
    (STOP + "when = health == ok and", 6, "missing"),
    (STOP + "when = (health == ok)", 6, "parentheses"),
    (STOP + "when = " + " or ".join(["pstate > 1"] * 9), 6, "8 tests"),
    (STOP + "when = health == ok\n  and pstate > 1", 7, "one line"),
    (STOP + "when = pstate > 1".ljust(196) + "0", 6, "196 bytes"),
    (STOP + "memory = 1G\nwhen = health == ok", 6, "no meaning"),
    (STOP + "hold = 30", 6, "unit"),
    (STOP + "gpus = 0-3", 6, "gpus"),
    (STOP + "memory = 4", 6, "1M"),
]


@pytest.fixture(autouse=True)
def _needs_the_parser(build):
    if not (build / "libexec/rmtool/rmtool-policy.so").exists():
        pytest.skip("built without inih")


@pytest.fixture
def check(rmtool, tmp_path):
    def run(text):
        (tmp_path / "p.ini").write_bytes(text.encode())
        return rmtool.on_host(["policy", "check", tmp_path / "p.ini", "--format=json"])

    return run


class Policy:
    """`policy run` on a live machine."""

    def __init__(self, run, text, options=""):
        self.run, self.seen = run, 0
        self.pid = run.start(f"policy run {run.write('p.ini', text)} --format=json {options}")
        self.out, self.err = (Path(f"{run.logs[self.pid]}{n}") for n in (1, 2))
        self.await_message("running p.ini")

    def await_message(self, words):
        wait_until(lambda: self.err.exists() and words in self.err.read_text())

    def actions(self):
        rows = map(json.loads, self.out.read_text().split("\n")[:-1])
        return [row for row in rows if row["decision"] != "wait"]

    def does(self, *expected):
        """The next actions are these, each written "DECISION GPU"."""
        start, self.seen = self.seen, self.seen + len(expected)
        wait_until(lambda: len(self.actions()) >= self.seen)
        rows = self.actions()[start : self.seen]
        assert [f"{row['decision']} {row['index']}" for row in rows] == list(expected), rows
        return rows

    def reload(self, text):
        self.run.write("p.ini", text)
        # As `pkill -HUP rmtool` would.
        for pid in self.pid, *self.run.holders():
            os.kill(pid, signal.SIGHUP)

    def end(self):
        os.kill(self.pid, signal.SIGTERM)
        assert self.run.finish(self.pid).status == 0


def test_the_sample_means_what_it_says(check):
    rows = check(SAMPLE.read_text()).rows
    assert [(r["rule"], r["line"], r["what"], r["after_ns"] / 1e9) for r in rows] == [
        ("standby", 7, "4.0 GiB and 2 gr channels on 2 GPUs", 10),
        ("forgotten", 20, "all reservations of night", 900),
        ("cool-down", 26, "all channels", 0),
        ("share", 32, "gr channels to 1 ms", 30),
    ]
    assert rows[2]["when"] == "temperature_c >= 88 or health == fail"


def test_it_may_be_saved_and_typed_in_other_ways(check):
    text = SAMPLE.read_text()
    for other in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\n\t"),
        text.replace("\n", " # " + "a long comment; " * 20 + "\n"),
        text.replace(" = ", ":\u00a0").replace("0,1", "0, 1").replace(" > ", ">"),
        re.sub(r"(?m)^(\w+) = (.*)", lambda pair: f'{pair[1].upper()}="{pair[2]}"', text),
    ):
        assert check(other).rows == check(text).rows


def test_a_no_break_space_in_a_name_is_one_space(check):
    rule = STOP + "when = pstate > 1\nowner = night shift\n"
    assert check(rule.replace(" ", "\u00a0")).rows == check(rule).rows


def test_the_longest_line_is_read_to_its_end(check):
    (row,) = check(STOP + "when = pstate >".ljust(194) + "12").rows
    assert row["when"] == "pstate > 12"


@pytest.mark.parametrize(("text", "line", "words"), WRONG, ids=map(str, range(len(WRONG))))
def test_a_mistake_is_named_with_its_line(check, text, line, words):
    result = check(text)
    (message,) = result.messages
    assert (result.status, result.out) == (2, "")
    assert f"p.ini:{line}: " in message
    assert words in message.partition("p.ini")[2]


def test_a_long_word_is_cut_between_its_characters(check):
    (message,) = check(f"{HEAD}[rule a]\naction = {'重' * 14}").messages
    assert f"'{'重' * 13}' is none of" in message


def test_a_condition_may_name_a_detail(live):
    run = live()
    run.channel()
    rule = COOL.replace("temperature_c > 85", "gpu_max_temperature_c > 50")
    rows = run.rows(f"policy run {run.write('p.ini', KEEP + rule)} --dry-run --count=2")
    assert re.fullmatch(r"when is true: gpu_max_temperature_c > 50 \(is \d+\)", rows[0]["reason"])


def test_a_dry_run_logs_each_decision_once_and_changes_nothing(live):
    run = live()
    run.channel()
    before = run.held()
    run.fault("thermal:gpu=0")
    rows = run.rows(f"policy run {run.write('p.ini', KEEP + COOL)} --dry-run --count=4")
    assert [(row["decision"], row["result"]) for row in rows] == [
        ("stop", "dry_run"),
        ("reserve", "dry_run"),
        ("start", "dry_run"),
    ]
    assert re.fullmatch(r"when is true: temperature_c > 85 \(is \d+\)", rows[0]["reason"])
    assert (run.held(), run.status_of(0)["started"]) == (before, True)
    run.refused(f"policy run {run.write('p.ini', KEEP + 'gpus = 3')}", 6, "p.ini:4: rule keep")
    run.refused("policy run p.ini --format=prometheus", 2, "json")


def test_a_reservation_moves_off_hot_lost_and_hung_gpus(live):
    # GPU 3 has the least room, even against a reading from just before a release.
    run = live("slurm", faults=["steady", "process:gpu=3,pid=4100003,mib=20000,util=0"])
    rules = KEEP + "gpus = 0,1,2,3\nuntil = temperature_c > 85\n"
    policy = Policy(run, rules)
    (made,) = policy.does("reserve 0")
    assert (run.row(LIST)["id"], run.row(LIST)["owner"]) == (made["reservation"], "policy:keep")
    run.refused("policy run p.ini", 1, "already runs")
    run.fault("thermal:gpu=0")
    assert "temperature_c > 85" in policy.does("release 0", "reserve 1")[0]["reason"]
    run.fault("lost:gpu=1")
    assert "health is fail" in policy.does("release 1", "reserve 2")[0]["reason"]
    run(f"resserve reservation release --id={run.row(LIST)['id']}")
    policy.does("reserve 2")
    run.fault("hang:gpu=2")
    policy.does("reserve 3")
    policy.end()
    assert {row["result"] for row in policy.actions()} == {"done"}
    assert [row["index"] for row in run.rows(LIST)] == [2, 3]


def test_a_reload_starts_no_worker_beside_one_that_will_not_end(live):
    """Until its tracer has waited for it, a worker's parent sees it as still running."""
    run = live("a100")
    policy = Policy(run, HEAD + COOL, "--start-deadline=1s")
    children = Path(f"/proc/{policy.pid}/task/{policy.pid}/children")

    def workers():
        return [int(pid) for pid in children.read_text().split()]

    stuck = workers()[0]
    seize = 0x4206
    if ctypes.CDLL(None).ptrace(seize, stuck, None, None) != 0:
        pytest.skip("needs ptrace")
    try:
        opens = run.stats()["gpu_opens"]
        policy.reload(HEAD + COOL)
        policy.await_message("reloaded p.ini")
        assert run.stats()["gpu_opens"] == opens
    finally:
        os.kill(stuck, signal.SIGKILL)
        os.waitpid(stuck, 0)
    wait_until(lambda: stuck not in workers() and run.stats()["gpu_opens"] > opens)
    policy.end()


def test_reloads_restarts_and_channels(live):
    run = live()
    timeslice = "engine config -d 0 -c 0"
    run.channel("gr")
    original = run.row(timeslice)["timeslice_us"]
    policy = Policy(run, KEEP + COOL + SLICE, "--deadline=30s")
    policy.does("timeslice 0", "reserve 0")
    assert run.row(timeslice)["timeslice_us"] == 5000 != original

    policy.reload(KEEP + "nonsense")
    policy.await_message("the old rules stay: p.ini:8: ")
    run.fault("thermal:gpu=0")
    policy.does("stop 0")
    assert not run.status_of(0)["started"]
    run.fault("clear")
    policy.does("start 0")
    assert run.status_of(0)["started"]

    policy.reload(KEEP.replace("64M", "32M") + COOL)
    policy.does("timeslice 0", "release 0", "reserve 0")
    assert (run.row(timeslice)["timeslice_us"], run.row(LIST)["memory_bytes"]) == (
        original,
        32 << 20,
    )
    run.fault("thermal:gpu=0")
    policy.does("stop 0")
    policy.end()
    assert policy.does("start 0")[0]["reason"] == "the policy is ending"
    assert run.status_of(0)["started"]

    kept = run.rows(LIST)
    assert run.rows(f"policy run {run.write('p.ini', KEEP.replace('64M', '32M'))} --count=2") == []
    assert run.rows(LIST) == kept
    run(f"policy run {run.write('p.ini', HEAD)} --count=1")
    assert run.rows(LIST) == []


def kill(run, policy):
    os.kill(policy.pid, signal.SIGKILL)
    run.finish(policy.pid)


def test_what_a_killed_policy_did_to_channels_is_undone(live):
    run = live()
    for _ in range(3):
        run.channel("gr")
    settings = "engine config -d 0 -c {} --fields=started,timeslice_us --format=json"
    original = run.row(settings.format(0))
    run("engine stop -d 0 -c 1")
    run.fault("thermal:gpu=0")
    policy = Policy(run, HEAD + COOL + SLICE)
    policy.does("stop 0", "timeslice 0", "timeslice 0", "stop 0", "timeslice 0")
    # What a person orders meanwhile stands.
    run("engine stop -d 0 -c 2")
    run("engine config -d 0 -c 2 --timeslice=7ms")
    kill(run, policy)
    first = run(settings.format(0))
    assert first.rows == [original]
    (message,) = first.messages
    assert f"process {policy.pid}" in message
    assert "1 stopped channel was started and 2 timeslices restored" in message
    second = run(settings.format(1))
    assert (second.rows, second.messages) == ([original | {"started": False}], [])
    assert run.row(settings.format(2)) == original | {"started": False, "timeslice_us": 7000}


def test_work_goes_on_after_a_killed_policy_with_no_further_command(live):
    run = live()
    run.channel()
    run.fault("thermal:gpu=0")
    policy = Policy(run, HEAD + COOL)
    policy.does("stop 0")
    work = run.start(f"channel submit -d 0 -c 0 -p {run.assemble('host.NOP 0')} --timeout=50s")
    wait_until(lambda: run.status_of(0)["state"] == "pending")
    kill(run, policy)
    assert run.finish(work).status == 0


def test_a_silent_holder_does_not_hide_the_channels_of_another(live):
    run = live("h100-x8")
    run("mem alloc -d 1 --size=4K")
    (silent,) = run.holders()
    run.channel("gr")
    os.kill(silent, signal.SIGSTOP)
    try:
        rows = run.rows(f"policy run {run.write('p.ini', HEAD + SLICE)} --count=1 --deadline=1s")
    finally:
        os.kill(silent, signal.SIGCONT)
    assert [(row["decision"], row["index"], row["result"]) for row in rows] == [
        ("timeslice", 0, "done")
    ] * 2


def test_a_holder_of_another_build_is_named_once(live, rmtool):
    run = live()
    run.start_holder_of_another_build(rmtool, 0)
    result = run(f"policy run {run.write('p.ini', KEEP)} --count=3 --format=json")
    (message,) = (line for line in result.messages if "another build" in line)
    assert ("rmtool resserve stop" in message, run.rows(LIST)) == (True, [])


def test_a_policy_replaces_the_reservation_of_a_killed_holder(live):
    run = live()
    policy = Policy(run, KEEP)
    (made,) = policy.does("reserve 0")
    os.kill(*run.holders(), signal.SIGKILL)
    policy.does("reserve 0")
    policy.await_message(f"reservation {made['reservation']} is gone")
    assert run.row(LIST)["owner"] == "policy:keep"


def test_idle_reservations_go_and_a_refusal_is_logged(live):
    run = live()
    create = "resserve reservation create --gpu=0 --size=1 --memory=1M --owner="
    idle, waiting, pinned, other = (run.row(create + name) for name in ("a", "a", "a", "b"))
    run(f"engine stop -d 0 -c {waiting['channels'][0]}")
    work = run.assemble("host.NOP 0")
    run(f"channel submit -d 0 -c {waiting['channels'][0]} --pushbuf={work} --no-wait")
    run(f"mem pin -d 0 -h {pinned['handle']}")
    rules = HEAD + "[rule idle]\naction = release\nowner = a\nwhen = idle\nhold = 0"
    done, failed = run.rows(f"policy run {run.write('p.ini', rules)} --count=4", status=1)
    assert (done["reservation"], done["result"], done["error"]) == (idle["id"], "done", "")
    assert (failed["reservation"], failed["result"]) == (pinned["id"], "failed")
    assert "pinned" in failed["error"]
    assert run.rows(LIST) == [waiting, pinned, other]


def test_a_sleeping_gpu_is_left_asleep(rmtool, tmp_path):
    (tmp_path / "p.ini").write_text(KEEP)
    result = rmtool.json(f"policy run {tmp_path}/p.ini --count=2", machine="laptop")
    assert [row["reason"] for row in result.rows] == ["it has 0 of 1; GPU 0: asleep"]
    assert result.stats["gpu_opens"] == 0
