# SPDX-License-Identifier: MIT
"""Our books and the driver's stay right through failures, crowds and long random use."""

import itertools
import random
from dataclasses import dataclass, field

import pytest

from support.live_run import copy_text, is_running
from support.running import wait_until

PAGE = 4096
CLIENT = """
    handle=$(rmtool mem alloc -d 0 --size=4K --type=$2 $quiet=handle | tail -n 1)
    channel=$(rmtool channel create -d 0 -e ce $quiet=channel | tail -n 1)
    rmtool mem map -d 0 -h $handle --gpu-va=$(($1 << 20)) $quiet=gpu_va
    printf %02d $1 | rmtool mem write -d 0 -h $handle --file=- $quiet=handle
    rmtool channel submit -d 0 -c $channel --pushbuf=$1.bin --timeout=60s $quiet=state
    rmtool channel destroy -d 0 -c $channel $quiet=state
    rmtool mem read -d 0 -h $handle --size=4 --file=$1.out $quiet=handle
"""


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("mem alloc -d 0 --size=1M --type=system", 1),
        ("mem alloc -d 0 --size=1M", 1),
        ("channel create -d 0 -e ce", 15),
        ("resserve reservation create --gpu=0 --engine=gr --size=1 --memory=1M", 16),
        ("mem bandwidth -d 0 --size=4K --count=1", 25),
        ("nv2080 event subscribe -d 0 -e RC_ERROR", 2),
    ],
)
def test_a_failure_of_each_driver_call_leaks_nothing(live, line, calls):
    run = live()
    keep_holder = "nv2080 event subscribe -d 0 -e SW"
    run(keep_holder)
    run(line)
    expected = run.held()
    run("resserve stop")
    run.await_nothing_left()

    # The first use also sets the context up, and whatever of that succeeds stays.
    run(keep_holder)
    assert sweep(run, line) >= calls
    assert run.held() == expected
    if "subscribe" in line:
        run("nv2080 event unsubscribe -d 0 -e RC_ERROR")
    before = run.held()
    assert sweep(run, line, before) >= calls


def sweep(run, line, books=None):
    """Fails the first call, then the second, and so on. Returns how many there were."""
    for n in range(1, 100):
        run.fault(f"fail-call:n={n}")
        result = run.attempt(line)
        if result.status == 0:
            assert not run.stats()["fail_call_fired"], f"the failure of call {n} went unnoticed"
            run.fault("clear")
            return n - 1
        assert (result.status, result.out) == (1, "")
        assert "NV_ERR_INSUFFICIENT_RESOURCES" in result.messages[-1]
        assert not books or run.held() == books, f"the failure of call {n} leaks"
    raise AssertionError(f"{line} never succeeds")


def test_a_failure_in_a_mapping_or_a_transfer_leaks_nothing(live):
    run = live()
    handle = run.alloc("5M", "video")
    before = run.held()
    for verb in "read --file=out.bin", "write --file=out.bin", "map --gpu-va=0x100000":
        line = f"mem {verb} -d 0 -h {handle}"
        assert sweep(run, line, before) == 2


def test_a_failure_in_opening_the_gpu_leaves_no_holder(live):
    run = live()
    for call in "NV01_ROOT_CLIENT", "NV01_DEVICE_0", "NV20_SUBDEVICE_0", "FERMI_VASPACE_A":
        run.fault(f"rm-error:call={call}")
        run.refused("mem alloc -d 0 --size=4K", 1, call)
        run.fault("clear")
        run.await_nothing_left()


