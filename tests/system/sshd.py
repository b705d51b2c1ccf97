"""A real sshd, on the loopback of a network namespace of its own. Each of its addresses plays one host."""

import contextlib
import os
import subprocess

from harness import FPROFCTL, run, start, wait_until

HOSTS_MAX = 60
SERVER = """
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/authorized_keys
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
AddressFamily inet
"""
HOST = """
Match LocalAddress 127.0.0.{number}
SetEnv HOME={home} PATH={home}/bin TMPDIR={home} FPROF_DB={home}/fprof.db TZ=XXX+7
"""
CLIENT = """
Host {name}
HostName 127.0.0.{number}
Port {port}
IdentityFile {key}
IdentitiesOnly yes
IdentityAgent {agent}
HostKeyAlias server
UserKnownHostsFile {folder}/known_hosts
GlobalKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
"""
# sshd wants a folder in /run, and refuses an account whose password is locked.
START = """
ip link set lo up && mount -t tmpfs tmpfs /run && mkdir /run/sshd && mount --bind shadow /etc/shadow &&
exec /usr/sbin/sshd -D -e -f "$PWD/sshd_config"
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nexport PATH=/usr/bin:/bin\n{text}\n")
    path.chmod(0o755)


class Sshd(contextlib.AbstractContextManager):
    """With `environment`, ssh reads only this one's settings, and reaches nothing but this namespace."""

    def __init__(self, folder):
        self.folder, self._homes = folder, {}
        self.key = self.make_key("key")
        run("ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / "host_key")
        (folder / "known_hosts").write_text("server " + (folder / "host_key.pub").read_text())
        hosts = (HOST.format(number=number, home=folder / str(number)) for number in range(1, HOSTS_MAX))
        server = SERVER.format(folder=folder)
        # From OpenSSH 9.8 on, one test's failed logins would shut out the next test.
        if "Bad configuration" not in run("/usr/sbin/sshd", "-t", "-oPerSourcePenalties=no", check=False).stderr:
            server += "PerSourcePenalties no\n"
        (folder / "sshd_config").write_text(server + "".join(hosts))
        (folder / "shadow").write_text("root:*:19000::::::\n")
        with open(folder / "log", "w") as log:
            self._server = start("unshare", "--net", "--mount", "sh", "-c", START, cwd=folder, stderr=log)
        wait_until(lambda: "listening" in self._log() or self._server.poll() is not None, "sshd")
        assert self._server.poll() is None, self._log()
        write_script(folder / "bin/ssh", f'exec nsenter -t {self._server.pid} -n ssh -F {folder}/config "$@"')
        self.environment = os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TZ": "Asia/Kolkata"}

    def _log(self):
        return (self.folder / "log").read_text()

    def logins(self):
        return self._log().count("Accepted publickey")

    def make_key(self, name, passphrase="", is_allowed=True):
        key = self.folder / name
        run("ssh-keygen", "-qt", "ed25519", "-a", 1, "-N", passphrase, "-f", key)
        with open(self.folder / "authorized_keys", "a") as allowed:
            allowed.write(key.with_suffix(".pub").read_text() if is_allowed else "")
        return key

    def add_host(self, name, database=None, program=f'exec {FPROFCTL} "$@"', port=22, key=None, agent="none"):
        """PROGRAM is the script that is its fprofctl. Returns the name."""
        number = len(self._homes) + 1
        home = self._homes[name] = self.folder / str(number)
        home.mkdir()
        if database:
            (home / "fprof.db").symlink_to(database)
        if program:
            write_script(home / "bin/fprofctl", program)
        with open(self.folder / "config", "a") as config:
            settings = dict(port=port, key=key or self.key, agent=agent, folder=self.folder)
            config.write(CLIENT.format(name=name, number=number, **settings))
        return name

    def home(self, name):
        return self._homes[name]

    def fprofctl(self, *arguments, env={}, **options):
        """It has no terminal, so ssh cannot prompt."""
        options = dict(stdin=subprocess.DEVNULL) | options if "input" not in options else options
        return run(FPROFCTL, *arguments, env=self.environment | env, start_new_session=True, **options)

    def __exit__(self, *_):
        self._server.terminate()
        self._server.wait()
