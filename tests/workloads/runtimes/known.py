"""Python work of known shapes: `known.py MODE`. A comment that ends a line is how the tests find it."""

import asyncio
import ctypes
import hashlib
import mmap
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(2000):
            number *= number


class Mill:
    def grind(self):
        spin(0.03)  # grind-long
        spin(0.01)  # grind-short


def sift():
    spin(0.02)  # sift


def own_lines(rounds):
    total = 0
    for _ in range(3 * rounds):  # own-long
        total ^= 5  # own-long
    for _ in range(rounds):  # own-short
        total ^= 5  # own-short


def shares():
    for _ in range(int(sys.argv[2])):
        Mill().grind()
        sift()
        own_lines(500000)


def without_gil():
    data = bytes(1 << 22)
    while time.thread_time() < 0.2:
        hashlib.sha256(data)


def with_gil():
    spin(0.2)


def threads():
    started = [threading.Thread(target=work) for work in (without_gil, with_gil)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def produce():
    yield spin(0.1)


def relay():
    yield from produce()


async def serve():
    await asyncio.sleep(0)
    spin(0.1)


async def accept():
    await serve()


def compare(_left, _right):
    spin(0.1)
    return 0


class Größe:
    def __init__(self):
        self.計算()

    def 計算(self):
        spin(0.1)


def descend(depth):
    return descend(depth - 1) if depth else spin(0.1)


def shapes():
    list(relay())
    asyncio.run(accept())
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)
    Größe()
    sys.setrecursionlimit(5000)
    descend(100)
    descend(2000)


async def clean_up():
    try:
        await asyncio.sleep(60)
    finally:
        spin(0.1)


async def pass_on(depth):
    await (pass_on(depth - 1) if depth else clean_up())


async def cancel():
    task = asyncio.ensure_future(pass_on(1))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])


def throws():
    asyncio.run(cancel())


def churn():
    """Each function takes the addresses of the one before, and only its caller tells which it should be."""
    for number in range(10, 50):
        scope = {"spin": spin}
        exec(f"def made_{number}():\n    spin(0.01)", scope)
        (call_even if number % 2 == 0 else call_odd)(scope.pop(f"made_{number}"))


def twins():
    """Likewise, with only the start of the file's name, the module or the line to tell them apart."""
    for number in range(8):
        for file, module, line in (
            (f"/app_{number}/{'same/' * 20}.py", "m", 0),
            ("<a>", f"m{number}", 0),
            ("<b>", "m", number),
        ):
            scope = {"__name__": module, "spin": spin}
            exec(compile("def twin():" + "\n" * (line + 1) + " spin(0.008)", file, "exec"), scope)
            scope.pop("twin")()


def nested():
    import importlib

    interpreters = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    inside = "def inner():\n for _ in range(8000000): pass\ninner()"
    spin(0.05)
    interpreters.run_string(interpreters.create(), inside)


def call_even(function):
    function()


def call_odd(function):
    function()


def nap():
    print(flush=True)
    time.sleep(float(sys.argv[2]))  # nap


def hoard():
    malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))
    for _ in range(100):
        ctypes.memset(malloc(1 << 20), 1, 1 << 20)


def kinds():
    spin(0.1)
    hoard()
    nap()


def busy():
    print(flush=True)
    spin(60)


def brief():
    spin(0.01)


def lose_callers(code):
    """Runs x86-64 code whose caller no unwinder can find: it has its own frame pointer and a stack of any size."""
    memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    # push rbp; xor ebp,ebp; push rbx; mov rbx,rsp; sub rsp,rsi; CODE; mov rsp,rbx; pop rbx; pop rbp; pop rax; jmp rax
    memory.write(bytes.fromhex(f"55 31ed 53 4889e3 4829f4 {code} 4889dc 5b 5d 58 ffe0"))
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    function = ctypes.CFUNCTYPE(None, ctypes.c_long, ctypes.c_long, ctypes.c_void_p)(address)
    callback = ctypes.CFUNCTYPE(None)(called_back)
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        function(10000000, 72, callback)


def called_back():
    spin(0.1)


def lost():
    lose_callers("48ffcf 75fb")  # dec rdi; jnz
    lose_callers("ffd2")  # call rdx


def lost_for_good():
    print(flush=True)
    lose_callers("b822000000 0f05" if sys.argv[2] == "waits" else "ebfe")  # pause(), or a jump to itself


def key_of(number):
    return number


def calls():
    """Enters the interpreter's loop millions of times a second, each time over what other C code left on the stack."""
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        list(map(key_of, map(repr, map(key_of, range(1000)))))


def sift_often():
    for _ in range(6):
        sift()


# The greenlet's parent has one Python frame, which a count of the loop's calls could take for the greenlet's.
if sys.argv[1] == "greenlet":
    __import__("greenlet").greenlet(sift_often).switch()
else:
    globals()[sys.argv[1]]()
