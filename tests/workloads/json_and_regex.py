"""Keeps the interpreter, its C modules and its allocator busy for ever."""

import collections
import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


while True:
    text = json.dumps([{"id": i, "name": f"item {i % 97}", "tags": list(range(i % 9))} for i in range(5000)])
    sorted(json.loads(text), key=lambda row: row["name"])
    collections.Counter(re.findall(r"\w+", text))
    fibonacci(24)
