# SPDX-License-Identifier: MIT
"""The disk as its clients see it, on both back ends."""

import errno
import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.consumers import program
from support.disks import KIB, MIB, PAGE, SLAB
from support.nbd_client import DATA, FAST_ZERO, HOLE, NO_HOLE, RESERVED
from support.running import PATIENCE, wait_until


def run(name, *arguments):
    return subprocess.check_output([program(name), *arguments], text=True, timeout=PATIENCE)


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def test_fio_verifies_on_four_connections_and_requests_share_waits(serve):
    disk = serve("32M", "queues=1")
    before = disk.device()
    run(
        *("fio", "--name=verify", "--ioengine=nbd", f"--uri={disk.uri}", "--rw=randwrite"),
        *("--bsrange=512-32K", "--blockalign=512", "--iodepth=32", "--numjobs=4", "--thread"),
        *("--size=8M", "--offset_increment=8M", "--verify=crc32c", "--verify_fatal=1"),
        *("--verify_state_save=0", "--randseed=5", "--serialize_overlap=1"),
    )
    stats = disk.stats()
    assert stats["errors"] == 0
    assert stats["reads"] > 500
    waits = disk.device()["waits"] - before["waits"]
    assert stats["batches"] <= waits < stats["reads"] + stats["writes"]


def test_a_sparse_image_takes_only_what_it_holds(serve, tmp_path):
    disk = serve("1G")
    image = tmp_path / "image"
    with image.open("wb") as file:
        file.truncate(1024 * MIB)
        for index in range(128):
            file.seek(index * 8 * MIB + index * PAGE)
            file.write(noise(64 * KIB, index) + bytes(64 * KIB))
    run("nbdcopy", image, disk.uri)
    assert disk.device()["held"] == disk.stats()["held_bytes"] == 8 * MIB
    assert "identical" in run("qemu-img", "compare", "-f", "raw", "-F", "raw", image, disk.uri)
    disk.client.trim(0, 1024 * MIB)
    assert disk.device()["held"] == 0
    run("qemu-img", "convert", "-n", "-f", "raw", "-O", "raw", image, disk.uri)
    assert disk.device()["held"] == 8 * MIB
    run("nbdcopy", disk.uri, tmp_path / "back")
    assert "identical" in run("qemu-img", "compare", image, tmp_path / "back")


