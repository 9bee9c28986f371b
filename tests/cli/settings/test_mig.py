# SPDX-License-Identifier: MIT
"""rmtool mig: making, listing and destroying devices."""

import itertools
import json
import os
import signal
import sys

import pytest

from support.running import wait_until
from support.served import Served

# NVIDIA's own bindings judge what exists, so that no test rests on our reader alone.
WITH_NVML = """
import json, sys
from pynvml import *
nvmlInit()
gpus = [nvmlDeviceGetHandleByIndex(index) for index in range(nvmlDeviceGetCount())]
"""
TURN_ON = WITH_NVML + "for gpu in gpus: nvmlDeviceSetMigMode(gpu, 1)"
LIST = (
    WITH_NVML
    + """
def devices(gpu):
    for index in range(nvmlDeviceGetMaxMigDeviceCount(gpu)):
        try:
            device = nvmlDeviceGetMigDeviceHandleByIndex(gpu, index)
        except NVMLError_NotFound:
            continue
        yield [index, nvmlDeviceGetName(device).split()[-1], nvmlDeviceGetUUID(device)]
print(json.dumps([list(devices(gpu)) for gpu in gpus]))
"""
)
A30 = """<nvidia_smi_log><driver_version>580.142</driver_version><gpu id="0:1:0.0">
<product_name>NVIDIA A30</product_name><pci><pci_device_id>20B710DE</pci_device_id></pci>
<mig_mode><current_mig>Enabled</current_mig><pending_mig>Enabled</pending_mig></mig_mode>
<fb_memory_usage><total>24576 MiB</total></fb_memory_usage></gpu></nvidia_smi_log>"""


def with_nvml(run, program):
    result = run.finish(run.start_program([sys.executable, "-c", program]))
    assert result.status == 0, result.err
    return result.out


def in_mig_mode(live, machine="a100", **options):
    run = live(machine, **{"admin": True} | options)
    run("gpu set -d all --mig=on")
    return run


def instances(run):
    keys = "index", "profile", "gpu_instance", "compute_instance", "start", "mig_uuid"
    return sorted(([row[key] for key in keys] for row in run.rows("mig list")), key=str)


def results(result):
    return [row["result"] for row in result.rows]


@pytest.fixture
def run(live):
    return in_mig_mode(live)


@pytest.fixture
def node(live):
    return in_mig_mode(live, "h100-x8", faults=["no-processes"])


def test_create_makes_devices_that_nvml_and_smi_list(run):
    rows = run.rows("mig create --profile=3g.20gb,3g.20gb")
    assert [(row["result"], row["multiprocessors"]) for row in rows] == [("created", 42)] * 2
    made = sorted([row["mig_index"], row["profile"], row["mig_uuid"]] for row in rows)
    assert json.loads(with_nvml(run, LIST)) == [made]
    assert [row["mig_uuid"] for row in run.rows("mig list")] == [uuid for *_, uuid in made]
    assert all(f"Device  {index}: (UUID: {uuid})" in run("smi -L").out for index, _, uuid in made)
    assert {row["profile"]: row["free_instances"] for row in run.rows("mig profiles")}[
        "3g.20gb"
    ] == 0


def test_destroy_takes_an_index_a_uuid_an_instance_or_all(run):
    made = run.rows("mig create --profile=19,19,19,19,19,19")
    by_index = {row["mig_index"]: row for row in made}
    for words, gone in [
        ("5", [5]),
        (by_index[4]["mig_uuid"].lower(), [4]),
        (f"--gpu-instance={by_index[3]['gpu_instance']} {by_index[2]['mig_uuid'][4:]}", [2, 3]),
        ("--all", [0, 1]),
    ]:
        rows = run.rows(f"mig destroy {words}")
        assert [row["mig_uuid"] for row in rows] == [by_index[n]["mig_uuid"] for n in gone]
        assert {row["result"] for row in rows} == {"destroyed"}
    assert instances(run) == []
    assert "no instances to destroy" in run("mig destroy --all").err


