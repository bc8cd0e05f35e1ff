"""Nodes of programs/node.c, each of which reaches PostgreSQL and NATS through links that can be cut."""

import asyncio
import itertools
import os
import re
import signal
import time
import urllib.parse
import urllib.request
from asyncio.subprocess import DEVNULL, PIPE

BIN, SERVER, DB = os.environ["BIN"], os.environ["server"], os.environ["db"]
numbers = itertools.count(1)


async def run(*command):
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE)
    output, _ = await process.communicate()
    assert process.returncode == 0, command
    return output.decode()


async def sql(statement):
    return (await run("psql", "-qXAt", DB, "-c", statement)).strip()


async def eventually(what, check):
    deadline = time.monotonic() + 60
    while not await check():
        assert time.monotonic() < deadline, f"never happened: {what}"
        await asyncio.sleep(0.05)


class Refused(Exception):
    """A node could not open the store."""


class Link:
    """A relay on loopback. While it is cut it refuses connections, and while it is stalled it keeps
    what it gets and delivers that late."""

    async def start(self, connect):
        self.connect, self.is_cut, self.writers = connect, False, set()
        self.flows, self.marker = asyncio.Event(), None
        self.flows.set()
        self.server = await asyncio.start_server(self.accept, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    async def accept(self, reader, writer):
        try:
            if not self.is_cut:
                far_reader, far_writer = await self.connect()
                await asyncio.gather(self.copy(reader, far_writer), self.copy(far_reader, writer))
        except (OSError, asyncio.CancelledError):
            pass
        writer.close()

    async def copy(self, reader, writer):
        self.writers.add(writer)
        try:
            while data := await reader.read(1 << 16):
                await self.flows.wait()
                writer.write(data)
                if self.marker and self.marker in data:
                    self.stall()
                await writer.drain()
        finally:
            self.writers.discard(writer)
            writer.close()

    def cut(self):
        self.is_cut = True
        for writer in list(self.writers):
            writer.transport.abort()

    def stall(self):
        self.flows.clear()

    async def stall_after(self, text):
        """Stalls as soon as the text has passed, and returns then."""
        async def is_stalled():
            return not self.flows.is_set()

        self.marker = text
        await eventually(f"{text} passes", is_stalled)

    def heal(self):
        self.is_cut, self.marker = False, None
        self.flows.set()


class Node:
    async def start(self, cluster, version, is_alone):
        self.postgres = await Link().start(
            lambda: asyncio.open_unix_connection(f"{SERVER}/.s.PGSQL.5432"))
        self.nats = await Link().start(lambda: asyncio.open_connection("127.0.0.1", cluster.port))
        url = DB.split("?")[0].replace("@/", f"@127.0.0.1:{self.postgres.port}/")
        self.process = await asyncio.create_subprocess_exec(
            f"{BIN}/test-store-node", url, "" if is_alone else f"nats://127.0.0.1:{self.nats.port}",
            str(cluster.lease_ms), str(version), stdin=PIPE, stdout=PIPE)
        cluster.processes.append(self.process)
        self.monitor = (await self.process.stdout.readline()).decode().strip()
        if not self.monitor:
            raise Refused()
        self.open, self.is_up = {}, True
        self.reader = asyncio.create_task(self.read())
        return self

    async def read(self):
        while (line := (await self.process.stdout.readline()).decode()).endswith("\n"):
            tag, answer = line.strip().split(" ", 1)
            self.open.pop(int(tag)).set_result(answer if answer.startswith("error") else int(answer))
        self.is_up = False
        while self.open:
            self.open.popitem()[1].set_result("error gone")

    def ask(self, order, key, argument=0, request_id=0):
        """A future of a number, or of a text that begins with "error"."""
        tag, answer = next(numbers), asyncio.get_running_loop().create_future()
        if self.is_up:
            self.open[tag] = answer
            self.process.stdin.write(f"{tag} {order} {key} {argument} {request_id}\n".encode())
        else:
            answer.set_result("error gone")
        return answer

    async def page(self, path):
        def get():
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(urllib.parse.urljoin(self.monitor, path), timeout=60) as response:
                return response.read().decode()

        return await asyncio.to_thread(get)

    def signal(self, number):
        self.process.send_signal(number)


class Cluster:
    def __init__(self):
        self.nodes, self.processes, self.port, self.lease_ms = [], [], -1, 0

    async def start_nats(self):
        self.nats = await asyncio.create_subprocess_exec(
            "nats-server", "-a", "127.0.0.1", "-p", str(self.port), stdout=DEVNULL, stderr=PIPE)
        self.processes.append(self.nats)
        while b"Server is ready" not in (line := await self.nats.stderr.readline()):
            assert line, "nats-server did not start"
            if found := re.search(rb"connections on 127.0.0.1:(\d+)", line):
                self.port = int(found[1])

    async def add(self, version=1, is_alone=False):
        node = await Node().start(self, version, is_alone)
        self.nodes.append(node)
        return node

    async def stop(self, node):
        """Takes a node out as a load balancer would, and then tells it to stop."""
        self.nodes.remove(node)
        await asyncio.gather(*node.open.values())
        node.process.stdin.close()
        assert await node.process.wait() == 0

    async def kill(self, node):
        self.nodes.remove(node)
        node.is_up = False
        node.signal(signal.SIGKILL)
        await node.process.wait()

    async def shares(self):
        """The shards of each node that is not gone, by its process id."""
        rows = [line.split("\t") for line in (await run(f"{BIN}/belay-store", DB, "nodes")).splitlines()]
        return {int(row[0].rsplit(":", 1)[1]): int(row[4]) for row in rows if row[1] == "live"}

    async def even(self, nodes=None):
        async def check():
            shares = await self.shares()
            counts = [shares.get(node.process.pid, 0) for node in nodes or self.nodes]
            return sum(counts) == 256 and max(counts) - min(counts) <= 1

        await eventually("even shares", check)

    async def close(self):
        for process in self.processes:
            if process.returncode is None:
                process.kill()
                await process.wait()