def play_against_a_model(client, start, size, seed):
    rng = random.Random(seed)
    model = bytearray(size)
    for step in range(500):
        offset = rng.randrange(size)
        if rng.random() < 0.3:
            offset = max(0, (start + offset) // PAGE * PAGE - start)
        length = min(size - offset, rng.randint(1, rng.choice([600, 3 * PAGE, 300_000, 3 * MIB])))
        action = rng.choice(["read", "read", "write", "write", "sparse", "zero", "keep", "trim"])
        data = bytes(length)
        if action == "read":
            assert client.read(start + offset, length) == model[offset : offset + length], step
            continue
        if action == "write":
            client.write(start + offset, data := rng.randbytes(length))
        elif action == "sparse":
            client.write(start + offset, data := rng.randbytes(length // 3).center(length, b"\0"))
        elif action == "trim":
            client.trim(start + offset, length)
        else:
            client.zero(start + offset, length, NO_HOLE if action == "keep" else FAST_ZERO)
        model[offset : offset + length] = data
    return model


@pytest.mark.parametrize("parameters", [(), ("swap=1", "staging=1", "serial=1")])
def test_four_clients_that_share_pages_agree_with_a_model(serve, parameters):
    disk = serve("16M", *parameters)
    share = 4 * MIB - 1001
    clients = [disk.connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        plays = [
            pool.submit(play_against_a_model, client, index * share, share, index)
            for index, client in enumerate(clients)
        ]
    model = b"".join(play.result() for play in plays).ljust(16 * MIB, b"\0")
    assert disk.client.read(0, 16 * MIB) == model
    offset = 0
    for length, kind in disk.client.extents():
        pages = (model[at : at + PAGE] for at in range(offset, offset + length, PAGE))
        assert all((page != bytes(PAGE)) == (kind == DATA) for page in pages)
        offset += length
    assert offset == 16 * MIB


def test_a_request_moves_its_own_bytes_and_zeros_move_none(serve):
    disk = serve("64M")
    client = disk.client
    client.write(0, noise(MIB))

    def moved_by(request, *arguments):
        before = disk.device()
        request(*arguments)
        after = disk.device()
        assert after["setups"] == before["setups"]
        return after["moved"] - before["moved"], after["waits"] - before["waits"]

    assert moved_by(client.write, PAGE, noise(PAGE, 2)) == (PAGE, 1)
    assert moved_by(client.write, 9 * MIB, noise(PAGE, 2)) == (PAGE, 1)
    assert moved_by(client.read, PAGE, PAGE) == (PAGE, 1)
    assert moved_by(client.read, PAGE, PAGE) == (PAGE, 1), "nothing is cached"
    assert moved_by(client.write, 4000, noise(512)) == (512, 1)
    assert moved_by(client.read, 0, MIB) == (MIB, 1)
    assert moved_by(client.read, 16 * MIB, 8 * MIB) == (0, 0)
    assert moved_by(client.write, 16 * MIB, bytes(8 * MIB)) == (0, 0)
    assert moved_by(client.zero, PAGE, 100 * PAGE) == (0, 0)


def test_extents_are_exact_and_small_trims_add_up(serve):
    disk = serve("1M")
    client = disk.client
    client.write(PAGE + 7, b"x")
    client.zero(4 * PAGE, 2 * PAGE, NO_HOLE)
    rest = MIB - 6 * PAGE
    expected = [(PAGE, HOLE), (PAGE, DATA), (2 * PAGE, HOLE), (2 * PAGE, RESERVED), (rest, HOLE)]
    assert client.extents() == expected
    client.write(0, noise(8 * PAGE))
    for sector in random.Random(1).sample(range(64), 64):
        client.trim(sector * 512, 512)
    assert client.extents() == [(MIB, HOLE)]
    assert disk.device()["held"] == 0
    flags = json.loads(run("nbdinfo", "--json", "--no-content", disk.uri))["exports"][0]
    for name in "flush", "fua", "trim", "zero", "fast_zero", "multi_conn":
        assert flags[f"can_{name}"]
    assert (flags["block_size_minimum"], flags["block_size_maximum"]) == (1, 64 * MIB)


def test_scattered_trims_give_memory_back(serve):
    disk = serve("32M")
    data = bytearray(noise(32 * MIB))
    disk.client.write(0, bytes(data))
    for offset in range(0, 32 * MIB, 16 * PAGE):
        disk.client.trim(offset, 15 * PAGE)
        data[offset : offset + 15 * PAGE] = bytes(15 * PAGE)
    assert disk.device()["held"] <= 2 * MIB + SLAB
    assert disk.client.read(0, 32 * MIB) == data


def test_a_full_card_gives_enospc_until_a_trim(serve):
    disk = serve("64M")
    client = disk.client
    disk.leave_free(8 * MIB)
    client.zero(63 * MIB, MIB, NO_HOLE)
    written = 0
    with pytest.raises(OSError, match="pwrite") as refusal:
        while True:
            client.write(written * MIB, noise(MIB, written))
            written += 1
    assert refusal.value.errno == errno.ENOSPC
    assert 5 <= written <= 7
    assert client.read(0, (written + 1) * MIB) == b"".join(
        [*(noise(MIB, index) for index in range(written)), bytes(MIB)]
    )
    client.write(63 * MIB, noise(MIB))
    client.write(0, noise(MIB, 99))
    client.trim(MIB, MIB)
    client.write(40 * MIB, noise(MIB, 40))
    assert client.read(40 * MIB, MIB) == noise(MIB, 40)
    stats = disk.stats()
    assert (stats["errors"], stats["no_space_errors"]) == (1, 1)


def test_a_failure_at_any_point_loses_nothing_and_shows_nothing_old(serve):
    disk = serve("16M")
    client = disk.client
    kept, fresh = noise(SLAB + 3 * PAGE), noise(SLAB + 100, 2)
    requests = (
        lambda: client.write(8 * MIB + 50, fresh),
        lambda: client.read(0, len(kept)),
        lambda: client.trim(8 * MIB - 50, 100),
        lambda: client.trim(8 * MIB + 100, SLAB),
    )
    # The last trim makes these pages move.
    client.write(0, kept)
    for failure in disk.failures:
        refusals = set()
        for nth in range(1, 100):
            disk.arm(failure, nth)
            for request in requests:
                try:
                    request()
                except OSError as refusal:
                    refusals.add(refusal.errno)
            struck = disk.disarm(failure)
            assert client.read(0, len(kept)) == kept
            seen = client.read(8 * MIB, len(fresh) + 50)
            for at in 0, 60, PAGE, SLAB - 1, SLAB + 120:
                assert seen[at] in (0, fresh[at - 50] if at >= 50 else 0), (failure, nth, at)
            client.trim(8 * MIB, 4 * MIB)
            assert disk.device()["held"] <= 3 * SLAB
            if not struck:
                break
        assert nth > 1
        is_allocation = failure in ("setups_to_failure", "fail-call")
        assert refusals == {errno.ENOSPC if is_allocation else errno.EIO}, failure


def test_swap_takes_its_memory_first_and_keeps_it(serve):
    disk = serve("16M", "swap=true")
    before = disk.device()
    assert before["held"] == 16 * MIB
    disk.leave_free(0)
    disk.client.write(0, noise(16 * MIB))
    disk.client.trim(0, 16 * MIB)
    disk.client.write(MIB, noise(15 * MIB))
    after = disk.device()
    assert (after["held"], after["setups"]) == (before["held"], before["setups"])


@pytest.mark.skipif(os.geteuid() != 0, reason="a loop device needs root")
def test_ext4_survives_and_fstrim_gives_memory_back(serve, tmp_path):
    if not (os.path.exists("/dev/fuse") and os.path.exists("/dev/loop-control")):
        pytest.skip("needs FUSE and loop devices")
    disk = serve("128M")
    image, tree = tmp_path / "fuse/disk", tmp_path / "tree"
    image.parent.mkdir()
    tree.mkdir()
    with subprocess.Popen([program("nbdfuse"), image, disk.uri]) as fuse:
        try:
            wait_until(lambda: image.exists() or fuse.poll() is not None)
            device = run("losetup", "--find", "--show", "--direct-io=on", image).strip()
            try:
                use_ext4(disk, device, tree)
            finally:
                subprocess.run(["umount", "--quiet", tree], check=False)
                run("losetup", "--detach", device)
        finally:
            run("umount", "--lazy", image.parent)


def use_ext4(disk, device, tree):
    run("mkfs.ext4", "-q", device)
    run("mount", device, tree)
    for index in range(8):
        (tree / str(index)).write_bytes(noise(4 * MIB, index))
    run("umount", tree)
    run("mount", device, tree)
    full = disk.device()["held"]
    for index in range(8):
        assert (tree / str(index)).read_bytes() == noise(4 * MIB, index)
        if index:
            (tree / str(index)).unlink()
    run("sync", "--file-system", tree)
    run("fstrim", tree)
    run("umount", tree)
    assert disk.device()["held"] <= full - 24 * MIB
    run("e2fsck", "-fn", device)