def test_a_user_lists_devices_and_profiles(rmtool):
    rows = rmtool.json("mig list", machine="a100-mig").rows
    assert [row["mig_index"] for row in rows] == [0, 1, 2, 3]
    assert all(row["mem_total_bytes"] and row["start"] is None for row in rows)
    profiles = rmtool.json("mig profiles", machine="a100-mig").rows
    assert [row["profile_id"] for row in profiles] == [19, 20, 15, 14, 9, 5, 0]


def test_every_set_that_fits_is_made_in_any_order(run):
    # Each fills the GPU. NVIDIA's guide has the first as one that fails in this order.
    sets = [
        "19,19,14,9",
        "9,5",
        "19,14,5",
        "19,14,14,14",
        "19,19,19,19,9",
        "14,15,9",
        "20,15,15,15",
    ]
    orders = {order for each in sets for order in itertools.permutations(each.split(","))}
    lines = [f"mig create --dry-run --profile={','.join(order)}" for order in sorted(orders)]
    assert all(isinstance(outcome, list) for outcome in run.outcomes(lines)), lines
    for each in sets:
        assert (
            len(run.rows(f"mig create --profile={each}"))
            == len(instances(run))
            == each.count(",") + 1
        )
        run("mig destroy --all")


def test_a_device_is_placed_where_it_leaves_most_room(run):
    for profile in "1g.5gb", "2g.10gb", "4g.20gb":
        run(f"mig create --profile={profile}")


def test_two_profiles_cannot_both_have_the_only_jpeg_decoder(live, tmp_path):
    (tmp_path / "a30.xml").write_text(A30)
    run = live(tmp_path / "a30.xml", admin=True)
    run.refused("mig create --profile=1g.6gb+me,2g.12gb+me --dry-run", 1, "too few media engines")
    run("mig create --profile=1g.6gb,2g.12gb+me")


def test_what_people_type_for_a_profile(run):
    for typed, expected in [
        ("--profile=3G.20GB", ["3g.20gb"]),
        ("--profile='MIG 3g.20gb, mig\u00a02g.10gb'", ["3g.20gb", "2g.10gb"]),
        ("--profile=1g.5gb+ME,9", ["1g.5gb+me", "3g.20gb"]),
        ("--profile=nvidia.com/mig-1g.5gb.me", ["1g.5gb+me"]),
        ("--profile=9 --profile=9", ["3g.20gb", "3g.20gb"]),
    ]:
        assert [row["profile"] for row in run.rows(f"mig create --dry-run {typed}")] == expected
    assert run.row("mig create --profile=2g.10gb:2")["start"] == 2


def test_what_cannot_be_done_is_refused_before_any_change(run):
    run("mig create --profile=1g.5gb:0")
    before = instances(run)
    run.fault("fail-call:n=1,call=changes")
    for line, status, *phrases in [
        ("create --profile=9,3g.40gb", 2, "no MIG profile '3g.40gb'", "3g.20gb (9), 4g.20gb (5)"),
        ("create --profile=9,,9", 2, "empty item"),
        ("create --profile=large", 2, "no MIG profile"),
        ("create --profile=9:x", 2, "after its colon"),
        ("create --profile=9:2", 2, "only at 0,4"),
        ("create --profile=9,9", 1, "room for only 1 of 3g.20gb beside 1g.5gb at 0"),
        ("create --profile=9,14,14 --dry-run", 1, "do not fit together"),
        ("create --profile=20,20", 1, "room for only 1 of 1g.5gb+me"),
        ("destroy", 2, "--all"),
        ("destroy 0 --all", 2, "name none"),
        ("destroy 0,1", 6, "no MIG device 1"),
        ("destroy 0 MIG-1234", 6, "MIG-1234"),
        ("destroy 1g.5gb", 2, "neither the index nor the UUID"),
        ("destroy --gpu-instance=2", 6, "no GPU instance 2"),
    ]:
        run.refused(f"mig {line}", status, *phrases)
    assert results(run("mig create --profile=9 --dry-run --format=json")) == ["planned"]
    assert results(run("mig destroy 0 --dry-run --format=json")) == ["planned"]
    assert (run.stats()["fail_call_fired"], instances(run)) == (0, before)


