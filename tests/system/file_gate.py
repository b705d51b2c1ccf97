"""Holds up whoever opens or reads one file, with fanotify: a slow disk, and a way to see which process it is."""

import contextlib
import ctypes
import os
import select
import struct
import threading
from pathlib import Path

import pytest

OPENS, READS = 0x10000, 0x20000
FAN_CLOEXEC, FAN_CLASS_CONTENT, FAN_MARK_ADD, FAN_ALLOW, AT_FDCWD = 1, 4, 1, 1, -100
EVENT = struct.Struct("IBBHQii")


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


@contextlib.contextmanager
def gate(path, events, lets_through):
    """LETS_THROUGH gets the PID of each caller, who waits for good unless it returns true. Gives the callers' names."""
    libc = ctypes.CDLL(None, use_errno=True)
    group = libc.fanotify_init(FAN_CLOEXEC | FAN_CLASS_CONTENT, os.O_RDONLY | os.O_CLOEXEC)
    if group < 0 or libc.fanotify_mark(group, FAN_MARK_ADD, ctypes.c_uint64(events), AT_FDCWD, bytes(path)):
        pytest.skip(f"needs fanotify's permission events: {os.strerror(ctypes.get_errno())}")
    callers, is_over = [], threading.Event()

    def serve():
        with open(group, "r+b", buffering=0) as file:  # closing it lets everyone through
            while not is_over.is_set():
                if select.select([file], [], [], 0.05)[0]:
                    *_, opened, pid = EVENT.unpack(file.read(EVENT.size))
                    callers.append(name_of(pid))
                    if lets_through(pid):
                        file.write(struct.pack("iI", opened, FAN_ALLOW))
                    os.close(opened)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield callers
    finally:
        is_over.set()
        thread.join()
