"""fprof on arm64, with signed return addresses. Run by tests/vm/arm64."""

import json

import pytest

import arm64_image
import harness
import image
from guest import Guest

BUILD = harness.ROOT / "build-arm64"
SCRIPT = """
grep -q paca /proc/cpuinfo
# Under emulation the first naming can take longer than a query waits for it.
stacks_of() {
    while fprofctl status -i live.db | grep -q 'not answering'; do :; done
    fprofctl export -i live.db --pid $1 --format folded
}
fprofd --db live.db -F 199 --ready-fd 3 3>ready &
until [ -s ready ]; do kill -0 $!; sleep 0.1; done
./frames 1 & wait $!
stacks_of $! >frames.folded
./deep_recursion 1000 & sleep 2; kill $!
stacks_of $! >recursion.folded
./goroutines & sleep 2; kill $!
stacks_of $! >go.folded
fprofctl record -F 199 -o debian.db -- dash -ec '
    for i in $(seq 40); do /bin/true; done
    sqlite3 :memory: "with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) select sum(i) from n"
    python3 -c "sum(len(str(i)) for i in range(1500000))"'
fprofctl export -i debian.db --format folded >debian.folded
fprofctl flat -i live.db --since 10m --by line --format json >lines.json
"""
GO_SOURCE = """package main

//go:noinline
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func main() { for { fib(30) } }
"""


@pytest.fixture(scope="module")
def files(root, tmp_path_factory):
    sysroot = arm64_image.cached() / "root"
    toolchain = ["--toolchain", harness.ROOT / "packaging/arm64.cmake", f"-DCMAKE_SYSROOT={sysroot}"]
    harness.run("cmake", "-S", harness.ROOT, "-B", BUILD, "-G", "Ninja", "-DFPROF_WERROR=ON", *toolchain)
    harness.run("cmake", "--build", BUILD, timeout=900)
    flags = ["--target=aarch64-linux-gnu", f"--sysroot={sysroot}", "-fuse-ld=lld", "-fomit-frame-pointer"]
    flags += ["-mbranch-protection=standard"]
    programs = [harness.workload(source, *flags, compiler="clang") for source in ("frames.c", "deep_recursion.c")]
    folder = tmp_path_factory.mktemp("go")
    (folder / "goroutines.go").write_text(GO_SOURCE)
    go = ["env", "-i", "GOARCH=arm64", f"GOCACHE={folder}/cache", "/usr/lib/go/bin/go"]
    harness.run(*go, "build", "-ldflags=-s -w", "goroutines.go", cwd=folder)
    return {f"/root/{path.name}": path for path in [*programs, folder / "goroutines"]} | {
        "/usr/local/bin": BUILD / "bin"
    }


@pytest.fixture(scope="module", params=image.KERNELS)
def outputs(request, files):
    with Guest(request.param, "arm64") as guest:
        guest.run(SCRIPT, files, timeout=900)
        folded = {name: guest.read(f"/root/{name}.folded") for name in ("frames", "recursion", "go", "debian")}
        return {name: user_stacks(text) for name, text in folded.items()} | {"lines": guest.read("/root/lines.json")}


def user_stacks(text):
    stacks = harness.parse_folded(text)
    stacks = [(tuple(frame for frame in frames if not frame.endswith("_[k]")), count) for frames, count in stacks]
    return [(frames, count) for frames, count in stacks if frames]


def whole_share(stacks):
    return harness.count(stacks, lambda frames: frames[0] not in ("[incomplete]", "[truncated]")) / harness.count(
        stacks
    )


@pytest.mark.parametrize(
    "leaf, callers",
    [
        ("spin", [("thread_main",), ("_start", "main", "interrupted", "handler")]),
        ("frameless", [("_start", "main", "calls_frameless")]),
        ("__kernel_clock_gettime", [("_start", "main", "reads_clock", "clock_gettime")]),
    ],
)
def test_callers_are_true(outputs, leaf, callers):
    stacks = [(frames, count) for frames, count in outputs["frames"] if leaf in frames]
    assert whole_share(stacks) >= 0.99
    for chain in callers:
        assert harness.count(stacks, lambda frames: [name for name in frames if name in chain] == list(chain)) >= 30


def test_deep_recursion_is_whole(outputs):
    stacks = outputs["recursion"]
    assert harness.count(stacks, lambda frames: frames[0] == "_start" and len(frames) > 1000) > 0.8 * harness.count(
        stacks
    )


def test_stripped_go(outputs):
    chain = ("runtime.goexit", "runtime.main", "main.main", "main.fib")
    assert harness.count(outputs["go"], lambda frames: frames[:4] == chain) > 0.8 * harness.count(outputs["go"])


def test_debians_programs_are_whole(outputs):
    assert whole_share(outputs["debian"]) >= 0.99, [frames for frames, _ in outputs["debian"] if frames[0][0] == "["]


def test_lines(outputs):
    assert any(row["function"] == "frameless" and row["line"] for row in json.loads(outputs["lines"])["rows"])


def test_python_frames(outputs):
    assert harness.count(outputs["debian"], lambda frames: "<module>" in frames and "<genexpr>" in frames) > 20
