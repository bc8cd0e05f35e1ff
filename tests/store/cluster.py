"""cluster.py handover | failover | poison | alone | flood | parked | unaware | monitored
cluster.py many NODES | faults SECONDS SEED [unfenced]

Scenarios for a cluster on real servers; cluster.sh starts PostgreSQL and runs this. With "unfenced"
the database takes commits from nodes that were evicted, and the history has to show it."""

import asyncio
import bisect
import collections
import itertools
import json
import math
import random
import re
import signal
import sys
import time

from cluster_rig import BIN, DB, Cluster, Refused, eventually, numbers, run, sql

KEYS, SINGLETON = 32, 9999
Operation = collections.namedtuple("Operation", "is_add began ended value")


def check_counter(key, history):
    """A history of increments and reads is linearizable if each value is returned by one increment
    at most, values never fall in real time, and enough increments had begun to fill the gaps."""
    known = sorted((op for op in history if op.value is not None), key=lambda op: op.ended)
    added = {op.value: op for op in known if op.is_add}
    assert len(added) == sum(op.is_add for op in known), f"key {key}: two increments got one value"
    ends = [op.ended for op in known]
    highest = [0, *itertools.accumulate((op.value for op in known), max)]
    unknown = sorted(op.began for op in history if op.is_add and op.value is None)
    values = sorted(added)
    begun = [0, *itertools.accumulate((added[value].began for value in values), max)]
    for op in known:
        before = highest[bisect.bisect_left(ends, op.began)]
        assert op.value >= before + op.is_add, f"key {key}: {op} came after {before}"
        below = bisect.bisect_right(values, op.value)
        assert begun[below] <= op.ended, f"key {key}: {op} saw the future"
        assert op.value - below <= bisect.bisect_left(unknown, op.ended), f"key {key}: {op} is too high"


class Load:
    """Clients that count, read and transfer. Increments of even keys have ids, and are repeated
    until they are answered, so the check allows those keys no gap."""

    def __init__(self, cluster, chance, clients=12):
        self.cluster, self.chance, self.is_on = cluster, chance, True
        self.histories = collections.defaultdict(list)
        self.balances, self.errors = collections.Counter(), collections.Counter()
        self.tasks = [asyncio.create_task(self.client()) for _ in range(clients)]
        self.longest = 0

    async def ask(self, order, key, argument=0, request_id=0):
        while True:
            answer = await self.chance.choice(self.cluster.nodes).ask(order, key, argument, request_id)
            if isinstance(answer, int):
                return answer
            self.errors[answer] += 1
            if not request_id:
                return None
            await asyncio.sleep(0.01)

    async def operate(self):
        order, key, began = self.chance.choice("aagt"), self.chance.randrange(KEYS), time.monotonic()
        if order == "t":
            to = self.chance.randrange(KEYS)
            await self.ask(order, key, to, next(numbers))
            self.balances[key] -= 1
            self.balances[to] += 1
        else:
            value = await self.ask(order, key, 0, next(numbers) if order == "a" and key % 2 == 0 else 0)
            ended = math.inf if value is None else time.monotonic()
            self.histories[key].append(Operation(order == "a", began, ended, value))
        self.longest = max(self.longest, time.monotonic() - began)

    async def client(self):
        """One that gets no answer for a while goes on, so that healthy nodes stay busy."""
        waiting = []
        while self.is_on:
            waiting += (await asyncio.wait([asyncio.create_task(self.operate())], timeout=0.05))[1]
        await asyncio.gather(*waiting)

    async def progress(self, operations=200):
        def count():
            return sum(map(len, self.histories.values()))

        async def check():
            return count() >= goal

        goal = count() + operations
        await eventually("progress", check)

    async def finish(self):
        self.is_on = False
        await asyncio.wait_for(asyncio.gather(*self.tasks), 60)
        for key in range(KEYS):
            began = time.monotonic()
            value = await self.ask("g", key, 0, next(numbers))
            check_counter(key, [*self.histories[key], Operation(False, began, time.monotonic(), value)])
            balance = await self.ask("b", key, 0, next(numbers))
            assert balance == self.balances[key], f"key {key}: has {balance}, not {self.balances[key]}"
            assert await self.ask("d", key, 0, next(numbers)) == 0, f"key {key}: mail out of order"
        print(f"{sum(map(len, self.histories.values()))} operations are linearizable, and the balances",
              f"hold; the longest took {self.longest:.3f} s; errors: {dict(self.errors)}")


