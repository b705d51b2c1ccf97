"""Real Python programs under witness.c: `real.py PROGRAM REPORTS WITNESS.so`.

Each program's function imports its packages and returns one round of work, which is repeated until that many more
reports have been made. They go to `reports.PID`.
"""

import ctypes
import faulthandler
import os
import signal
import socket
import sys
import time

LIBRARY = os.path.dirname(os.__file__)
ROWS = [{"id": number, "name": f"<item {number}>", "price": number * 1.5} for number in range(60)]
TABLE = (
    "<table>{% for row in rows %}<tr><td>{{ row.id }}<td>{{ row.name|title }}<td>{{ row.price }}{% endfor %}</table>"
)
REQUEST = b"GET /items/7 HTTP/1.0\r\nHost: localhost\r\n\r\n"
witness = ctypes.PyDLL(sys.argv[3])


def repeat(work):
    end = witness.witness_count() + int(sys.argv[2])
    while witness.witness_count() < end:
        work()


def fetch_page():
    with socket.socket(socket.AF_UNIX) as connection:
        while connection.connect_ex("socket"):
            time.sleep(0.05)
        connection.sendall(REQUEST)
        assert b" 200 " in connection.makefile("rb").read()


def under_gunicorn(application):
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):
        def load_config(self):
            self.cfg.set("bind", "unix:socket")
            self.cfg.set("loglevel", "error")

        def load(self):
            return application

    server = os.fork()
    if not server:
        os.environ["HOME"] = os.getcwd()
        Server().run()
    signal.setitimer(signal.ITIMER_PROF, 0)  # Only the server is of interest.
    try:
        fetch_page()
        repeat(fetch_page)
    finally:
        os.kill(server, signal.SIGTERM)
        os.waitpid(server, 0)
    sys.exit()


def django():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.template import Context, Engine
    from django.urls import path

    global urlpatterns
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none")
    application, table = get_wsgi_application(), Engine().from_string(TABLE)
    urlpatterns = [
        path("items/<int:first>", lambda _, first: HttpResponse(table.render(Context({"rows": ROWS[first:]}))))
    ]
    under_gunicorn(application)


def flask():
    import flask

    application = flask.Flask(__name__)
    application.add_url_rule("/items/<int:first>", "items", lambda first: flask.jsonify(ROWS[first:]))
    under_gunicorn(application)


def pandas():
    import pandas

    frame = pandas.DataFrame(ROWS * 300)

    def work():
        sums = frame.groupby("name").agg({"price": ["sum", "std"]})["price"].reset_index()
        frame.merge(sums, on="name").sort_values("sum").head(2000).apply(lambda row: row["id"], axis=1).to_csv()

    return work


def numba():
    import numba
    import numpy

    @numba.njit
    def smooth(values):
        return numpy.sort(numpy.sin(values)).cumsum().std()

    values = numpy.arange(50000.0)
    smooth(values)
    return lambda: smooth(values)


def torch():
    import torch

    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(1568, 9))
    optimizer, images = torch.optim.Adam(model.parameters()), torch.rand(16, 3, 16, 16)

    def work():
        optimizer.zero_grad()
        model(images).square().mean().backward()
        optimizer.step()

    return work


def gevent():
    import json

    import gevent.socket

    def talk(end):
        with end, end.makefile("rwb") as stream:
            for _ in range(20):
                stream.write(json.dumps(ROWS[:9]).encode() + b"\n")
                stream.flush()
                json.loads(stream.readline())

    return lambda: gevent.joinall([gevent.spawn(talk, end) for _ in range(10) for end in gevent.socket.socketpair()])


def asyncio():
    import asyncio
    import json

    async def talk(end):
        reader, writer = await asyncio.open_connection(sock=end)
        for _ in range(20):
            writer.write(json.dumps(ROWS[:9]).encode() + b"\n")
            json.loads(await reader.readline())
        writer.close()

    async def work():
        await asyncio.gather(*(talk(end) for _ in range(10) for end in socket.socketpair()))

    return lambda: asyncio.run(work())


def black():
    import black

    with open(f"{LIBRARY}/textwrap.py") as file:
        source = file.read()
    return lambda: black.format_str(source, mode=black.Mode())


def mypy():
    import mypy.api

    return lambda: mypy.api.run(["--cache-dir", os.devnull, "-c", "print(sorted({1: 2}))"])


def sympy():
    import sympy

    x = sympy.Symbol("x")

    def work():
        sympy.core.cache.clear_cache()
        sympy.simplify(sympy.integrate(x**2 * sympy.sin(x), x).series(x, 0, 6).removeO())

    return work


def jinja2():
    import jinja2

    return lambda: jinja2.Environment(autoescape=True).from_string(TABLE).render(rows=ROWS * 5)


def start_witness():
    def open_reports():
        return os.open(f"reports.{os.getpid()}", os.O_WRONLY | os.O_CREAT)

    def resume_in_child():
        os.dup2(open_reports(), reports)
        witness.witness_resume()

    reports = open_reports()
    faulthandler.register(signal.SIGPROF, reports, all_threads=False)
    os.register_at_fork(after_in_child=resume_in_child)
    witness.witness_start(reports)


start_witness()
try:
    repeat(globals()[sys.argv[1]]())
finally:
    signal.signal(signal.SIGPROF, signal.SIG_IGN)
    signal.setitimer(signal.ITIMER_PROF, 0)
