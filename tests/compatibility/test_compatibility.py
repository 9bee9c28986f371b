# SPDX-License-Identifier: MIT
"""Nothing that users' programs, scripts, dashboards or files rely on goes away."""

import hashlib
import re
import subprocess

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from support import baselines
from support.baselines import STORED_ABI, abi_breaks, abi_of, check_list, parse, stored
from support.consumers import program
from support.paths import ROOT
from support.receiver import Receiver
from support.running import wait_until
from support.served import Served

HEADER = ROOT / "include/rmtool.h"
JOBS = (
    "cgroup=/system.slice/slurmstepd.scope/job_7/step_0",
    f"cgroup=/kubepods/pod51b64565-0000-4000-8000-000000000000/{'a' * 64}",
)
# test_kept.py, test_policy.py and test_encoder.py load them.
SAMPLES = "recordings/*.rmrec", "policies/*.ini", "samples/nvenc-profile-*.conf"


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def built(path):
    if not path.exists():
        pytest.skip(f"built without {path.name}")
    return path


def declarations():
    return re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.S)


def test_the_library_keeps_its_abi(build, tmp_path):
    library = build / "src/lib/api/librmtool.so"
    sections = output(program("readelf"), "--sections", "--dynamic", library)
    if ".debug_info" not in sections or "libasan" in sections:
        pytest.skip("needs a plain build with debug information")
    abi = abi_of(library, HEADER)
    if STORED_ABI.exists() or not baselines.EXTENDS:
        assert abi_breaks(abi, tmp_path) == ""
    if baselines.EXTENDS:
        STORED_ABI.write_text(abi)
    assert not re.search("path='[^']*/", STORED_ABI.read_text())


def breaks_of_edit(folder, *edits):
    """Builds a library of empty functions from an edited header."""
    text = declarations()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    header, source, library = folder / "rmtool.h", folder / "empty.c", folder / "librmtool.so"
    header.write_text(text)
    functions = re.findall(r"^(?!static)(\w[\w *]*\brmt_\w+\([^;]*\));", text, re.M)
    source.write_text('#include "rmtool.h"\n' + "".join(f"{head} {{}}\n" for head in functions))
    (folder / "exports").write_text(
        (ROOT / "src/lib/api/exports.map").read_text() + "RMTOOL_NEXT { rmt_novelty; };"
    )
    link = f"-Wl,-soname,librmtool.so.1,--version-script={folder}/exports"
    output(program("cc"), "-g", "-w", "-shared", "-fPIC", link, "-o", library, source)
    return abi_breaks(abi_of(library, header), folder)


def test_additions_pass_the_abi_guard(tmp_path):
    assert not breaks_of_edit(
        tmp_path,
        (
            "const char *rmt_version(void);",
            "const char *rmt_version(void);\nint rmt_novelty(void);",
        ),
        ("RMT_FIELD_COUNT", "".join(f"RMT_NOVEL_{n}, " for n in range(200)) + "RMT_FIELD_COUNT"),
        ("unsigned : 32,", "unsigned novelty; unsigned"),
        ("void *context;", "void *context; int novelty;"),
        ("own_source_count;", "own_source_count; int novelty;"),
        ("uint64_t reserved[6];", "uint64_t novelty, reserved[5];"),
    )


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("void rmt_sampler_wait(struct rmt_sampler *sampler);", "", "rmt_sampler_wait"),
        ("uint64_t microseconds,", "uint32_t microseconds,", "rmt_channel_set_timeslice"),
        ("RMT_POWER_MW,", "RMT_NOVEL_FIELD, RMT_POWER_MW,", "RMT_POWER_MW"),
        ("uint32_t read_errors;", "uint32_t novelty, read_errors;", "rmt_reading"),
        ("unsigned : 32,", "unsigned novelty; unsigned : 32,", "rmt_error"),
        ("const char *uuid;", "int novelty; const char *uuid;", "rmt_source"),
        ("int64_t interval_ns;", "int64_t novelty, interval_ns;", "interval_ns"),
        ("uint64_t reserved[6];", "uint64_t novelty, reserved[6];", "rmt_heap_info"),
    ],
)
def test_the_abi_guard_catches_a_break(tmp_path, old, new, named):
    assert named in breaks_of_edit(tmp_path, (old, new))