def test_twenty_clients_at_once_keep_their_own(live):
    run = live()
    numbers = range(1, 21)
    for n in numbers:
        run.assemble(copy_text((n << 20) + 2, n << 20, 2), f"{n}.bin")
    script = "set -o pipefail; quiet='--deadline=60s --format=csv --fields'" + CLIENT
    types = itertools.cycle(["video", "system"])
    clients = [run.start_program(["bash", "-ec", script, "-", n, next(types)]) for n in numbers]
    assert [(done.status, done.messages) for done in map(run.finish, clients)] == [(0, [])] * 20
    assert [(run.folder / f"{n}.out").read_text() for n in numbers] == [
        f"{n:02}" * 2 for n in numbers
    ]
    addresses = sorted(int(row["gpu_va"], 16) for row in run.ours("mem list -d 0"))
    assert addresses == [n << 20 for n in numbers]
    held, status = run.held(), run.row("resserve status")
    assert (held["gpu_mappings"], held["system_bytes"]) == (20, 10 * PAGE)
    assert (status["allocations"], status["channels"], status["system_bytes"]) == (20, 0, 10 * PAGE)
    assert run.channel() == 20


@dataclass
class Memory:
    pages: int
    address: int | None = None
    pinned: bool = False


@dataclass
class Channel:
    started: bool = True
    pending: bool = False
    submitted: int = 0


@dataclass
class Model:
    """Each step gives a line, and the phrase of its refusal or else values of its rows."""

    rng: random.Random
    memories: dict = field(default_factory=dict)
    channels: dict = field(default_factory=dict)
    reservations: dict = field(default_factory=dict)
    next_handle: int = 0x1000
    next_channel: int = 0
    next_id: int = 1

    def pick(self, table, bound):
        """Mostly one that exists, and sometimes one that has gone or is yet to come."""
        if table and self.rng.random() < 0.9:
            return self.rng.choice(list(table))
        return self.rng.randint(max(bound - 20, 0), bound)

    def add_memory(self, pages):
        self.memories[self.next_handle] = Memory(pages)
        self.next_handle += 1
        return self.next_handle - 1

    def add_channel(self):
        self.channels[self.next_channel] = Channel()
        self.next_channel += 1
        return self.next_channel - 1

    def is_in_use(self, memory, apart_from=None):
        others = (channel for number, channel in self.channels.items() if number != apart_from)
        return memory.address and any(channel.pending for channel in others)

    def alloc(self):
        pages, type = self.rng.randint(1, 4), self.rng.choice(["video", "system"])
        expected = {"handle": hex(self.add_memory(pages)), "type": type}
        yield f"mem alloc -d 0 --size={pages * PAGE} --type={type}", [expected]

    def on_memory(self):
        handle = self.pick(self.memories, self.next_handle)
        verb = self.rng.choice(["map", "map", "unmap", "pin", "unpin", "unpin", "free", "free"])
        address = 0x100000 + PAGE * self.rng.randrange(64)
        line = f"mem {verb} -d 0 -h {handle}" + f" --gpu-va={address}" * (verb == "map")
        yield line, self.refuse(verb, handle, address) or [{"handle": hex(handle)}]

    def refuse(self, verb, handle, address):
        """Or else carries it out."""
        if not (memory := self.memories.get(handle)):
            return "no memory"
        reserved = any(handle == held for held, _ in self.reservations.values())
        overlaps = any(
            -memory.pages * PAGE < address - other.address < other.pages * PAGE
            for other in self.memories.values()
            if other.address
        )
        for verbs, applies, phrase in (
            (["map"], memory.address, "already mapped"),
            (["map"], overlaps, "overlap"),
            (["unmap"], not memory.address, "not mapped"),
            (["free"], reserved, "reservation"),
            (["free"], memory.pinned, "pinned"),
            (["free", "unmap"], self.is_in_use(memory), "has work"),
        ):
            if verb in verbs and applies:
                return phrase
        memory.address = {"map": address, "unmap": None}.get(verb, memory.address)
        memory.pinned = {"pin": True, "unpin": False}.get(verb, memory.pinned)
        if verb == "free":
            del self.memories[handle]
        return None

    def create(self):
        engine = self.rng.choice(["gr", "ce"])
        yield f"channel create -d 0 -e {engine}", [{"channel": self.add_channel()}]

    def on_channel(self):
        number = self.pick(self.channels, self.next_channel)
        verb = self.rng.choice(["start", "start", "stop", "submit", "submit", "submit", "destroy"])
        on, channel = f"-d 0 -c {number}", self.channels.get(number)
        if not channel:
            yield f"channel status {on}", "no channel"
        elif verb == "destroy" and any(number == held for _, held in self.reservations.values()):
            yield f"channel destroy {on}", "reservation"
        elif verb == "destroy":
            del self.channels[number]
            yield f"channel destroy {on}", [{"channel": number}]
        else:
            if verb != "submit":
                channel.started = verb == "start"
                yield f"engine {verb} {on}", [{"started": channel.started}]
            # After a start, this also waits for the work that was pending.
            if verb != "stop":
                channel.submitted += 1
                channel.pending = not channel.started
                wait = "--no-wait" if channel.pending else "--timeout=60s"
                state = "pending" if channel.pending else "idle"
                yield f"channel submit {on} -p work.bin {wait}", [{"state": state}]

    def reserve(self):
        self.reservations[self.next_id] = self.add_memory(2), self.add_channel()
        self.next_id += 1
        yield "resserve reservation create --gpu=0 --size=1 --memory=8K", [{"id": self.next_id - 1}]

    def release(self):
        id = self.pick(self.reservations, self.next_id)
        line = f"resserve reservation release --id={id}"
        handle, number = self.reservations.get(id, (None, None))
        if not handle:
            yield line, "no reservation"
        elif self.memories[handle].pinned:
            yield line, "pinned"
        elif self.is_in_use(self.memories[handle], apart_from=number):
            yield line, "has work"
        else:
            del self.reservations[id], self.memories[handle], self.channels[number]
            yield line, [{"id": id}]

    def look(self):
        memories = [
            {"handle": hex(n), "gpu_va": each.address and hex(each.address), "pinned": each.pinned}
            for n, each in self.memories.items()
        ]
        channels = [
            {"channel": n, "started": each.started, "submitted": each.submitted}
            for n, each in self.channels.items()
        ]
        yield "mem list -d 0", memories
        yield "channel list -d 0", channels
        yield "resserve reservation list", [{"id": id} for id in self.reservations]

    def steps(self):
        yield from self.alloc()
        while True:
            weights = {
                self.alloc: 8 * (len(self.memories) < 20),
                self.on_memory: 40,
                self.create: 2 * (len(self.channels) < 4),
                self.on_channel: 12,
                self.reserve: len(self.reservations) < 3,
                self.release: 1,
                self.look: 1,
            }
            yield from self.rng.choices(list(weights), weights.values())[0]()