async def pipeline(node, load, key):
    """Requests from one sender keep their order through every handover."""
    count = 0
    while load.is_on:
        answers = await asyncio.gather(*(node.ask("a", key + i % 8) for i in range(64)))
        assert answers == [count + 1 + i // 8 for i in range(64)], answers
        count += 8


async def handover(cluster):
    """A rolling upgrade, beside a node that lacks the kind, fails no request."""
    old = await asyncio.gather(*(cluster.add() for _ in range(3)))
    await cluster.even()
    bare = await cluster.add(version=0)
    load = Load(cluster, random.Random(1))
    ordered = asyncio.create_task(pipeline(bare, load, 1000))

    async def has_singleton():
        return await sql("SELECT count(*) FROM belay_entities WHERE key = ''") == "1"

    await eventually("a singleton that nobody has asked for", has_singleton)
    epoch, new = await bare.ask("e", SINGLETON), []
    for node in old:
        await load.progress()
        new.append(await cluster.add(version=2))
        await cluster.even(new)
        await cluster.stop(node)
    for node in list(new):
        await cluster.stop(node)
        new.remove(node)
        await load.progress()
        new.append(await cluster.add(version=2))
        await cluster.even(new)
    await load.finish()
    await ordered
    assert not load.errors
    assert await bare.ask("e", SINGLETON) > epoch > 0
    assert await bare.ask("d", SINGLETON) == 0

    # Newer data waits for a newer node.
    count = await bare.ask("g", 0)
    older = await cluster.add(version=1)
    for node in new:
        await cluster.stop(node)
    answer = older.ask("g", 0)
    assert set((await cluster.shares()).values()) == {0}
    await cluster.add(version=2)
    assert await answer == count
    assert "waiting\t0\n" in await run(f"{BIN}/belay-store", DB, "status")


async def failover(cluster):
    """With default settings, the state and the timers of a killed node go on elsewhere."""
    first, second, _ = await asyncio.gather(*(cluster.add() for _ in range(3)))
    await cluster.even()
    await asyncio.gather(*(first.ask("a", key) for key in range(KEYS)))
    await asyncio.gather(*(first.ask("w", key, 1000) for key in range(KEYS, 2 * KEYS)))
    began = time.monotonic()
    await cluster.kill(first)
    counts = await asyncio.gather(*(second.ask("a", key, 0, next(numbers)) for key in range(KEYS)))
    print(f"the keys of a killed node answered after {time.monotonic() - began:.1f} s")
    assert counts == [2] * KEYS

    async def have_fired():
        return await sql("SELECT count(*) FROM belay_waits") == "0"

    await eventually("timers that nobody asks for", have_fired)
    assert [await second.ask("k", key) for key in range(KEYS, 2 * KEYS)] == [1] * KEYS


async def poison(cluster):
    """A message that kills its node, and is sent again and again, ends in quarantine."""
    cluster.lease_ms = 1000
    bare = await cluster.add(version=0)
    node = await cluster.add()
    await cluster.even([node])
    request_id, deaths = next(numbers), 0
    while True:
        answer = bare.ask("x", 0, 0, request_id)
        await asyncio.wait([answer, node.reader], return_when=asyncio.FIRST_COMPLETED)
        if not node.reader.done():
            break
        deaths += 1
        assert deaths <= 5
        node = await cluster.add()
        await cluster.even([node])
    print(f"{answer.result()} after {deaths} deaths")
    assert answer.result().startswith("error crash")
    assert await bare.ask("a", 0) == 1

    async def is_discarded():
        return "quarantined\t0\ncommands\t0\n" in await run(f"{BIN}/belay-store", DB, "status")

    assert not await is_discarded()
    await run(f"{BIN}/belay-store", DB, "discard", "all")
    await eventually("the owner carries a command out", is_discarded)


async def is_refused(cluster, is_alone):
    try:
        await cluster.add(is_alone=is_alone)
    except Refused:
        return True
    return False


async def alone(cluster):
    """A store goes from one process to a cluster and back, with its mail, and is never both."""
    cluster.lease_ms = 1000
    single = await cluster.add(is_alone=True)
    await asyncio.gather(*(single.ask("t", key, key + 1 & 31) for key in range(KEYS)))
    assert await is_refused(cluster, is_alone=False)
    epoch = await single.ask("e", SINGLETON)
    await cluster.stop(single)
    node = await cluster.add()
    await cluster.even()
    assert await is_refused(cluster, is_alone=True)
    await cluster.stop(node)

    # No node may have the odd shards, so their mail stays in transit.
    await sql("UPDATE belay_shards SET version = 9 WHERE shard % 2 = 1")
    node = await cluster.add()
    for key, to in itertools.product(range(KEYS), repeat=2):
        node.ask("t", key, to)
        node.ask("t", key, to)

    async def has_mail_in_transit():
        return int(await sql("SELECT count(*) FROM belay_commands WHERE shard % 2 = 1")) > KEYS

    async def has_taken_over():
        return not await is_refused(cluster, is_alone=True)

    await eventually("mail in transit", has_mail_in_transit)
    await cluster.kill(node)
    await eventually("a single process", has_taken_over)
    single = cluster.nodes[0]
    assert await single.ask("e", SINGLETON) > epoch > 0
    assert sum([await single.ask("b", key) for key in range(KEYS)]) == 0
    assert sum([await single.ask("d", key) for key in range(KEYS)]) == 0
    assert "waiting\t0\n" in await run(f"{BIN}/belay-store", DB, "status")


async def flood(cluster):
    """A sender pauses for a slow entity on another node, so nothing passes that one's ceiling."""
    sender, owner = await cluster.add(version=1), await cluster.add(version=2)
    await cluster.even([owner])
    assert await sender.ask("f", 0, 1500) == 1500


async def parked(cluster):
    """Parking ends the asks that the entity keeps, whichever node they came from, and no others."""
    owner, bare = await cluster.add(), await cluster.add(version=0)
    await cluster.even([owner])
    kept = [node.ask("s", 0, 0, request_id) for node in (owner, bare) for request_id in (0, next(numbers))]
    other = bare.ask("s", 1)
    assert [await node.ask("a", 0) for node in (owner, bare)] == [1, 2]
    last = bare.ask("a", 0)
    await bare.ask("p", 0)
    answers = await asyncio.wait_for(asyncio.gather(*kept), 30)
    assert len(set(answers)) == 1 and "stopped" in answers[0], answers
    assert await last == 3
    assert await bare.ask("a", 1) == 1 and not other.done()


async def unaware(cluster):
    """A node is evicted while it reads the tables, and an owner that has handled its message leaves
    without having confirmed that. The message must not be sent again."""
    cluster.lease_ms = 2000
    owner, sender = await cluster.add(version=2), await cluster.add(version=1)
    await cluster.even([owner])
    assert await sender.ask("g", 0) == 0
    stalled = asyncio.create_task(sender.nats.stall_after(b"cell"))
    await asyncio.sleep(0)
    answer = sender.ask("a", 0)
    await stalled
    await asyncio.gather(sender.postgres.stall_after(b"is_orphaned"),
                         sql("UPDATE belay_fence SET epoch = epoch + 1"))

    async def is_evicted():
        return "belay_cluster_nodes 1\n" in await owner.page("/metrics")

    await eventually("an eviction", is_evicted)
    assert await owner.ask("g", 0) == 1
    await cluster.stop(owner)
    sender.postgres.heal()

    async def has_rejoined():
        return await sql("SELECT count(*) FROM belay_nodes WHERE state = 'live'") == "1"

    await eventually("the sender joins again", has_rejoined)
    sender.nats.heal()
    newer = await cluster.add(version=2)
    outcome = await answer, await newer.ask("g", 0)
    assert outcome == ("error store.lost", 1), outcome


async def monitored(cluster):
    """The monitor follows a join, a handover, a death, and shards that no node may have."""
    async def shows(node, *figures):
        async def check():
            found = re.findall(r"^belay_cluster_(\w+) (\d+)$", await node.page("/metrics"), re.MULTILINE)
            names = "nodes", "owned_shards", "unowned_shards", "takeovers_total"
            return {name: int(value) for name, value in found} == dict(zip(names, figures))

        await eventually(f"the figures {figures}", check)

    single = await cluster.add(is_alone=True)
    assert "belay_cluster" not in await single.page("/metrics")
    await cluster.stop(single)
    first, second = await cluster.add(), await cluster.add()
    await shows(first, 2, 128, 0, 0)
    await cluster.stop(second)
    await shows(first, 1, 256, 0, 0)
    cluster.lease_ms = 2000
    second = await cluster.add()
    await shows(second, 2, 128, 0, 0)
    await cluster.kill(second)
    await shows(first, 1, 256, 0, 128)
    newer = await cluster.add(version=2)
    await shows(newer, 2, 256, 0, 0)
    await cluster.stop(newer)
    await shows(first, 1, 0, 256, 128)
    on_page = json.loads(await first.page("/stats.json"))["library_metrics"]
    assert sum(metric["name"].startswith("belay_cluster") for metric in on_page) == 4


async def many(cluster, count):
    """Prints what idle nodes cost the database, and checks what one more moves."""
    for _ in range(int(count) - 1):
        await cluster.add()
    await cluster.even()
    owners = "SELECT owner FROM belay_shards ORDER BY shard"
    before = (await sql(owners)).split()
    last = await cluster.add()
    await cluster.even()
    moved = sum(old != new for old, new in zip(before, (await sql(owners)).split()))
    assert moved == (await cluster.shares())[last.process.pid]
    await asyncio.sleep(3)  # The server publishes its figures late.
    figures = "SELECT xact_commit, active_time FROM pg_stat_database WHERE datname = current_database()"
    first = (await sql(figures)).split("|")
    await asyncio.sleep(10)
    rate, busy = ((float(b) - float(a)) / 10 for a, b in zip(first, (await sql(figures)).split("|")))
    print(f"a join moved {moved} shards; {rate:.0f} statements and {busy:.0f} ms of work a second")


async def inflict(cluster, fault, node, pause):
    links = [link for name, link in (("postgres", node.postgres), ("nats", node.nats)) if name in fault]
    if fault == "kill":
        await cluster.kill(node)
        await cluster.add()
    elif fault == "freeze":
        node.signal(signal.SIGSTOP)
        await asyncio.sleep(pause)
        node.signal(signal.SIGCONT)
    elif fault == "restart database":
        await run("bash", "-c", "postgres_stop immediate && postgres_start")
    elif fault == "restart broker":
        cluster.nats.kill()
        await cluster.nats.wait()
        await cluster.start_nats()
    else:
        for link in links:
            link.cut() if fault.startswith("cut") else link.stall()
        await asyncio.sleep(pause)
        for link in links:
            link.heal()


async def faults(cluster, seconds, seed, fence="fenced"):
    cluster.lease_ms, chance = 1000, random.Random(int(seed))
    await asyncio.gather(*(cluster.add() for _ in range(3)))
    await cluster.even()
    kinds = ["kill", "freeze", "cut postgres", "cut nats", "cut postgres and nats", "stall postgres",
             "stall nats", "restart database", "restart broker"]
    if fence == "unfenced":
        kinds = ["stall postgres"]
        await sql("DO $$ BEGIN EXECUTE replace(pg_get_functiondef('belay_commit'::regproc), "
                  "'AND state = ''live''', ''); END $$")
    chance.shuffle(kinds)
    load, deadline = Load(cluster, chance), time.monotonic() + float(seconds)
    for count, fault in enumerate(itertools.cycle(kinds)):
        if count >= len(kinds) and time.monotonic() > deadline:
            break
        await load.progress()
        print(fault, flush=True)
        await inflict(cluster, fault, chance.choice(cluster.nodes), chance.uniform(2, 3))
    await cluster.even()
    if fence == "fenced":
        await load.finish()
        return
    try:
        await load.finish()
    except AssertionError as found:
        print("without the fence:", found)
        return
    raise AssertionError("the history is sound even without the fence")


async def main(scenario, *arguments):
    cluster = Cluster()
    try:
        await cluster.start_nats()
        scenarios = {each.__name__: each for each in (handover, failover, poison, alone, flood, parked,
                                                      unaware, monitored, many, faults)}
        await scenarios[scenario](cluster, *arguments)
    finally:
        await cluster.close()


asyncio.run(main(*sys.argv[1:]))