def test_a_device_in_use_stays_with_all_the_others(run):
    busy, idle = run.rows("mig create --profile=9,14")
    run.fault(f"process:gpu=0,pid=4180001,mib=9,util=5,instance={busy['gpu_instance']},name=train")
    run.refused("mig destroy --all", 1, "in use by pid 4180001 (train)")
    assert len(instances(run)) == 2
    run(f"mig destroy {idle['mig_uuid']}")


def test_a_monitor_that_holds_a_device_for_a_moment_is_waited_for(run):
    run("mig create --profile=9")
    run.fault("fail-call:n=1,call=nvmlComputeInstanceDestroy,code=19")
    assert run.row("mig destroy 0")["result"] == "destroyed"


def test_a_gpu_instance_goes_with_its_last_device(run):
    run("smi mig -cgi 9")
    assert run.row("mig list")["mig_uuid"] is None
    run("smi mig -cci 0,0")
    run("mig destroy 1")
    assert run.row("mig list")["profile"] == "1c.3g.20gb"
    run("mig destroy 0")
    assert instances(run) == []


def test_the_default_compute_instance_has_all_multiprocessors(live):
    run = in_mig_mode(live, "passthrough")
    assert run.row("mig create --profile=1g.20gb")["multiprocessors"] == 26


def test_with_mig_off_the_message_has_the_command(live, rmtool):
    run = live(admin=True)
    run.refused("mig create --profile=9", 3, "MIG is off; rmtool gpu set -d 0 --mig=on")
    assert "--mig=on" in run("mig list").err
    run.fault("process:gpu=0,pid=4180001,mib=9,util=5,name=train")
    with_nvml(run, TURN_ON)
    run.refused("mig create --profile=9", 3, "pending", "rmtool gpu reset -d 0")
    assert "it has no MIG" in rmtool("mig profiles", machine="t4").err


def test_a_change_needs_root_or_the_capability(live):
    run = live("a100-mig", faults=["no-processes"])
    run.refused("mig destroy --all", 4, "mig/config", "needs root")
    assert run.stats()["nvml_calls"] == 0
    run.fault("mig-config")
    run("mig destroy --all")
    assert run.row("mig create --profile=9")["result"] == "created"


def test_several_gpus_are_never_guessed_among_and_change_together(node):
    run = node
    run.refused("mig create --profile=9", 2, "choose with -d")
    run("mig create -d 1 --profile=5")
    run.refused("mig create -d all --profile=5", 1, "GPU 1", "no room")
    run.fault("fail-call:n=3,call=changes")
    assert results(run("mig create -d 0,1 --profile=19 --format=json", 1)) == ["undone", "failed"]
    run.refused("mig destroy 0", 2, "choose with -d")
    assert run.row(f"mig destroy {run.row('mig list')['mig_uuid']}")["index"] == 1


# Failures


def fail_each(run, line, fault):
    """Yields the result with the first such call failing, then the second, until none is left."""
    for n in itertools.count(1):
        run.fault(f"fail-call:n={n},{fault}")
        result = run.attempt(f"{line} --format=json")
        has_fired = run.stats()["fail_call_fired"] > 0
        run.fault("clear")
        if not has_fired:
            assert result.status == 0 and n > 1, result
            return
        yield result


CREATE, DESTROY = "mig create --profile=14,9", "mig destroy --all"


@pytest.mark.parametrize(
    "line, fault",
    [
        (CREATE, "call=changes"),
        (CREATE, "call=nvmlGpuInstanceGetInfo"),
        (CREATE, "call=nvmlComputeInstanceGetInfo_v2"),
        (DESTROY, "call=changes,no-effect"),
        (DESTROY, "call=changes"),
    ],
)
def test_a_failure_at_any_step_leaves_the_gpu_as_it_began(run, line, fault):
    if line == DESTROY:
        run("smi mig -cgi 9")
        run("smi mig -cci 1,0")
        run("mig create --profile=14")
    before = instances(run)
    for result in fail_each(run, line, fault):
        assert result.status == 1 and instances(run) == before, result
        assert result.messages[-1].endswith(("nothing was changed", "as they were")), result
        assert not {"created", "destroyed", "unknown"} & set(results(result))


