# SPDX-License-Identifier: MIT
"""A holder's life: its start, its end, its privacy, and commands that meet in it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.live_run import is_running
from support.running import wait_until

ALLOC = "mem alloc -d 0 --size=4K --format=json"
RESERVE = "resserve reservation create --gpu=0 --memory=4M"
# As another user, it connects to the socket in the folder given, and prints what it is sent.
STRANGER = """
import glob, os, socket, sys
os.chdir(sys.argv[1])
(name,) = glob.glob("*.sock")
os.chmod(".", 0o755)
os.chmod(name, 0o777)
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
os.setuid(int(sys.argv[2]))
link.connect(name)
print(link.recv(1))
"""


def kill(pid, how=signal.SIGKILL):
    os.kill(pid, how)
    wait_until(lambda: not is_running(pid))


def is_stuck(run, time="100ms"):
    return any(row["state"] == "stuck" for row in run.rows(f"resserve status --deadline={time}"))


def test_a_holder_whose_outcome_has_another_size_is_not_taken_for_dead(live, rmtool, monkeypatch):
    run = live()
    run(ALLOC)
    (path,) = run.state_folder().glob("*.sock")
    monkeypatch.chdir(path.parent)
    version = rmtool.on_host("--version").out.split()[1]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.settimeout(30)
        listener.bind("s")
        listener.listen()
        os.replace("s", path)
        command = run.start("mem list -d 0 --deadline=30s")
        with listener.accept()[0] as link:
            link.send(b"H" + version.encode())
            assert link.recv(65536).startswith(b"Q")
            link.send(b"D" + bytes(388))
        result = run.finish(command)
    (message,) = result.messages
    assert (result.status, "another build" in message) == (1, True), message


def test_racing_commands_start_one_holder(live):
    run = live()
    for _ in range(3):
        results = [
            run.finish(pid) for pid in [run.start(f"{ALLOC} --deadline=60s") for _ in range(8)]
        ]
        assert [(result.status, result.messages) for result in results] == [(0, [])] * 8
        assert len(run.holders()) == 1
        handles = sorted(result.rows[0]["handle"] for result in results)
        assert [row["handle"] for row in run.ours("mem list -d 0")] == handles
        run("resserve stop")


def test_commands_that_meet_a_leaving_holder_get_a_new_one(live):
    run = live()
    loop = "for i in $(seq 15); do rmtool resman heap info -d 0 --deadline=60s; done"
    loops = [run.start_program(["bash", "-ec", loop]) for _ in range(4)]
    assert [(done.status, done.messages) for done in map(run.finish, loops)] == [(0, [])] * 4
    run.await_nothing_left()


def test_it_goes_with_its_last_object_and_holds_no_pipe_open(live):
    run = live()
    handle = run.shell(f"rmtool {ALLOC} 2>&1 3>&1 | cat").rows[0]["handle"]
    run("nv2080 event subscribe -d 0 -e SW")
    run(f"mem free -d 0 -h {handle}")
    row = run.row("resserve status")
    assert (row["state"], row["allocations"], row["subscriptions"]) == ("ok", 0, 1)
    assert run.holders() == [row["pid"]]
    run("nv2080 event unsubscribe -d 0 -e SW")
    run.await_nothing_left()
    assert (run.rows("resserve status"), list(run.state_folder().glob("*.sock"))) == ([], [])
    run.refused(f"mem info -d 0 -h {handle}", 6, "no such object")
    assert run.holders() == []


def test_it_outlives_the_login_and_is_found_from_any_shell(live):
    run = live()
    made = run.row(RESERVE)
    run.shell('rm -r "$XDG_RUNTIME_DIR"')
    for shell in "", "env -u XDG_RUNTIME_DIR HOME=/nowhere", "env XDG_RUNTIME_DIR=$PWD":
        result = run.shell(f"{shell} rmtool resserve reservation list --format=json")
        assert (result.rows, result.messages) == ([made], [])


@pytest.mark.skipif(not shutil.which("systemd-tmpfiles"), reason="needs systemd-tmpfiles")
def test_it_outlives_the_cleaning_of_old_files(live):
    run = live()
    made = run.row(RESERVE)
    folder = run.state_folder()
    (folder / "litter").touch()
    rule = run.write("clean.conf", f"d {folder} - - - 0\n")
    subprocess.run(["systemd-tmpfiles", "--clean", run.folder / rule], check=True)
    assert not (folder / "litter").exists()
    assert run.rows("resserve reservation list") == [made]


def log_out(run):
    """systemd sends SIGTERM and SIGHUP. The stop makes them arrive together, whatever the load."""
    (holder,) = run.holders()
    for how in signal.SIGSTOP, signal.SIGTERM, signal.SIGHUP, signal.SIGCONT:
        os.kill(holder, how)
    run.await_nothing_left()


@pytest.mark.parametrize("end", ["a logout", "was removed"])
def test_what_a_logout_takes_is_made_again(live, end):
    run = live()
    run(f"{RESERVE} --engine=gr --size=2 --owner=jo")
    last = run.row("resserve reservation create --gpu=0 --engine=ce1 --ttl=1h")["id"]
    listing = "resserve reservation list --fields=id,owner,engine,size,memory_bytes"
    before, held = run.rows(listing), run.held()
    if end == "a logout":
        log_out(run)
    else:
        shutil.rmtree(run.state_folder())
        run.await_nothing_left()
    (notice,) = run("resserve status --format=json").messages
    assert (end in notice, "reservations: 2" in notice) == (True, True)
    rules = run.write("none.ini", "[policy]\nversion = 1\n")
    run(f"policy run --dry-run --count=1 {rules}")
    run.script(["resserve reservation list"])
    assert run.holders() == []

    results = [run.finish(pid) for pid in [run.start(f"{listing} --format=json") for _ in range(4)]]
    assert [result.rows for result in results] == [before] * 4
    assert sum(result.err.count("was made again") for result in results) == 2
    assert run.held() == held
    assert run.ours("channel list -d 0")[-1]["instance"] == 1
    expiries = [row["expires_in_ns"] for row in run.rows("resserve reservation list")]
    assert expiries[0] is None and 3000e9 < expiries[1] < 3601e9
    assert run.row(RESERVE)["id"] > last


@pytest.mark.parametrize("line", ["resserve stop", "resserve reservation release --id=1"])
def test_what_is_released_after_a_logout_stays_released(live, line):
    run = live()
    run(RESERVE)
    log_out(run)
    run(line)
    run.await_nothing_left()
    assert run("resserve reservation list --format=json").rows == []


@pytest.mark.parametrize("obstacle", ["no room", "reboot"])
def test_a_reservation_that_cannot_be_made_again_is_named_once(live, obstacle):
    run = live()
    run(RESERVE)
    log_out(run)
    run("resserve status")
    if obstacle == "reboot":
        run.date_from_another_boot(*run.state_folder().glob("*.owed"))
    else:
        run.fault("rm-error:call=NV_ESC_RM_ALLOC")
    result = run("resserve reservation list --format=json")
    assert (result.rows, "make it again with: rmtool" in result.messages[-1]) == ([], True)
    assert run("resserve reservation list --format=json").messages == []


def test_a_hangup_alone_ends_nothing(live):
    run = live()
    made = run.row(RESERVE)
    os.kill(*run.holders(), signal.SIGHUP)
    result = run("resserve reservation list --format=json")
    assert (result.rows, result.messages) == ([made], [])


@pytest.mark.parametrize(
    ("end", "cause"), [("kill", "was killed"), ("term", "was killed"), ("boot", "a reboot")]
)
def test_each_lost_reservation_is_named_with_the_command_that_makes_it_again(live, end, cause):
    run = live()
    released = run.row(RESERVE)["id"]
    run(f'{RESERVE} --engine=gr --size=2 --owner="Jo\'s job"')
    run(f"resserve reservation release --id={released}")
    run("resserve reservation create --gpu=0 --memory=5000 --ttl=1h")
    listing = "resserve reservation list --fields=owner,engine,size,memory_bytes"
    before = run.rows(listing)
    if end == "boot":
        log_out(run)
    else:
        kill(*run.holders(), signal.SIGKILL if end == "kill" else signal.SIGTERM)
    run.await_nothing_left()
    if end == "boot":
        (state_file,) = run.state_folder().glob("*.state")
        run.date_from_another_boot(state_file)
    summary, *lost = run(listing).messages
    assert (cause in summary, "reservations: 2" in summary, len(lost)) == (True, True, 2)
    assert ["--ttl=" in line for line in lost] == [False, True]
    for line in lost:
        assert run.shell(line.partition("again with: ")[2]).messages == []
    assert run.rows(listing) == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("line", ["mem list -d 0", "resserve status", "mem info -d 0 -h 0x1000"])
def test_the_next_command_tells_of_a_killed_holder(live, how, line):
    run = live()
    old = run.alloc()
    kill(*run.holders(), how)
    run.await_nothing_left()
    assert run.script(["mem alloc -d 0 --size=4K"]).messages == []
    assert "objects that it held are gone" in run.attempt(line).messages[0]
    fresh = run(ALLOC)
    assert (fresh.messages, fresh.rows[0]["handle"] != old) == ([], True)
    run.refused(f"mem free -d 0 -h {old}", 6, "no memory")


def test_a_waiting_command_hears_of_the_holders_death(live):
    run = live()
    waiter = run.start("nv2080 event wait -d 0 -e SW --timeout=60s")
    kill(wait_until(lambda: run.rows("resserve status"))[0]["pid"])
    result = run.finish(waiter)
    assert (result.status, "holder died" in result.err) == (1, True)


def test_a_holder_of_another_version_is_detected(live, rmtool, tmp_path):
    version = rmtool.on_host("--version").out.split()[1]
    other = "9" + version[1:]
    older = tmp_path / "older"
    # The compiler may have split it after four bytes.
    spellings = version[:4].encode(), other[:4].encode()
    older.write_bytes(Path(rmtool.path).read_bytes().replace(*spellings))
    older.chmod(0o755)
    run = live()
    handle = run.shell(f"./older {ALLOC}").rows[0]["handle"]
    for line in ALLOC, f"mem free -d 0 -h {handle}":
        run.refused(line, 1, other, version)
    row = run.row("resserve status")
    assert (row["state"], row["version"], [row["pid"]]) == ("other_version", other, run.holders())
    assert run.row("mem stats -d 0")["held_video_bytes"] is None
    assert run.shell(f"./older mem free -d 0 -h {handle}").status == 0
    run.await_nothing_left()
    assert run.alloc() != handle


def test_nobody_blocks_it_by_making_its_folder_first(live):
    run = live()
    taken = run.state_folder()
    taken.mkdir()
    taken.chmod(0o777)
    if os.geteuid() == 0:
        os.chown(taken, 65534, 65534)
    handle = run.alloc()
    taken.rmdir()
    assert [row["handle"] for row in run.ours("mem list -d 0")] == [handle]


def test_another_user_gets_no_answer(live):
    run = live()
    run.alloc()
    own, other = (
        run.finish(run.start_program([sys.executable, "-c", STRANGER, run.state_folder(), uid]))
        for uid in (os.getuid(), 65534)
    )
    assert own.out == "b'H'\n"
    if "Operation not permitted" in other.err or os.getuid() == 65534:
        pytest.skip("needs to change its user")
    assert other.out == "b''\n"


def test_a_stuck_holder_times_its_clients_out_and_stays_alone(live):
    run = live("h100-x8")
    handle = run.alloc()
    holders = run.holders()
    run.fault("hang:gpu=0")
    mapper = run.start(f"mem map -d 0 -h {handle} --deadline=60s")
    wait_until(lambda: is_stuck(run))
    late = run.shell(f"set -o pipefail; rmtool {ALLOC} --deadline=100ms 2>&1 | cat")
    assert (late.status, "did not answer" in late.out, run.holders()) == (15, True, holders)
    assert run.row("mem alloc -d 1 --size=4K")["index"] == 1

    run.fault("clear")
    assert run.finish(mapper).status == 0
    assert [row["handle"] for row in run.ours("mem list -d 0")] == [handle]


def test_a_command_that_gave_up_on_a_gpus_opening_makes_nothing_later(live):
    run = live(faults=["hang:gpu=0"])
    quitter = run.start(f"{ALLOC} --deadline=60s --start-deadline=60s")
    wait_until(lambda: is_stuck(run))
    kill(quitter)
    run.fault("clear")
    run.await_nothing_left()


def test_a_waiting_command_is_patient_with_anothers_slow_step(live):
    run = live()
    waiter = run.start("nv2080 event wait -d 0 -e SW --timeout=60s --deadline=1s")
    wait_until(lambda: run.rows("resserve status"))
    run.fault("hang:gpu=0")
    slow = run.start("channel create -d 0 -e ce")
    wait_until(lambda: is_stuck(run, "1200ms"))
    run.fault("clear")
    assert run.finish(slow).status == 0
    run("nv2080 method call -d 0 -m NV2080_CTRL_CMD_EVENT_SET_TRIGGER --force")
    assert run.finish(waiter).status == 0


@pytest.mark.parametrize("line", ["channel destroy -d 0 -c 0", "resserve stop"])
def test_a_channel_may_go_under_those_who_wait_for_it(live, line):
    run = live()
    run(f"engine stop -d 0 -c {run.channel()}")
    submit = (
        f"channel submit -d 0 -c 0 -p {run.assemble('host.NOP 0')} --timeout=60s --deadline=60s"
    )
    patient, *quitters = [run.start(submit) for _ in range(4)]
    wait_until(lambda: run.status_of(0)["submitted"] == 4)
    # They are gone by the time that the holder looks for their channel again.
    (holder,) = run.holders()
    os.kill(holder, signal.SIGSTOP)
    remover = run.start(f"{line} --deadline=60s")
    for pid in quitters:
        kill(pid)
    os.kill(holder, signal.SIGCONT)
    assert run.finish(remover).status == 0
    result = run.finish(patient)
    assert (result.status, "was destroyed" in result.err) == (1, True)
    run.await_nothing_left()
    assert run("resserve status").messages == []


def test_a_slow_reader_blocks_nobody_and_its_memory_may_be_freed(live):
    run = live()
    handle = run.alloc("12M")
    os.mkfifo(run.folder / "pipe")
    reader = run.start(f"mem read -d 0 -h {handle} --file=pipe")
    with (run.folder / "pipe").open("rb") as pipe:
        pipe.read(1)
        run(f"mem free -d 0 -h {handle}")
        assert len(pipe.read()) < 8 << 20
    assert run.finish(reader).status == 6


def test_a_script_has_variables_and_objects_of_its_own(live):
    run = live()
    outside = run.alloc()
    before = run.held()
    result = run.script(
        [
            "  # a comment, and then a blank line",
            "",
            "a = rmtool mem alloc -d 0 --size=4K  # another",
            "where=mem map -d 0 -h $a",
            "mem pin -d 0 -h ${a}",
            "channel create -d 0 -e ce",
            "nv2080 event subscribe -d 0 -e SW",
            'mem read -d 0 -h "$a" --file="at $where"',
            "mem read -d 0 -h $a --file='$a #'",
            f"try mem info -d 0 -h {outside}",
            "mem free -d 0 -h $a",
            "mem read -d 0 -h $a --file=never",
        ],
        status=1,
    )
    tried, failed = result.messages
    assert "steps.txt:10: " in tried
    assert "no memory" in tried
    assert "steps.txt:11: " in failed
    assert "pinned" in failed
    names = [path.name for path in run.folder.iterdir()]
    assert ("$a #" in names, "never" in names) == (True, False)
    assert any(name.startswith("at 0x") for name in names)
    wait_until(lambda: run.held() == before and len(run.holders()) == 1)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_script_that_is_cut_short_leaves_nothing(live, how):
    run = live()
    steps = "mem alloc -d 0 --size=1M\nchannel create -d 0 -e gr\n"
    steps += "nv2080 event wait -d 0 -e SW --timeout=60s\n"
    script = run.start(f"script {run.write('steps.txt', steps)}")
    wait_until(lambda: any(row["subscriptions"] for row in run.rows("resserve status")))
    assert run.row("resserve status")["script"] == script
    os.killpg(script, how)
    assert run.finish(script).status == -how
    run.await_nothing_left()
    assert [path.name for path in run.state_folder().iterdir()] == ["ids"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_script_may_have_any_line_ends_and_a_byte_order_mark(live, end):
    run = live()
    lines = "\ufeff# first", "a = mem alloc -d 0 -s 4 # second", "mem read -d 0 -h $a -f out.bin"
    run(f"script {run.write('steps.txt', end.join(lines))}")
    assert (run.folder / "out.bin").read_bytes() == bytes(4)


def test_a_scripts_no_break_spaces_split_words_unless_quoted(live):
    run = live()
    lines = "a = mem alloc -d 0 -s 4", "mem read -d 0 -h $a -f 'two words'"
    run.script([line.replace(" ", "\xa0") for line in lines])
    assert (run.folder / "two\xa0words").read_bytes() == bytes(4)


def test_a_bad_script_is_refused_before_any_line_runs(live):
    run = live()
    for line, phrase in {
        "mem free -d 0 -h $b": "$b is not set",
        "mem free -d 0 -h ${a": "is not set",
        "mem aloc -d 0 --size=1M": "did you mean mem alloc",
        "try mem alloc -d 0 --size=huge": "--size",
        "mem read -d 0 -h $a -f 'x": "quote",
        "b = mem free -d 0 -h $a": "no handle",
        "b = try mem alloc -d 0 --size=1M": "try",
        "b =": "give a command",
        "try": "give a command",
        "script steps.txt": "cannot be done",
        "sim run -- true": "cannot be done",
        "holder": "cannot be done",
        "x " * 65: "at most 64 words",
        "#" * 20_000: "under 16384 bytes",
    }.items():
        run.write("steps.txt", f"a = mem alloc -d 0 --size=4K\r\n{line}\r\n")
        run.refused("script steps.txt", 2, "steps.txt:2: ", phrase)
    run.refused(f"script {run.write('wide.txt', 'mem list'.encode('utf-16-le'))}", 2, "UTF-8")
    run.refused(f"script {run.write('blank.txt', '# nothing')}", 2, "no command")
    run.refused("script /dev/zero", 2, "limit")
    run.refused("script absent.txt", 6, "absent.txt")
    assert run.stats()["ioctls"] == 0
