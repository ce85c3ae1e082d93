"""Many clients run many small jobs while the driver fails again and again.

It passes if every job gives the bits of a checked run without faults, and if the memory and
descriptors of the daemon and its worker are no higher at the end than early on. Faults
replace the worker, so they stop after 70% of the jobs, and the last worker is the one measured.
"""

import argparse
import collections
import concurrent.futures
import itertools
import os
import sys
import threading
import time

import numpy as np

from support import cases, memory_bytes, wait_until
from support.cases import seeded
from support.daemon import Daemon
from support.layer import Layer

import clq  # isort: skip (`support` makes it importable)

FAULTS = [
    ("dead", "*", 0),
    ("abort", "*", 0),
    ("unfinished", "kernel *", 0),
    ("call", "*", -5),
    ("hang", "*", 0),
    ("call", "clCreateBuffer", -4),
]
JOBS_PER_CONNECTION = 200
FAULTY_SHARE = 0.7
CALM_SAMPLES = 30
MIB = 1 << 20
# What the allocator and the driver may keep, without it counting as growth.
SLACK = {"clqd MiB": 2, "clqd descriptors": 8, "worker MiB": 8, "worker descriptors": 8}


def known_jobs(conn):
    """Cases, each with the bytes of its result."""
    jobs = []
    for seed in range(60):
        rng = seeded("soak", seed)
        for case in (
            cases.random_gemm(rng, cases.pick(rng, ("f32", "c128")), 200_000),
            cases.random_conv(rng, "f32", 50_000),
            cases.random_reduce(rng, "f32", cases.pick(rng, ("sum", "var", "argmax")), 20_000),
        ):
            result = case.submit(conn).wait()
            case.check(result)
            jobs.append((case, result.tobytes()))
    return jobs


class Soak:
    def __init__(self, daemon, layer, options):
        self.daemon, self.layer, self.options = daemon, layer, options
        with daemon.connect() as conn:
            self.jobs = known_jobs(conn)
        self.tickets = itertools.count()
        self.outcomes = collections.Counter()
        self.lock = threading.Lock()
        self.faults = 0
        self.samples = []

    def run_job(self, conn, rng):
        case, expected = cases.pick(rng, self.jobs)
        try:
            inputs = [conn.array(x) for x in case.inputs] if rng.random() < 0.5 else None
            priority = cases.pick(rng, ("low", "normal", "high"))
            result = case.submit(conn, inputs, priority=priority).wait(300)
        except clq.Error as error:
            return f"lost: {error}"
        return "right" if result.tobytes() == expected else f"wrong: {case}"

    def client(self, number):
        rng = seeded("client", number)
        while True:
            with clq.Connection(self.daemon.socket) as conn:
                for _ in range(JOBS_PER_CONNECTION):
                    if next(self.tickets) >= self.options.jobs:
                        return
                    outcome = self.run_job(conn, rng)
                    with self.lock:
                        self.outcomes[outcome] += 1

    def ended(self):
        with self.lock:
            return self.outcomes.total()

    def watch(self, clients):
        """Plays the faults one at a time, evenly spread, and then lets one worker grow old."""
        rng, faulty_jobs = seeded("faults"), self.options.jobs * FAULTY_SHARE

        def await_jobs(count):
            wait_until(lambda: self.ended() >= count or clients[0].done(), 600)

        for number in range(self.options.faults):
            await_jobs(faulty_jobs * number / self.options.faults)
            self.samples.append(self.sample())
            rule = self.layer.add(*FAULTS[number % len(FAULTS)], skip=rng.integers(20), count=1)
            wait_until(lambda rule=rule: rule.fired or clients[0].done(), 600)
            self.faults += rule.fired
            rule.remove()
        # Not from the start, while the last worker is still building its kernels.
        for count in np.linspace(faulty_jobs, self.options.jobs, CALM_SAMPLES + 10)[9:-1]:
            await_jobs(count)
            self.samples.append(self.sample())

    def sample(self):
        return wait_until(self.try_sample)

    def try_sample(self):
        """None while there is no worker, or it is dying of the last fault."""
        worker, figures = self.daemon.devices()[0]["worker_pid"], {}
        for name, pid in (("clqd", self.daemon.process.pid), ("worker", worker)):
            try:
                figures[f"{name} MiB"] = memory_bytes(pid) / MIB
                # The processes are not dumpable, so only root can list their descriptors.
                if os.geteuid() == 0:
                    figures[f"{name} descriptors"] = len(os.listdir(f"/proc/{pid}/fd"))
            except (FileNotFoundError, ProcessLookupError):
                return None
        return figures

    def growth(self):
        """Prints each figure's peak in the first and last third, and names those that grew."""
        for name in self.samples[0]:
            # A worker's life, for the worker; the whole run, for the daemon.
            samples = self.samples[-CALM_SAMPLES:] if "worker" in name else self.samples
            series, third = np.array([sample[name] for sample in samples]), len(samples) // 3
            early, late = series[:third].max(), series[-third:].max()
            print(f"{name}: at most {early:.1f} in the first third, {late:.1f} in the last")
            in_flight = 2 * self.options.clients if name == "clqd descriptors" else 0
            if late > early + SLACK[name] + in_flight:
                yield name

    def run(self):
        start = time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(self.options.clients) as pool:
            clients = [pool.submit(self.client, n) for n in range(self.options.clients)]
            self.watch(clients)
            for client in clients:
                client.result()
        print(f"{self.options.clients} clients, {self.faults} faults", end=", ")
        print(f"{time.monotonic() - start:.0f} s: {dict(self.outcomes)}")
        grown = list(self.growth())
        all_right = self.outcomes == {"right": self.options.jobs}
        return all_right and self.faults == self.options.faults and not grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=200)
    options = parser.parse_args()
    with Layer() as layer, Daemon(env=layer.env, watchdog_ms=1000) as daemon:
        passed = Soak(daemon, layer, options).run()
        print("passed" if passed else f"{daemon.log()[-4000:]}FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
