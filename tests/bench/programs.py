"""The share of user stacks that reach their root, in Debian programs of many kinds, from a cold start.

The programs come from the packages in tests/bench/packages. Debian starts the servers among them as it installs them,
unless /usr/sbin/policy-rc.d exits with 101; the loads here run their own.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

import harness
import loads
import report

POSTGRES = "/usr/lib/postgresql/15/bin"
GO = "/usr/lib/go"
# Where Go starts a goroutine, a thread, or the scheduler's stack.
GO_ROOTS = {f"runtime.{name}" for name in ("goexit", "rt0_go", "mstart", "mcall", "morestack", "clone")} | {
    "_rt0_amd64",
    "_rt0_amd64_linux",
}
NGINX = """daemon off; user root; pid nginx.pid; events {}
http { access_log access.log; gzip on; gzip_types *; server { listen 127.0.0.1:8080; root /usr/share/common-licenses; }
client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; }"""
FFMPEG = "ffmpeg -nostdin -v error -y"
VIDEO = f"{FFMPEG} -f lavfi -i testsrc2=size=1280x720,noise=alls=9:allf=t -c:v libx264"
WORDS = "/usr/share/common-licenses/GPL-3"
# Only root may sample, and Chromium refuses root its sandbox.
CHROMIUM = """/usr/lib/chromium/chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run \
--disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile"""


class Load(NamedTuple):
    packages: str
    programs: str  # those whose entry points are roots
    script: str  # repeated until it is killed
    setup: str = ":"  # not sampled


LOADS = {
    "postgres": Load(
        "postgresql-15",
        f"{POSTGRES}/postgres {POSTGRES}/pgbench",
        f"""setpriv --reuid nobody {POSTGRES}/postgres -D data -k "$PWD" -h '' -F 2>log &
        until {POSTGRES}/pgbench -h "$PWD" -U nobody -iq postgres 2>/dev/null; do sleep 0.2; done
        {POSTGRES}/pgbench -h "$PWD" -U nobody -n -c 2 -T 1000 postgres""",
        f"chmod 755 ..; chown nobody .; setpriv --reuid nobody {POSTGRES}/initdb -N --no-locale data",
    ),
    "nginx": Load(
        "nginx apache2-utils",
        "nginx ab",
        """nginx -p . -e stderr -c nginx.conf &
        until [ -e nginx.pid ]; do sleep 0.1; done
        while :; do ab -qk -n 2000 -c 4 http://127.0.0.1:8080/BSD
        ab -qk -n 200 -H 'Accept-Encoding: gzip' http://127.0.0.1:8080/GPL-3; done""",
        f"echo '{NGINX}' >nginx.conf",
    ),
    "memcached": Load(
        "memcached perl",
        "memcached perl",
        r"""memcached -u root -s socket &
        until [ -S socket ]; do sleep 0.1; done
        perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new("socket");
            $batch = join "", map "set k$_ 0 0 2 noreply\r\n10\r\nincr k$_ 1 noreply\r\n", 1..9999;
            1 while print $s $batch'""",
    ),
    "ffmpeg-encode": Load("ffmpeg", "ffmpeg", f"{VIDEO} -f null -"),
    "ffmpeg-decode": Load(
        "ffmpeg", "ffmpeg", f"{FFMPEG} -stream_loop -1 -i in.mp4 -s 640x360 -f null -", f"{VIDEO} -t 1 in.mp4"
    ),
    "openssl": Load("openssl", "openssl", "openssl speed -mr -seconds 1 -bytes 4096 sha256 rsa2048 ecdhx25519 2>&1"),
    "git": Load(
        "git",
        "git /usr/lib/git-core/git",
        "git repack -adfq; git log -p; git grep -c 'str.*cpy' HEAD; git fsck",
        """git init -q; cp -r /usr/include/linux /usr/include/string.h .; git add .
        git -c user.name=bench -c user.email=bench@localhost commit -qm headers""",
    ),
    "rustc": Load("rustc", "rustc", f"rustc -O -g --emit=obj {loads.HERE}/names/shapes.rs"),
    "go": Load("golang-go", "", f"GOCACHE=$PWD/cache CGO_ENABLED=0 {GO}/bin/go build -a net/http"),
    "perl": Load("perl", "perl", "pod2text /usr/share/perl/5.36/CPAN.pm"),
    "ruby": Load(
        "ruby3.1",
        "ruby3.1",
        f"""ruby3.1 -rjson -e 'loop {{ JSON.parse(File.read("{WORDS}").scan(/\\w+/).tally.sort.to_json) }}'""",
    ),
    "lua": Load(
        "lua5.4",
        "lua5.4",
        f"""lua5.4 -e 'while 1 do t = {{}} for line in io.lines("{WORDS}") do
            for word in line:gmatch("%w+") do t[#t + 1] = word:upper() end end table.sort(t) end'""",
    ),
    "php": Load(
        "php8.2-cli",
        "php8.2",
        f"""php8.2 -r 'for (;;) {{ $w = str_word_count(file_get_contents("{WORDS}"), 1); sort($w);
            md5(json_encode(array_count_values($w))); }}'""",
    ),
    "chromium": Load(
        "chromium",
        "/usr/lib/chromium/chromium /usr/lib/chromium/chrome_crashpad_handler",
        f"HOME=$PWD unshare --net {CHROMIUM} file://{loads.HERE}/busy_page.html 2>log",
    ),
    "xz": Load("xz-utils", "xz", "xz -T2 -c /usr/bin/perl | xz -d"),
    "zstd": Load("zstd", "zstd", "zstd -9 -c /usr/bin/perl | zstd -d"),
}


def is_installed(package):
    return harness.run("dpkg-query", "-W", "-f", "${db:Status-Status}", package, check=False).stdout == "installed"


def measure_load(name, load, folder, cpu_seconds):
    folder.mkdir()
    harness.run("sh", "-ec", load.setup, cwd=folder)
    database = loads.profile(f"while :; do {load.script}\ndone", folder, cpu_seconds, hz=499)
    roots = loads.user_roots(harness.folded(database))
    entries = {Path(loads.entry_point(shutil.which(program))).name for program in load.programs.split()}
    short = {
        frame: n for frame, n in roots.items() if frame not in entries | GO_ROOTS and not loads.is_true_root(frame)
    }
    report.row(f"{name} ({roots.total()} samples)", 100 - 100 * sum(short.values()) / roots.total(), at_least=99.5)
    for frame, samples in short.items():
        print(f"    {samples} begin with {frame}")


def measure(folder, options):
    report.heading("Whole stacks at 499 Hz, % of the samples that have a user stack")
    for name, load in LOADS.items():
        if missing := [package for package in load.packages.split() if not is_installed(package)]:
            print(f"{name}: skipped, for lack of {' and '.join(missing)}; see tests/bench/packages")
        else:
            measure_load(name, load, folder / name, 5 * options.scale)
