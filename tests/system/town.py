"""Profiles for the page's tests, with the shapes that real ones have."""

import os

from generated import HOUR, Machine, during
from scripted import Script

PYTHON = "_start libc.so.6!__libc_start_main python3.11!Py_BytesMain [python]!handle#1 python3.11!_PyEval_Vector"


def write_source(path, text):
    path.write_text(text)
    os.utime(path, (0, 0))
    return path


def spread(script, thread, stack, count, since, until):
    for number in range(count):
        script.samples(thread, stack(number) if callable(stack) else stack, at=since + (until - since) * number / count)


def write(folder):
    """A Python service that gets slower after 50 s, a cache, a compiler with 6,000 leaves, and one deep stack."""
    source = write_source(folder / "app.c", f"first line\nsecond line\nthird line{' and more' * 60}\nfourth line\n")
    script = Script(until=100, source=source)
    api, redis = script.thread(10, "python3", unit="api.service"), script.thread(20, "redis", unit="cache.service")
    spread(script, api, f"{PYTHON} [python]!validate#2", 2, 1, 2)
    spread(script, api, f"{PYTHON} [python]!validate#2 python3.11!sre_ucs1_match", 980, 60, 70)
    spread(script, api, f"{PYTHON} libcrypto.so.3!SHA256_Update", 500, 10, 15)
    spread(script, api, f"{PYTHON} libcrypto.so.3!SHA256_Update", 100, 75, 76)
    spread(script, api, f"{PYTHON} libc.so.6!memcpy", 400, 20, 24)
    for since in 30, 80:
        spread(script, redis, "main#1 lookup#3", 150, since, since + 1.5)
        spread(script, redis, "main#1 lookup#4", 100, since + 1.5, since + 2.5)
        spread(script, redis, "main#1 libc.so.6!malloc", 100, since + 2.5, since + 3.5)
        spread(script, redis, "main#1 k_syscall k_write k_copy", 150, since + 3.5, since + 5)
    compiler = script.thread(30, "cc1", unit="build.service")
    spread(script, compiler, lambda number: f"main pass{number % 2} leaf{number if number % 4 else 0}", 8000, 6, 46)
    deep = " ".join(f"level{level}" for level in range(100))
    thread = script.thread(40, "deep")
    spread(script, thread, f"{deep} bottom", 1000, 50, 60)
    spread(script, thread, deep, 500, 60, 65)
    return script.write(folder / "town.db")


def write_files(folder):
    script = Script()
    thread = script.thread(10, "python3")
    for path, count in ("/build/glibc/sysdeps/x86_64/memmove.S", 10), ("/usr/lib/python3.11/json/decoder.py", 100):
        script.upgrade(path)
        script.samples(thread, "work#1", count)
    return script.write(folder / "files.db")


def write_heap(folder):
    script = Script()
    script.use_kind("alloc")
    script.samples(script.thread(10, "app"), "main grow", 10, weight=4096)
    return script.write(folder / "heap.db")


def write_foreign(folder):
    """Each has 200 or 20 samples, of which the first half are in `first`."""
    (folder / "rprof").write_text("sample.interval=10000\n" + '"first" "main" \n' * 100 + '"second" "main" \n' * 100)
    (folder / "perf").write_text(
        "".join(
            f"app 7/7 12.{number:03}000:    1000000 cpu-clock:\n"
            f"\t    1000 {'first' if number < 10 else 'second'}+0x1 (/bin/app)\n\t    2000 main+0x1 (/bin/app)\n\n"
            for number in range(20)
        )
    )


def write_incident(folder, step=10):
    """Two hours, with slower code, a leak, a lock convoy and a crash in the second."""
    machine = Machine(2 * HOUR, step)
    machine.script.upgrade(write_source(folder / "api.c", "".join(f"line {n} of the source\n" for n in range(1, 20))))
    machine.serve(machine.process("api"), lambda _: 0.7, {"sign": during(HOUR + 1200, 2 * HOUR, 12)})
    machine.event("deploy", HOUR + 1190, "api")
    machine.event("crash", HOUR + 3000, "worker", text="killed by SIGSEGV", stack="main decode", pid=99)
    cache, db = machine.process("cache"), machine.process("db")
    machine.run(cache, "main#1 serve#3", lambda _: 0.05)
    machine.hold(cache, {"main#1 load#4": lambda _: 100, "main#1 remember#5": during(HOUR + 600, 2 * HOUR, 300, 0)})
    machine.run(db, "main#1 serve#3", lambda _: 0.05)
    machine.wait(db, "main#1 poll_for_work#6", "idle", lambda _: 4)
    machine.wait(db, "main#1 take_lock#7", "lock", during(HOUR + 2000, HOUR + 2600, 3, 0.01))
    machine.wait(db, "main#1 vacuum#8", "lock", during(HOUR + 2000, HOUR + 2600, 3, 0.01), "blocking")
    return machine.write(folder / "incident.db")