@pytest.mark.parametrize("line", [CREATE, DESTROY])
def test_what_cannot_be_undone_comes_with_commands_that_undo_it(run, line):
    if line == DESTROY:
        run(CREATE)
    before = instances(run)
    for result in fail_each(run, line, "call=changes,count=99"):
        assert result.status == 1
        advice = [text.split("; rmtool ")[1] for text in result.messages if "; rmtool " in text]
        assert bool(advice) == (instances(run) != before), result
        for command in dict.fromkeys(advice):
            run(command.removesuffix(" removes it").removesuffix(" makes it again"))
        assert instances(run) == before, result


def test_a_call_that_fails_after_its_effect_is_not_taken_for_none(run):
    run.fault("fail-call:n=1,call=nvmlDeviceCreateGpuInstanceWithPlacement,late")
    result = run(f"{CREATE} --format=json", 1)
    assert results(result) == ["not_tried", "unknown"]
    assert "unknown; rmtool mig list -d 0 tells" in result.messages[-1]


def test_a_hung_call_is_named_with_all_that_stands(run):
    run.fault("hang:gpu=0,call=nvmlGpuInstanceCreateComputeInstance,n=2")
    result = run(f"{CREATE} --deadline=1s --format=json", 15)
    assert results(result) == ["unknown", "created"]
    assert "nvmlGpuInstanceCreateComputeInstance" in result.messages[0]
    assert "whether a 2g.10gb compute instance in GPU instance" in result.messages[1]
    assert sum("was created and remains" in text for text in result.messages) == 3


def test_ctrl_c_undoes_the_steps_so_far(run):
    run.fault("hang:gpu=0,call=nvmlGpuInstanceCreateComputeInstance")
    pid = run.start(f"{CREATE} --trace")
    with open(f"{run.logs[pid]}2") as log:
        wait_until(lambda: "nvmlDeviceCreateGpuInstanceWithPlacement" in log.read())
    os.killpg(pid, signal.SIGINT)
    run.fault("clear")
    result = run.finish(pid)
    assert result.status == 1 and "interrupted" in result.err and "as they were" in result.err
    assert instances(run) == []


def test_a_list_keeps_its_deadline_beside_a_sick_gpu(node):
    run = node
    run("mig create -d all --profile=0")
    run.fault("lost:gpu=0")
    assert [row["index"] for row in run.rows("mig list", 15)] == list(range(1, 8))
    run.refused("mig destroy -d all --all", 15, "GPU 0")
    run.fault("clear")
    run.fault("hang:gpu=0")
    assert "GPU 0" in run("mig list --deadline=300ms", 15).err


def test_a_sleeping_gpu_is_not_woken(rmtool):
    listing, change = (rmtool(line, machine="laptop", admin=True) for line in ("mig list", CREATE))
    assert (listing.status, change.status) == (0, 1)
    for result in listing, change:
        assert "--wake" in result.err and result.stats["gpu_opens"] == 0


def test_a_server_follows_instances_and_offers_only_the_reads(run):
    server = Served(run)

    def use_device(profile):
        made = run.row(f"mig create --profile={profile}:0")
        run.fault(f"process:gpu=0,pid=4180001,mib=9,util=5,instance={made['gpu_instance']},name=a")
        (listed,) = server.request("/v1/mig/list").json["rows"]
        (process,) = server.request("/v1/process/list").json["rows"]
        assert listed["profile"] == process["mig_profile"] == profile
        run.fault("exit:pid=4180001")
        run("mig destroy --all")
        return made["gpu_instance"]

    assert use_device("4g.20gb") == use_device("3g.20gb")
    run("mig create --profile=19,19,19")
    server.until(lambda metrics: metrics.value("rmtool_gpu_mig_instances", gpu=0) == 3)
    assert len(server.request("/v1/mig/profiles").json["rows"]) == 7
    assert server.request("/v1/mig/destroy", {"all": True}).code == 404
