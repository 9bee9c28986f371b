# SPDX-License-Identifier: MIT
"""What `rmtool record` keeps and hides, and how it writes its file."""

import getpass
import json
import re
import signal
import socket

import pytest

from support.paths import ROOT
from support.recording_files import Recording, decode
from support.recording_runs import record


def test_names_are_replaced_consistently_and_nothing_private_is_kept(rmtool, replay):
    real = rmtool.json("gpu info").rows
    host, user = socket.gethostname(), getpass.getuser()
    script = f"rmtool gpu info; rmtool sample engine -n 1 -d {real[3]['uuid']} # {user}@{host}"
    command = ["record", "-o", str(replay.file), "--", "sh", "-c", f"{script} {real[3]['serial']}"]
    assert rmtool(command).status == 0
    recording = Recording.read(replay.file)
    everything = recording.everything()
    for row in real:
        uuid = row["uuid"].removeprefix("GPU-")
        for secret in uuid.encode(), bytes.fromhex(uuid.replace("-", "")), row["serial"].encode():
            assert secret not in everything
    rows = replay.json("gpu info").rows
    assert len({row["uuid"] for row in rows}) == len({row["serial"] for row in rows}) == 8
    assert recording.head["command"][2].endswith(
        f"{rows[3]['uuid']} # user@host {rows[3]['serial']}"
    )
    # NVML's device is found by UUID, and so is the GPU in the recorded command.
    assert all(row["sources"]["energy_counter_mj"] == "nvml" for row in rows)
    assert replay.json(f"sample engine -n 1 -d {rows[3]['uuid']}").rows[0]["index"] == 3


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_nothing_names_the_chip_the_rack_or_the_cluster(rmtool, shared, replay, tmp_path, source):
    secrets = {
        "pdi": "0x1122334455667788",
        "gpu_fabric_guid": "0x2132435465768798",
        "chassis_serial_number": "1821325191234",
        "clusterUuid": "a1b2c3d4-e5f6-4718-9a0b-c1d2e3f40516",
    }
    xml = (shared / "captures" / "smi-xml" / "gb200-x4-580.xml").read_text()
    for element, text in secrets.items():
        xml = re.sub(rf"<{element}>[^<]*", f"<{element}>{text}", xml)
    (tmp_path / "rack.xml").write_text(xml)
    line = f"gpu info -d 0 --format=json --source={source}"
    command = ["record", "-o", str(replay.file), "--", "rmtool", *line.split()]
    (real,) = rmtool(command, machine=tmp_path / "rack.xml").rows
    names = "pdi", "fabric_guid", "chassis_serial", "fabric_cluster_uuid"
    assert [real[name] for name in names] == list(secrets.values())
    (row,) = replay.json(line).rows
    assert [(row[name] or "").strip("0x-") for name in names] == [""] * 4
    assert row["chassis_slot"] == real["chassis_slot"] == 14


def test_nothing_gives_the_host_name_that_is_stored_in_a_gpu(rmtool, replay, tmp_path):
    """No simulated GPU has one, so a replay plays the part."""
    line = "gpu info --fields=gpu_hostname --format=json"
    record(rmtool, replay.file, line, machine="b200")
    named = Recording.read(replay.file)
    (answer,) = named.first(name="nvmlDeviceGetHostname_v1")["answers"]
    answer["out"][0]["bytes"] = f"0:{b'rack7-node3'.hex()}"
    named.write(replay.file)
    for options, is_kept in ([], False), (["--keep-names"], True):
        (row,) = record(replay, tmp_path / "again.rmrec", line, *options).rows
        assert row["gpu_hostname"] == "rack7-node3"
        again = Recording.read(tmp_path / "again.rmrec")
        assert (b"rack7-node3" in again.everything()) == is_kept


def test_keep_names_keeps_them(rmtool, replay):
    recorded = record(rmtool, replay.file, "gpu info -d 2 --format=json", "--keep-names").rows[0]
    row = replay.json("gpu info -d 2").rows[0]
    assert (row["uuid"], row["serial"]) == (recorded["uuid"], recorded["serial"])
    assert not Recording.read(replay.file).head["names_replaced"]


def members_of(facts, layout, data, start=0):
    for name, offset, size, declared, *_ in facts["structs"][layout]["fields"]:
        kind = facts["aliases"].get(declared, declared)
        if kind not in facts["structs"]:
            yield name, kind, data[start + offset : start + offset + size]
            continue
        for at in range(0, size, facts["structs"][kind]["size"]):
            yield from members_of(facts, kind, data, start + offset + at)


