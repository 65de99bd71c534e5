"""Feed the loader damaged files, and query whatever it accepts.

    python tests/production/fuzz_loader.py [seconds [first case]]

Most cases change a part or the description and then repair the checksum. A case is a function of
its number, so `fuzz_loader.py 0 NUMBER` repeats one. Cases run in a child process with a cap on
memory, so that a crash, a hang and a huge allocation are each counted as a fault. Linux only.
"""

import collections
import io
import json
import mmap
import os
import random
import resource
import signal
import struct
import sys
import time
import warnings
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import outward
from outward._core import store
from production.catalogue import answers

FILES = sorted(Path(__file__).parents[1].glob("fixtures/format-*/*.outward"))
SEEDS = [path.read_bytes() for path in FILES]
SPARE_BYTES, CASE_SECONDS = 1 << 30, 10

FLOATS = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-300, 1e-150, 1e150, 1e300, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, 2, 3, 127, 128, 1024, 65_535, 20_000_000, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
VALUES = [None, True, "", "Law", "Transport", [], [[]], {}, {"float": []}, -1, 10**400, *INTEGERS]


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def damage_bytes(data, rng):
    data = bytearray(data or b"\0")
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        # Most structure is near the ends; the middle is mostly arrays.
        at = rng.choice([rng.randrange(len(data) + 1), rng.randrange(24), -rng.randrange(1, 200)])
        at %= max(len(data), 1)
        match rng.randrange(7):
            case 0:
                data[at : at + 1] = varint(rng.choice(INTEGERS))
            case 1:
                data[at : at + 1] = bytes([(sum(data[at : at + 1]) + rng.choice([1, -1])) % 256])
            case 2:
                data[at : at + 1] = rng.randbytes(1)
            case 3:
                del data[at : at + rng.choice([1, 8, 16, 1000])]
            case 4:
                start, length = rng.randrange(len(data) + 1), rng.choice([1, 8, 16])
                data[at : at + rng.choice([0, length])] = data[start : start + length]
            case _:
                # The last byte of a double of ordinary size is one of these.
                ends = (i for i in range(at + 7, len(data)) if data[i] & 127 in (0x3F, 0x40))
                if end := next(ends, None):
                    data[end - 7 : end + 1] = struct.pack("<d", rng.choice(FLOATS))
    return bytes(data)


def damage_json(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return rng.choice(VALUES + FLOATS)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = damage_json(node[key], rng)
    return node


def case(number):
    rng, seed = random.Random(number), SEEDS[number % len(SEEDS)]
    description, parts = store.from_bytes(seed)
    place, chance = rng.randrange(len(parts)), rng.random()
    if chance < 0.05:
        return damage_bytes(seed, rng)
    if chance < 0.2:
        description = json.dumps(damage_json(json.loads(description or "{}"), rng))
    elif chance < 0.23:
        parts[place] = rng.choice(store.from_bytes(rng.choice(SEEDS))[1])
    else:
        parts[place] = parts[place][0], damage_bytes(parts[place][1], rng)
    return store.to_bytes(description, parts)


def outcome(number):
    """Return "refused" or "loaded", or raise the fault."""
    try:
        it = outward.load(io.BytesIO(case(number)))
    except ValueError:
        return "refused"
    # A reference is two numbers, so a tiny file can rightly describe a huge one.
    reference = getattr(it, "reference", None)
    if reference is None or reference.n * reference.dimension < 100_000:
        try:
            repr(it)
            answers(it, quick=number % 7 > 0)
        except ValueError, TypeError:
            pass
    return "loaded"


def _work(numbers, deadline, progress, report):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    outward.set_n_threads(1)
    warnings.simplefilter("ignore")
    for number in numbers:
        progress[0] = number
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
        try:
            progress[1 if outcome(number) == "refused" else 2] += 1
        except BaseException as error:
            print(number, f"{type(error).__name__}: {error}"[:200].split("\n")[0], file=report)
        if time.process_time() > deadline:
            break


def fuzz(numbers, seconds=np.inf):
    """Run cases for so much CPU time; return the counts refused and loaded, and the faults."""
    progress = np.frombuffer(mmap.mmap(-1, 24), np.int64)
    faults = {}
    while numbers and seconds >= 0:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                _work(numbers, seconds, progress, os.fdopen(writer, "w", 1))
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writer)
        with os.fdopen(reader) as report:
            faults |= {int(line.split()[0]): line.split(" ", 1)[1].strip() for line in report}
        _, status, usage = os.wait4(child, 0)
        if not status:
            break
        faults[int(progress[0])] = "hang" if status == signal.SIGPROF else f"crash {status}"
        numbers = range(progress[0] + 1, numbers.stop)
        seconds -= usage.ru_utime + usage.ru_stime
    return int(progress[1]), int(progress[2]), faults


if __name__ == "__main__":
    seconds, first = [*map(int, sys.argv[1:]), *[600, 0][len(sys.argv) - 1 :]]
    refused, loaded, faults = fuzz(range(first, 1 << 62), seconds)
    print(f"{refused + loaded + len(faults)} cases: {loaded} loaded, {len(faults)} faults")
    kinds = collections.defaultdict(list)
    for number, fault in faults.items():
        kinds[FILES[number % len(FILES)].stem, fault].append(number)
    for (name, fault), numbers in kinds.items():
        print(name, numbers[:3], fault)
    sys.exit(bool(faults))
