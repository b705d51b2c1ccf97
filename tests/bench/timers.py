"""Timers like fprofd's own, for measuring an interrupt and for standing in for more CPUs."""

import contextlib
import ctypes
import fcntl
import os
import platform
import struct
import time

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
SOFTWARE, CPU_CLOCK, SET_BPF = 1, 0, 0x40042408


@contextlib.contextmanager
def ticking(hz, pid=-1, cpu=-1, program=None):
    """With no PROGRAM, a descriptor of a BPF program, a tick does nothing."""
    attributes = struct.pack("IIQQ", SOFTWARE, 128, CPU_CLOCK, round(1e9 / hz)).ljust(128, b"\0")
    event = ctypes.CDLL(None, use_errno=True).syscall(PERF_EVENT_OPEN, attributes, pid, cpu, -1, 0)
    assert event >= 0, os.strerror(ctypes.get_errno())
    try:
        if program is not None:
            fcntl.ioctl(event, SET_BPF, program)
        yield
    finally:
        os.close(event)


def seconds_interrupted(seconds):
    """Spins, and adds up the brief gaps in its own running."""
    lost, last = 0, time.perf_counter()
    end = last + seconds
    while last < end:
        now = time.perf_counter()
        lost += now - last if 1e-6 < now - last < 1e-4 else 0
        last = now
    return lost


def interrupt_us(hz=499, seconds=2):
    """What a tick takes from the thread that it interrupts."""
    quiet = seconds_interrupted(seconds)
    with ticking(hz, pid=0):
        return (seconds_interrupted(seconds) - quiet) / (hz * seconds) * 1e6
