# SPDX-License-Identifier: MIT
"""Reservations: whole or not at all, with owners, expiry and ids of their own."""

from support.running import wait_until

CREATE = "resserve reservation create"
LIST = "resserve reservation list"


def test_it_is_real_channels_and_memory_that_only_its_release_frees(live):
    run = live()
    row = run.row(f"{CREATE} --gpu=0 --engine=gr --size=4 --memory=8M --owner=night")
    assert run.rows(LIST) == [row]
    assert (row["owner"], row["channels"], row["expires_in_ns"]) == ("night", list("0123"), None)
    channels = run.ours("channel list -d 0")
    assert [(each["engine"], each["reservation"]) for each in channels] == [("gr", row["id"])] * 4
    assert run.held()["video_bytes"] >= 8 << 20
    run(f"channel submit -d 0 -c 3 --pushbuf={run.assemble('host.NOP 0')}")
    run.refused("channel destroy -d 0 -c 3", 1, "reservation")
    run.refused(f"mem free -d 0 -h {row['handle']}", 1, "reservation")

    release = f"resserve reservation release --id={row['id']}"
    run(f"mem pin -d 0 -h {row['handle']}")
    run.refused(release, 1, "pinned")
    assert len(run.ours("channel list -d 0")) == 4
    run(f"mem unpin -d 0 -h {row['handle']}")
    run(release)
    run.await_nothing_left()
    run.refused(release, 6, "no reservation")


def test_one_that_cannot_be_had_in_full_leaves_nothing(live):
    run = live("t4")
    run.channel()
    before = run.held()
    run.refused(f"{CREATE} --gpu=0 --size=2 --memory=17G", 1, "video memory is free")
    run.fault("fail-call:n=50")
    run.refused(f"{CREATE} --gpu=0 --size=9 --memory=1M", 1, "of 9 channels", "none was kept")
    assert (run.held(), run.rows(LIST), run.channel()) == (before, [], 1)


def test_it_expires_unattended_but_spares_pinned_memory(live):
    run = live()
    row = run.row(f"{CREATE} --gpu=0 --size=1 --memory=1M --ttl=50ms")
    assert row["expires_in_ns"] <= 50e6
    run.await_nothing_left()

    lasting = run.row(f"{CREATE} --gpu=0 --memory=1M --ttl=1000s")
    # On a very busy machine, it may expire before it is pinned.
    for ttl in 200, 2000, 20000:
        row = run.row(f"{CREATE} --gpu=0 --size=1 --memory=1M --ttl={ttl}")
        if run.attempt(f"mem pin -d 0 -h {row['handle']}").status == 0:
            break
    wait_until(lambda: [each["id"] for each in run.rows(LIST)] == [lasting["id"]])
    assert run.ours("channel list -d 0") == []
    assert run.row(f"mem info -d 0 -h {row['handle']}")["reservation"] is None


def test_auto_takes_the_roomiest_gpu_and_ids_are_never_shared(live):
    run = live("h100-x8")
    run.fault("lost:gpu=7")
    free = [heap["free_bytes"] for heap in run.rows("resman heap info", status=15)]
    assert free == sorted(free, reverse=True)
    sizes = 4096, free[0] - free[1], 4096
    made = [run.row(f"{CREATE} --gpu=auto --size=1 --memory={size}") for size in sizes]
    assert [row["index"] for row in made] == [0, 0, 1]
    run.refused(f"{CREATE} --gpu=auto --memory=81G", 1, "free")
    assert sorted(run.rows(LIST), key=lambda row: row["id"]) == made
    clients = [row["client"] for row in run.rows("resserve status")]
    assert (len(set(clients)), len({row["id"] for row in made})) == (2, 3)
    assert run.row(f"resserve reservation release --id={made[2]['id']}") == made[2]
    run("resserve stop")
    assert run.row(f"{CREATE} --gpu=0 --size=1")["id"] > max(row["id"] for row in made)
