# SPDX-License-Identifier: MIT
"""`engine config -e nvenc`."""

import pytest

from support.paths import ROOT

SAMPLE = (ROOT / "tests/samples/nvenc-profile-1.conf").read_text()
CONFIG = "engine config -e nvenc"
ARCHIVE = {
    "profile": "archive",
    "codec": "hevc",
    "preset": "p7",
    "bits_per_second": 4_000_000,
    "checked_on": "NVIDIA GeForce RTX 4090",
    "ffmpeg_options": "-c:v hevc_nvenc -preset p7 -tune hq -rc vbr -b:v 4000000",
}


@pytest.fixture
def profiles(rmtool, tmp_path, monkeypatch):
    monkeypatch.setitem(rmtool.environment, "XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/rmtool/nvenc"


def values(row):
    return {name: row[name] for name in ARCHIVE}


def test_a_profile_is_saved_only_once_the_encoder_takes_it(profiles, live):
    run = live(machine="rtx4090")
    assert run.rows(CONFIG) == []
    first = run.row(f"{CONFIG} -d 0 --preset=h264 --bitrate=10M")
    assert first["ffmpeg_options"] == "-c:v h264_nvenc -preset p4 -tune hq -rc vbr -b:v 10000000"
    run(f"{CONFIG} --name=archive --codec=H265 --preset=p7")
    assert values(run.row(f"{CONFIG} --name=archive --bitrate=4000kbps")) == ARCHIVE
    assert (profiles / "archive.conf").read_text() == SAMPLE
    assert [row["profile"] for row in run.rows(CONFIG)] == ["archive", "default"]
    table = run(f"{CONFIG} --name=archive --fields=ffmpeg_options").out
    assert table.splitlines()[-1] == ARCHIVE["ffmpeg_options"]

    for fault, status, phrase in [
        ("cuda-error:call=nvEncInitializeEncoder,code=8", 2, "NV_ENC_ERR_INVALID_PARAM"),
        ("cuda-error:call=nvEncGetEncodePresetConfigEx,code=12", 3, "UNSUPPORTED_PARAM"),
        ("nvenc-limit:count=0", 1, "nvEncOpenEncodeSessionEx"),
        ("no-nvenc", 3, "libnvidia-encode"),
        ("no-cuda", 3, "libcuda"),
    ]:
        run.fault(fault)
        run.refused(f"{CONFIG} --name=archive --preset=p1", status, phrase, "nothing was saved")
        run.fault("clear")
    stats = run.stats()
    assert (stats["nvenc_sessions"], stats["cuda_misuses"]) == (0, 0)
    run.fault("cuda-hang:call=nvEncInitializeEncoder")
    run.refused(f"{CONFIG} --name=archive --preset=p1 --start-deadline=300ms", 15, "not answer")
    assert (profiles / "archive.conf").read_text() == SAMPLE


def test_refusals(profiles, live):
    run = live(machine="h100-x8")
    run.refused(f"{CONFIG} -d 0 --preset=h264", 3, "no video encoder")
    run.refused(f"{CONFIG} --preset=h264", 2, "--device")
    run.refused(f"{CONFIG} --name=absent", 6, "no profile")
    for options in [
        *("--bitrate=10", "--bitrate=10MB", "--bitrate=5G", "--bitrate=1e7", "--bitrate="),
        *("--codec=av1", "--preset=p8", "--name=../x", "-c 0", "--codec=hevc --preset=h264"),
    ]:
        run.refused(f"{CONFIG} -d 0 {options}", 2)
    run.refused("engine config -d 0 -e gr -c 0 --bitrate=1M", 2, "-e nvenc")
    run.refused("engine config -d 0 -e gr", 2, "--channel")
    assert not profiles.exists()


def test_files_edited_by_hand(profiles, live):
    run = live(machine="t4")
    profiles.mkdir(parents=True)
    tidy = '\ufeff# mine\r\nPreset="P7"\r\n\r\n codec\t= hevc # small\r\nbitrate = 4M\r\nversion=1'
    good = {"archive": SAMPLE, "tidy": tidy}
    bad = {f"cut{size}": SAMPLE[:size] for size in range(SAMPLE.index("p7") + 2)}
    bad |= {"twice": SAMPLE + "codec = h264", "unknown": SAMPLE + "gop = 1", "zero": SAMPLE + "\0"}
    for name, text in (good | bad).items():
        (profiles / f"{name}.conf").write_bytes(text.encode())
    result = run(f"{CONFIG} --format=json", 2)
    assert list(map(values, result.rows)) == [
        ARCHIVE,
        ARCHIVE | {"profile": "tidy", "checked_on": None},
    ]
    assert len(result.messages) == len(bad)
    run.refused(f"{CONFIG} --name=twice", 2, "twice.conf:6", "codec")
    (profiles / "newer.conf").write_text(SAMPLE.replace("= 1", "= 2"))
    run.refused(f"{CONFIG} --name=newer --preset=p1", 3, "newer rmtool")
