# SPDX-License-Identifier: MIT
"""/metrics, with GPUs that fail, sleep, come and go."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support.consumers import checked_metrics
from support.live_run import is_running
from support.paths import ROOT
from support.running import wait_until
from support.served import Metrics, Served

PODS = [f"{n}1b64565-0a2c-4c53-9e3e-2f7d1c9b8a10" for n in range(3)]
CONTAINER = "2fa3e04b676d" * 5 + "abcd"


def has_power(gpus):
    return lambda metrics: len(metrics.find("rmtool_gpu_power_watts")) == gpus


def test_the_readings_are_the_command_lines_under_the_same_names(live):
    run = live("h100-x8", faults=["steady"])
    server = Served(run, "-d 0,3 --dcgm-names", env={"NODE_NAME": 'node"7'})
    # `gpu info` has these, and then the details.
    names = list(run.row("gpu info -d 0"))
    polled = ",".join(names[: names.index("read_errors") + 1])
    shown = Metrics(run(f"gpu info -d 0,3 --format=prometheus --fields={polled}").out)
    starts = {line.partition(",")[0] for line in shown.text.splitlines() if line[0] != "#"}
    metrics = server.until(lambda metrics: all(start in metrics.text for start in starts))
    checked_metrics("".join(f"{x}\n" for x in metrics.text.splitlines() if "DCGM_FI" not in x))
    for name, labels, value in shown.series:
        if not any(word in name for word in ("_info", "energy", "bytes_per_second")):
            assert metrics.value(name, **labels) == value, name
    assert metrics.by("gpu", "rmtool_gpu_up", simulated="true") == {"0": 1, "3": 1}
    assert not re.search("margin|remap_banks|brand|fabric_clique", metrics.text)

    (gpu,) = run.rows("gpu info -d 3")
    ((labels, temperature),) = metrics.find("DCGM_FI_DEV_GPU_TEMP", gpu=3)
    assert temperature == gpu["temperature_c"]
    assert (labels["UUID"], labels["modelName"]) == (gpu["uuid"], gpu["name"])
    assert labels["device"] == f"nvidia{gpu['minor']}" != "nvidia3"
    assert labels["pci_bus_id"] == "0000" + gpu["pci_address"].upper()
    assert labels["Hostname"] == labels["hostname"] == 'node\\"7'
    for name, expected in {
        "SM_CLOCK": gpu["sm_clock_mhz"],
        "POWER_USAGE": gpu["power_mw"] / 1000,
        "GPU_UTIL": gpu["gpu_utilization_percent"],
        "FB_USED": gpu["mem_used_bytes"] >> 20,
        "XID_ERRORS": 0,
    }.items():
        assert metrics.value(f"DCGM_FI_DEV_{name}", gpu=3) == expected
    assert "PIPE_TENSOR_ACTIVE" not in metrics.text


def test_the_dcgm_names_have_its_types_and_labels(live, shared):
    server = Served(live("h100-x8"), "-d 0 --dcgm-names")
    metrics = server.until(lambda metrics: "PCIE_RX" in metrics.text and "ENERGY" in metrics.text)
    defaults = (shared / "captures/dcgm/default-counters.csv").read_text()
    types = dict(re.findall(r"(?m)^(DCGM\w+) *, *(gauge|counter)", defaults))
    ours = dict(re.findall(r"TYPE (DCGM\w+) (\w+)", metrics.text))
    assert ours.items() <= types.items()
    manual = (ROOT / "docs/fleet/serving.md").read_text()
    assert [name for name in types.keys() - ours if name.split("_", 3)[3] not in manual] == []
    real = Metrics((shared / "captures/dcgm/h100-x8-k8s-scrape.prom").read_text())
    real_labels, _ = real.find("DCGM_FI_DEV_GPU_TEMP", gpu=0)[0]
    ((labels, _),) = metrics.find("DCGM_FI_DEV_GPU_TEMP")
    assert real_labels.keys() - labels.keys() <= {"pod", "pod_uid", "namespace", "container"}


def test_a_scrape_never_calls_the_driver_and_a_lost_gpu_stays_as_down(live):
    run = live("h100-x8", faults=["lost:gpu=2"])
    server = Served(run, "-d 0,1,2,3 --interval=60s --source=rm")
    metrics = server.until(has_power(3))
    assert metrics.by("gpu", "rmtool_gpu_up") == {"0": 1, "1": 1, "2": 0, "3": 1}
    assert metrics.states() == ["ok", "ok", "lost", "ok"]
    assert metrics.value("rmtool_gpu_health", gpu=2) == 3
    assert metrics.find("rmtool_gpu_health_cause", gpu=2, verdict="fail")
    assert "GPU 2 (" in server.log
    before = run.stats()["ioctls"]
    assert server.scrape_often(300) == 300
    assert run.stats()["ioctls"] - before < 150


def test_hung_gpus_cost_one_caller_each_and_do_not_delay_the_end(live):
    run = live("h100-x8")
    server = Served(run, "-d 0,1 --deadline=500ms --source=rm")
    server.until(has_power(2))
    run.fault("hang:gpu=1")
    metrics = server.until(
        lambda metrics: metrics.states() == ["ok", "hung"] and has_power(1)(metrics)
    )
    assert metrics.value("rmtool_gpu_up", gpu=1) == 0
    assert [name for name, _, _ in metrics.series if "watts" in name or "celsius" in name]
    assert not [
        name
        for name, labels, _ in metrics.series
        if labels.get("gpu") == "1" and name.endswith(("watts", "celsius", "bytes", "ratio"))
    ]
    answer = server.request("/v1/gpu/info?device=1&fields=state").json
    assert (answer["status"], answer["rows"][0]["state"]) == ("timeout", "hung")
    assert "was not asked" in answer["remarks"][0]

    run.fault("hang:gpu=all")
    server.until(lambda metrics: metrics.states() == ["hung", "hung"])
    opens = run.stats()["gpu_opens"]
    assert server.scrape_often(1000) == 1000
    assert run.stats()["gpu_opens"] == opens
    assert server.request("/healthz").code == 200
    workers = wait_until(lambda: len(found := server.workers()) == 2 and found)
    assert server.stop().status == 0
    wait_until(lambda: not any(map(is_running, workers)))


def test_xids_count_once_and_a_restart_does_not_count_them_again(live):
    run = live("a100", faults=["xid:gpu=0,code=13,age=5"])
    server = Served(run, "--dcgm-names")
    run.fault("xid:gpu=0,code=31")
    first = server.until(lambda metrics: metrics.value("rmtool_gpu_xid_errors_total", xid=31) == 1)
    run.fault("xid:gpu=0,code=31")
    second = server.until(lambda metrics: metrics.value("rmtool_gpu_xid_errors_total", xid=31) == 2)
    times = [m.value("rmtool_gpu_xid_last_timestamp_seconds", xid=31) for m in (first, second)]
    assert times[0] < times[1] == pytest.approx(server.log_file.stat().st_mtime, abs=120)
    assert second.by("xid", "rmtool_gpu_xid_errors_total", gpu=0) == {"13": 0, "31": 2}
    assert second.value("DCGM_FI_DEV_XID_ERRORS", err_code=31) == 31
    assert second.value("rmtool_gpu_health") == 0
    server.stop()

    again = Served(run).until(has_power(1))
    assert again.by("xid", "rmtool_gpu_xid_errors_total") == {"13": 0, "31": 0}
    last = again.value("rmtool_gpu_xid_last_timestamp_seconds", xid=31)
    assert last == pytest.approx(times[1], abs=1)


def test_an_unreadable_log_gives_unknown_and_never_no_errors(live):
    server = Served(live("a100", faults=["kmsg-denied", "nvml-mismatch"]), "--dcgm-names")
    metrics = server.until(has_power(1))
    assert (metrics.value("rmtool_kernel_log_up"), metrics.value("rmtool_gpu_health")) == (0, 1)
    assert "XID_ERRORS" not in metrics.text
    assert "Xids are unknown" in server.log
    server.await_log("NVML")


def test_it_says_when_a_container_hides_the_jobs(live):
    hidden = "process:gpu=0,pid=4180002,mib=2700,util=60"
    server = Served(live("t4", faults=["steady", hidden, "hidden-pids"]))
    server.await_log("not the host's PID namespace")
    unassigned = "rmtool_gpu_unassigned_energy_joules_total"
    metrics = server.until(lambda metrics: metrics.value(unassigned, reason="unknown"))
    assert metrics.find(unassigned, reason="idle") == metrics.find("rmtool_gpu_processes") == []

    server.run.fault("process:gpu=0,pid=4180001,mib=900,util=20")
    share = "rmtool_job_estimated_energy_joules_total"
    before = server.until(lambda metrics: metrics.value(share))
    after = server.until(lambda metrics: metrics.value(share) > before.value(share))
    whole = "rmtool_gpu_observed_energy_joules_total"
    mine, all_jobs = (after.value(name) - before.value(name) for name in (share, whole))
    assert mine / all_jobs == pytest.approx(0.25, abs=0.02)


def test_pods_get_their_own_use_and_shares_of_the_energy_that_add_up(live):
    faults = [
        f"process:gpu=0,pid={4180001 + n},mib={1000 + n},util={use},"
        f"cgroup=/kubepods/pod{PODS[n]}/{CONTAINER}"
        for n, use in enumerate((60, 10, 0))
    ]
    run = live("a100", faults=["no-processes", *faults])
    server = Served(run)

    def energies(metrics):
        shares = metrics.by("pod_uid", "rmtool_job_estimated_energy_joules_total")
        rest = metrics.by("reason", "rmtool_gpu_unassigned_energy_joules_total")
        whole = metrics.value("rmtool_gpu_observed_energy_joules_total") or 0
        assert sum(shares.values()) + sum(rest.values()) == pytest.approx(whole, abs=1e-6)
        return shares | rest

    metrics = server.until(lambda metrics: energies(metrics).get(PODS[1], 0) > 5)
    memory = metrics.by("pod_uid", "rmtool_job_mem_used_bytes", container_id=CONTAINER)
    assert memory == {pod: (1000 + n) << 20 for n, pod in enumerate(PODS)}
    use = metrics.by("pod_uid", "rmtool_job_utilization_ratio")
    assert [use[pod] for pod in PODS] == pytest.approx([0.6, 0.1, 0], abs=0.03)
    shares = energies(metrics)
    assert (shares[PODS[0]] / shares[PODS[1]], shares[PODS[2]]) == (pytest.approx(6, abs=1.5), 0)
    assert len(metrics.find("rmtool_gpu_power_watts")) == 1

    run.fault("exit:pid=4180001")
    after = server.until(lambda metrics: PODS[0] not in metrics.text)
    assert energies(after)["finished"] >= shares[PODS[0]]
    assert after.value("rmtool_gpu_processes") == 2
    assert "PID namespace" not in server.log


def test_pods_are_named_by_the_kubelets_links(live, tmp_path):
    def start(number, pod, link):
        container = f"{number}{CONTAINER[1:]}"
        if link:
            (tmp_path / "logs" / f"{f'{link}-{container}'[:251]}.log").symlink_to("gone")
        # As a pod with a cgroup namespace of its own sees it.
        cgroup = f"/../../pod{PODS[pod]}/{container}"
        run.fault(f"process:gpu=0,pid={4180001 + number},mib=9,util=9,cgroup={cgroup}")
        metrics = server.until(
            lambda metrics: metrics.find("rmtool_job_processes", container_id=container)
        )
        ((job, _),) = metrics.find("rmtool_job_processes", container_id=container)
        ((gpu, _),) = metrics.find("DCGM_FI_DEV_XID_ERRORS")
        assert job["pod_uid"] == PODS[pod]
        return [
            [each.get(name) for name in ("namespace", "pod", "container")] for each in (job, gpu)
        ]

    (tmp_path / "logs").mkdir()
    for stray in "README", "a-.log", f"x-{'f' * 64}.log":
        (tmp_path / "logs" / stray).touch()
    run = live("a100", faults=["no-processes"])
    server = Served(run, "--dcgm-names --container-logs=logs")
    pod, nobody = "vllm-0." + "x" * 190, [None] * 3
    assert start(0, 0, f"{pod}_team-a_main") == [["team-a", pod, "main"]] * 2
    assert start(1, 0, f"{pod}_team-a_side-car") == [
        ["team-a", pod, "side-car"],
        ["team-a", pod, None],
    ]
    assert start(2, 1, None) == [nobody, nobody]


def test_a_spike_stays_in_the_window_until_it_is_old(live):
    run = live("a100", faults=["steady", "load:percent=20"])
    server, forgetful = Served(run), Served(run, "--window=1s")

    def use(metrics):
        window = metrics.by("stat", "rmtool_gpu_window_utilization_ratio")
        return metrics.value("rmtool_gpu_utilization_ratio"), window

    low = use(server.until(lambda metrics: use(metrics)[0]))[0]
    run.fault("load:percent=90")
    high = use(server.until(lambda metrics: (use(metrics)[0] or 0) > 0.8))[0]
    forgetful.until(lambda metrics: use(metrics)[0] == high)
    run.fault("load:percent=20")
    _, window = use(server.until(lambda metrics: use(metrics)[0] == low))
    assert low == window["min"] <= window["mean"] < window["max"] == high
    forgetful.until(lambda metrics: use(metrics)[1].get("max") == low)


def test_a_sleeping_gpu_is_not_opened_and_an_idle_one_is_let_go(live):
    run = live("laptop", faults=["no-processes", "load:percent=0"])
    server = Served(run)
    metrics = server.until(lambda metrics: metrics.states() == ["asleep"])
    assert (metrics.value("rmtool_gpu_up"), metrics.find("rmtool_gpu_power_watts")) == (1, [])
    assert run.stats()["gpu_opens"] == 0

    user = run.start_program(["sh", "-c", "exec sleep 600 </dev/nvidia0"])
    server.until(has_power(1))
    os.kill(user, signal.SIGKILL)
    metrics = server.until(lambda metrics: metrics.states() == ["asleep"])
    assert metrics.find("rmtool_gpu_up")[0][0]["uuid"].startswith("GPU-")


def test_released_gpus_can_be_unbound_and_are_found_again(live):
    run = live("h100-x8")
    server = Served(run)
    uuids = [labels["uuid"] for labels, _ in server.until(has_power(8)).find("rmtool_gpu_up")]
    server.signal(signal.SIGUSR1)
    server.await_log("all GPUs released")
    metrics = server.until(lambda metrics: metrics.states() == ["released"] * 8)
    assert metrics.find("rmtool_gpu_power_watts") == metrics.find("rmtool_gpu_up") == []
    assert server.request("/v1/gpu/info").code == 503
    wait_until(lambda: run.stats()["objects_left"] == 0)
    run.fault("unbound:gpu=1")

    server.signal(signal.SIGUSR2)
    metrics = server.until(has_power(7))
    assert [labels["uuid"] for labels, _ in metrics.find("rmtool_gpu_up")] == uuids[:1] + uuids[2:]
    assert "has gone" in server.log
    run.fault("clear")
    metrics = server.until(has_power(8))
    assert [labels["uuid"] for labels, _ in metrics.find("rmtool_gpu_up")] == uuids


def test_a_release_is_announced_only_once_remote_commands_have_ended(live):
    run = live("h100-x8", faults=["hang:gpu=1"])
    server = Served(run, "-d 0 --source=rm")
    with contextlib.closing(server.connect()) as connection:
        connection.request("GET", "/v1/gpu/info?device=1&deadline=25s&start-deadline=25s")
        threads = Path(f"/proc/{server.pid}/task")
        wait_until(lambda: sum(bool(x.read_text()) for x in threads.glob("*/children")) == 2)
        server.signal(signal.SIGUSR1)
        server.until(lambda metrics: metrics.states() == ["released"] and not server.workers())
        assert "released" not in server.log
        run.fault("clear")
        assert connection.getresponse().status == 200
    server.await_log("all GPUs released")


def test_it_waits_for_a_driver_and_outlives_its_workers(live):
    run = live("a100", faults=["no-driver"])
    server = Served(run, "--source=rm")
    assert "no NVIDIA driver" in server.log
    assert (server.metrics().value("rmtool_driver_up"), server.request("/healthz").code) == (0, 200)
    run.fault("clear")
    assert server.until(has_power(1)).value("rmtool_driver_up") == 1
    (worker,) = wait_until(lambda: len(found := server.workers()) == 1 and found)
    run.shell(f"kill -9 {worker}")
    wait_until(lambda: not is_running(worker))
    run.fault("load:percent=37")
    server.until(lambda m: m.value("rmtool_gpu_utilization_ratio") == pytest.approx(0.37, abs=0.05))
