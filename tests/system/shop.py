"""A small scripted profile for the views that draw: `web` is busy in its first second and its last, `db` between."""

import os

from scripted import Script

HOSTILE = "</script><img/src=x/onerror=alert(1)>]]>&amp;\"'"


def write(folder):
    source = folder / "app.c"
    source.write_text("first line\nsecond line\nthird line\nfourth line\n")
    os.utime(source, (0, 0))
    script = Script(until=100, source=source)
    web, db = script.thread(10, "web", unit="shop.service"), script.thread(20, "db")
    script.samples(web, "main#1 parse#2 copy#3", 60, at=1)
    script.samples(web, "main#1 render#4", 30, at=1.2)
    script.samples(web, "main#1 render#4 copy#3", 10, at=1.4)
    script.samples(db, "main#1 scan#2 k_read", 20, at=50)
    script.samples(web, "main#1 parse#2 copy#3", 50, at=99)
    return script.write(folder / "shop.db")


def write_hostile(folder, name=HOSTILE):
    source = folder / "hostile.c"
    source.write_text(f"{HOSTILE}\n")
    os.utime(source, (0, 0))
    script = Script(until=2, source=source)
    script.samples(script.thread(10, name), [f"{name}#1"], 10)
    return script.write(folder / "hostile.db")