def test_the_headers_constants_keep_their_values(tmp_path):
    """abidiff sees no macro, nor an enumeration that no function names."""
    growing = {"RMT_FIELD_COUNT", "RMT_MAX_FIELDS"}
    names = set(re.findall(r"\bRMT_[A-Z0-9_]+", declarations())) - growing
    prints = "".join(f'printf("constants: {name}=%d\\n", {name});' for name in names)
    source = f'#include <stdio.h>\n#include "{HEADER}"\nint main(void) {{ {prints} }}'
    output(program("cc"), "-xc", "-", "-o", tmp_path / "constants", input=source)
    check_list("constants", parse(output(tmp_path / "constants")))


def test_commands_keep_their_options_and_fields(build):
    check_list("commands", parse(output(build / "tests/programs/interface-probe")))


def test_a_list_may_grow_but_not_shrink(monkeypatch):
    monkeypatch.setattr(baselines, "EXTENDS", False)
    facts = stored("commands")
    check_list("commands", facts | {("options of gpu list", "--novelty")})
    with pytest.raises(AssertionError, match="fields of gpu list: uuid/text"):
        check_list("commands", facts - {("fields of gpu list", "uuid/text")})


def test_grpc_keeps_its_names_types_and_numbers(build):
    text = built(build / "src/programs/serve/grpc/rmtool.proto").read_text()
    service = ".".join(
        re.search(rf"^{word} ([\w.]+)", text, re.M)[1] for word in ("package", "service")
    )
    facts = {
        (service, f"{name}({request}){reply.replace(' ', '-')}")
        for name, request, reply in re.findall(r"rpc (\w+)\((\w+)\) returns \((.*)\)", text)
    }
    for message, body in re.findall(r"^message (\w+) \{(.*?)^\}", text, re.M | re.S):
        for kind, name, number in re.findall(r"^  (\w.*) (\w+) = (\d+);", body, re.M):
            short = kind.removeprefix("optional ").replace("repeated ", "[]").replace(" ", "")
            facts.add((message, f"{name}={number}/{short}"))
    check_list("grpc", facts)


def test_rest_keeps_its_routes_and_parameters(build, live):
    built(build / "libexec/rmtool/rmtool-serve")
    facts = set()
    for path, methods in Served(live()).request("/openapi.json").json["paths"].items():
        for method, operation in methods.items():
            names = [f"?{parameter['name']}" for parameter in operation.get("parameters", [])]
            for body in operation.get("requestBody", {}).get("content", {}).values():
                names += [f".{name}" for name in body["schema"]["properties"]]
            facts |= {(f"{method.upper()} {path}", word) for word in ("200", *names)}
    check_list("rest", facts)


def scraped(metrics):
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", metrics.text, re.M):
        yield name, f"({kind})"
    for name, labels, _ in metrics.series:
        yield from ((name, label) for label in labels)


def pushed(post):
    (whole,) = ExportMetricsServiceRequest.FromString(post.body).resource_metrics
    yield from (("OTLP resource", pair.key) for pair in whole.resource.attributes)
    for metric in whole.scope_metrics[0].metrics:
        kind = metric.WhichOneof("data")
        yield f"OTLP {metric.name}", f"({kind},{metric.unit})"
        for point in getattr(metric, kind).data_points:
            yield from ((f"OTLP {metric.name}", pair.key) for pair in point.attributes)


def test_the_exporter_keeps_its_metrics_and_labels(build, live):
    built(build / "libexec/rmtool/rmtool-push.so")
    jobs = [f"process:gpu=0,pid=418000{n},mib=5,util=5,{job}" for n, job in enumerate(JOBS)]
    run = live("h100-x8", faults=["no-processes", *jobs])
    slowest = {
        ("rmtool_job_estimated_energy_joules_total", "gpu"),
        ("rmtool_gpu_health_cause", "gpu"),
        ("rmtool_gpu_xid_last_timestamp_seconds", "xid"),
    }
    wanted, facts = stored("metrics") | slowest, set()
    with Receiver() as receiver:
        server = Served(run, f"-d 0 --dcgm-names --otlp={receiver.url} --push-interval=100ms")
        server.until(lambda metrics: metrics.value("rmtool_kernel_log_up") == 1)
        run.fault("xid:gpu=0,code=48")

        def has_shown_all():
            facts.update(scraped(server.metrics()), *map(pushed, receiver.posts[-1:]))
            return wanted <= facts

        try:
            wait_until(has_shown_all)
            receiver.first(len(receiver.posts) + 2)
            has_shown_all()
        finally:
            check_list("metrics", facts)


def test_the_samples_of_stored_formats_stay_as_they_were_written():
    facts = set()
    for pattern in SAMPLES:
        paths = list((ROOT / "tests").glob(pattern))
        assert paths
        for path in paths:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            facts.add((str(path.relative_to(ROOT)), digest[:32]))
    check_list("formats", facts)