def test_no_pointer_handle_address_or_process_name_is_kept(rmtool, file):
    script = "rmtool gpu info; rmtool engine info"
    assert rmtool(["record", "-o", str(file), "--", "sh", "-c", script], driver="535.288.01").out
    facts = json.loads((ROOT / "abi/535.288.01.json").read_text())
    sections = {"control": "controls", "alloc": "classes", "escape": "escapes"}
    seen = set()
    for entry in Recording.read(file).entries:
        fact = facts.get(sections.get(entry["kind"]), {}).get(entry.get("class", entry.get("name")))
        layout = fact and facts["aliases"].get(fact["params"], fact["params"])
        if layout not in facts["structs"]:
            continue
        for runs in entry["in"], *(answer["out"] for answer in entry["answers"]):
            for name, kind, value in members_of(facts, layout, decode(runs, entry["size"])):
                if kind in ("p64", "handle") or re.search("_address|ProcessName|pOsPid", name):
                    seen.add(name)
                    assert not any(value), name
    assert seen >= {"fb_address", "hClientShare", "engineList", "subProcessName"}


def test_the_holder_of_a_mismatched_module_gets_a_stand_in_name(rmtool, replay):
    line = "sample power -n 1 -d 0 --deadline=30s"
    script = f"""
        exec 3</dev/nvidiactl
        printf secret-job >/proc/$$/comm
        rmtool record -o {replay.file} -- rmtool {line} 3<&-; true
    """
    recorded = rmtool.shell(script, faults=["nvml-mismatch", "no-processes"])
    assert "held by" in recorded.err
    assert "secret-job (pid" in recorded.err
    assert b"secret" not in Recording.read(replay.file).everything()
    assert replay(line).err == recorded.err.replace("secret-job", "process1")


def test_two_recordings_of_a_steady_machine_differ_only_in_times(rmtool, tmp_path):
    def without_times(path):
        record(rmtool, path, "gpu info --deadline=30s", faults=["steady"])
        # RM's PCIe counters are read only if NVML has not given the throughput by then.
        entries = [e for e in Recording.read(path).entries if "PEX_UTIL" not in e.get("name", "")]
        for entry in entries:
            runs_with_time = re.search("page|TIMER|Energy|PERFMON", json.dumps(entry))
            answers = [] if runs_with_time else entry["answers"]
            entry["answers"] = {
                json.dumps({key: answer[key] for key in answer if key not in times})
                for answer in answers
            }
        return entries

    times = ("ms", "took_us", "times")
    first = without_times(tmp_path / "first")
    assert len(first) > 400
    assert without_times(tmp_path / "second") == first


def test_ctrl_c_saves_the_recording(rmtool, replay):
    line = ["record", "-o", str(replay.file), "--", "rmtool", "sample", "power", "-d0", "-i100ms"]
    with rmtool.stream(line) as stream:
        stream.tick()
        stream.tick()
        assert stream.finish(signal.SIGINT)[1] == 0
    assert len(Recording.read(replay.file).head["moments_ms"]) >= 2
    assert replay.json("sample power -d0 -n1").rows[0]["power_mw"] > 0


@pytest.mark.parametrize(
    ("command", "status"),
    [("no-such-program", 6), ("true", 1), ("rmtool gpu lisst", 2), ("rmtool sim list", 1)],
)
def test_an_older_file_survives_a_failed_recording(rmtool, file, command, status):
    file.write_text("older")
    assert rmtool(f"record -o {file} -- {command}").status == status
    assert file.read_text() == "older"
    assert list(file.parent.iterdir()) == [file]


def test_an_older_file_survives_a_full_disk(rmtool, file):
    file.write_text("older")
    script = f"""
        trap '' XFSZ
        rmtool record -o {file} -- sh -c 'rmtool gpu list; prlimit --pid $PPID --fsize=1000'
    """
    result = rmtool.shell(script)
    assert (result.status, file.read_text()) == (1, "older")
    assert result.messages == [f"rmtool: cannot write {file}: File too large"]
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("name", ["no/such/folder", ".", "x" * 300])
def test_a_bad_output_path_is_refused_before_the_command_runs(rmtool, tmp_path, name):
    result = rmtool(["record", "-o", str(tmp_path / name), "--", "echo", "ran"])
    assert result.status != 0
    assert (result.out, len(result.messages)) == ("", 1)