def test_ten_thousand_random_commands_match_a_model(live):
    run = live()
    run.assemble("host.NOP 0")
    model = Model(random.Random(4))
    steps = list(itertools.islice(model.steps(), 10_000))
    tree = "resman resource list -c 0"
    hold = "nv2080 event wait -d 0 -e SW --timeout=60s"
    # The script halts at its end, so that the driver's books can be held against ours.
    lines = [line for line, _ in steps]
    lines += ["nv2080 event subscribe -d 0 -e SW", "mem alloc -d 0 --size=1", tree]
    lines += [f"mem read -d 0 -h {model.next_handle} --file=halted.bin", hold]
    script = run.start_trying(lines)
    wait_until(lambda: (run.folder / "halted.bin").exists() or not is_running(script), 300)
    objects = run.held()["objects_left"]
    run("nv2080 method call -d 0 -m NV2080_CTRL_CMD_EVENT_SET_TRIGGER --force")
    *outcomes, _, _, handles, _, _ = run.outcomes_of(script, lines)
    assert len(handles) == objects
    for number, ((line, expected), outcome) in enumerate(zip(steps, outcomes, strict=True)):
        if isinstance(expected, str):
            assert expected in outcome, (number, line, outcome)
        else:
            assert isinstance(outcome, list), (number, line, outcome)
            assert len(outcome) == len(expected), (number, line, outcome)
            for row, values in zip(outcome, expected, strict=True):
                assert row | values == row, (number, line, values)
    assert len({expected for _, expected in steps if isinstance(expected, str)}) == 9
    run.await_nothing_left()
