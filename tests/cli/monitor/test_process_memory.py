# SPDX-License-Identifier: MIT
"""A process whose memory the driver does not tell is listed, and its memory is never 0."""

import pytest

from support.paths import ROOT
from support.served import Served

MACHINE = ROOT / "tests/samples/process-memory-unknown.xml"


@pytest.mark.parametrize("source", ["auto", "rm", "nvml"])
def test_smi_and_process_list_show_a_gap(rmtool, source):
    line = f"smi --query-compute-apps=pid,used_memory --format=csv,noheader --source={source}"
    assert rmtool(line, machine=MACHINE).out == "7001, [N/A]\n"
    (row,) = rmtool.json(f"process list --source={source}", machine=MACHINE).rows
    assert (row["pid"], row["missing"]["mem_used_bytes"]) == (7001, "not_supported")


def test_the_exporter_has_the_process_and_no_memory_for_it(live):
    run = live(MACHINE)
    server = Served(run)
    server.until(lambda metrics: metrics.find("rmtool_job_processes"))
    run.fault("process:gpu=0,pid=4180001,mib=9,util=9,cgroup=/torque/7.head")
    metrics = server.until(lambda metrics: metrics.find("rmtool_job_mem_used_bytes", job_id=7))
    assert len(metrics.find("rmtool_job_processes")) == 2
    assert len(metrics.find("rmtool_job_mem_used_bytes")) == 1
