# SPDX-License-Identifier: MIT
"""rmtool xid list on the live log, and following it."""

import datetime
import select
import time

from support.running import wait_until
from support.xid_logs import FAULT, pick, xid


def test_a_name_that_the_kernel_quotes_is_no_xid(rmtool):
    crashes = ("SXid (PCI:):1[7]: segfault at 0", f"NVRM:[7]: segfault at 0 in {FAULT}")
    assert rmtool.json("xid list", faults=[f"kmsg:text={text}" for text in crashes]).rows == []


def test_counts_are_the_same_on_every_run(rmtool):
    faults = ["xid:gpu=0,code=31,age=60", "xid:gpu=0,code=31"]
    result = rmtool.shell("rmtool xid list --format=prometheus; " * 2, faults=faults)
    counts = [line for line in result.out.split("\n") if line.startswith("rmtool_xid_count")]
    assert [('xid="31"' in line, line.split()[-1]) for line in counts] == [(True, "2")] * 2
    assert result.stats["gpu_opens"] == 0


def test_an_unreadable_log_is_not_an_empty_one(rmtool):
    result = rmtool("xid list", faults=["kmsg-denied"])
    assert (result.status, result.out) == (4, "")
    assert "unknown" in result.err


def await_listener(stream):
    """Nothing tells when the worker has subscribed, so Xid 14 is posted until it is heard."""

    def is_heard():
        stream.inside("rmtool sim fault xid:gpu=0,code=14,event-only")
        return select.select([stream.lines.descriptor], [], [], 0.6)[0]

    wait_until(is_heard)
    return stream.tick()[0]


def test_following_joins_the_log_and_events_without_doubles(rmtool):
    with rmtool.stream("xid list --follow", machine="a100", faults=["xid:gpu=0,code=13"]) as stream:
        assert pick(stream.tick(), "xid", "source") == [(13, "log")]
        assert pick([await_listener(stream)], "xid", "source") == [(14, "event")]
        stream.inside(
            "for x in 62,kmsg-only 45 45 43,event-only; do rmtool sim fault xid:gpu=0,code=$x; done"
        )
        ticks = stream.until(lambda tick: tick[0]["xid"] == 43)
        rows = [row for (row,) in ticks if row["xid"] != 14]
        assert pick(rows, "xid", "caused_by", "source", "action") == [
            (62, None, "log", "reset the GPU"),
            *[(45, 62, "log", "reset the GPU")] * 2,
            (43, None, "event", "none"),
        ]
        assert stream.finish() == ([], 0)


def test_following_without_the_log_says_what_it_misses(rmtool):
    with rmtool.stream("xid list --follow", machine="a100", faults=["kmsg-denied"]) as stream:
        assert await_listener(stream)["source"] == "event"
        assert "unknown" in stream.messages[0]


def test_following_hears_events_under_mig_or_says_why_not(rmtool):
    with rmtool.stream("xid list --follow", machine="a100-mig") as stream:
        assert await_listener(stream)["source"] == "event"
    with rmtool.stream(
        "xid list --follow", machine="a100-mig", faults=["no-mig-monitor"]
    ) as stream:
        wait_until(lambda: any("only a MIG monitor" in line for line in stream.messages))


def test_following_leaves_a_sleeping_gpu_alone(rmtool):
    with rmtool.stream(
        "xid list --follow", machine="laptop", faults=[f"kmsg:text={FAULT}"]
    ) as stream:
        assert stream.tick()[0]["xid"] == 31
        assert stream.stats()["gpu_opens"] == 0


def test_a_followed_file_may_grow_in_mid_line(rmtool, tmp_path):
    log = tmp_path / "log"
    log.write_text(xid(13) + FAULT[:30])
    with rmtool.stream(f"xid list --follow --log={log}") as stream:
        assert stream.tick()[0]["xid"] == 13
        with log.open("a") as file:
            file.write(FAULT[30:] + "\n")
        assert pick(stream.tick(), "xid", "pid") == [(31, 77)]
        log.rename(tmp_path / "log.1")
        log.write_text(xid(62))
        assert stream.tick()[0]["xid"] == 62
        log.write_text(xid(8))
        assert stream.tick()[0]["xid"] == 8


def test_a_live_xid_shows_its_time_gpu_and_job(rmtool):
    faults = [
        "process:gpu=2,pid=4242,mib=1,util=0,cgroup=/system.slice/slurmstepd.scope/job_77/step_0"
    ]
    faults += ["xid:gpu=2,code=31,pid=4242", "xid:gpu=3,code=13,pid=4243", "lost:gpu=2"]
    before = time.time()
    result = rmtool.json("xid list", faults=faults)
    assert pick(result.rows, "xid", "index", "job")[:3] == [
        (31, 2, "slurm:77"),
        (13, 3, None),
        (79, 2, None),
    ]
    occurred = datetime.datetime.strptime(result.rows[0]["occurred"], "%Y-%m-%dT%H:%M:%S%z")
    assert before - 2 <= occurred.timestamp() <= time.time() + 1
    assert (result.messages, result.stats["gpu_opens"]) == ([], 0)
    heading, first, *_ = rmtool("xid list", faults=faults).out.splitlines()
    assert (heading.split()[:2], "slurm:77" in first) == (["OCCURRED", "GPU"], True)


def test_a_process_that_started_after_an_xid_is_not_its_culprit(rmtool):
    script = """
        rmtool sim fault xid:gpu=0,code=31,pid=4242,age=700
        rmtool sim fault xid:gpu=0,code=13,pid=4242
        rmtool xid list --format=json
    """
    faults = [
        "process:gpu=0,pid=4242,mib=1,util=0,cgroup=/system.slice/slurmstepd.scope/job_77/step_0"
    ]
    assert pick(rmtool.shell(script, faults=faults).rows, "job") == [(None,), ("slurm:77",)]


def test_the_index_wakes_no_gpu(rmtool):
    result = rmtool.json("xid list", machine="laptop", faults=["xid:gpu=0,code=31"])
    assert (pick(result.rows, "index"), result.stats["gpu_opens"]) == ([(0,)], 0)


def test_a_driver_that_does_not_answer_leaves_the_listing_whole(rmtool):
    faults = ["xid:gpu=0,code=31", "rm-error:call=NV_ESC_CARD_INFO"]
    result = rmtool.json("xid list", machine="a100", faults=faults)
    assert (pick(result.rows, "xid"), result.messages) == ([(31,)], [])
