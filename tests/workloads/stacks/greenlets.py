"""A greenlet that starts deep in one chain of calls, and runs on while the main one is in another."""

import time

import greenlet


def burn():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        sum(range(10000))


def task():
    while True:
        greenlet.getcurrent().parent.switch()
        burn()


def descend(depth):
    return list(map(descend, [depth - 1])) if depth else away.switch()


away = greenlet.greenlet(task)
for depth in 5, 0, 9, 2, 5, 7, 1:
    descend(depth)
