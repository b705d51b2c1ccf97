"""Includes point one way: a folder may include itself and the layers below it, and nothing else."""

import re

import pytest

from harness import ROOT

CLI_MIDDLE = {"cli/render", "cli/formats", "cli/analysis", "schema", "common"}
CLI_TOP = {"cli", "cli/commands", "cli/web", "cli/top", "cli/push"} | CLI_MIDDLE
MAY_INCLUDE = {
    "common": set(),
    "bpf": set(),
    "schema": {"common"},
    "daemon": {"bpf", "schema", "common"},
    "cli/analysis": {"schema", "common"},
    "cli/render": CLI_MIDDLE,
    "cli/formats": CLI_MIDDLE,
    "cli/commands": CLI_TOP,
    "cli/web": CLI_TOP,
    "cli/top": CLI_TOP,
    "cli/push": CLI_TOP,
    "cli": CLI_TOP,
}
# A library that has one user, by the start of its headers' names.
ONLY_IN = {"bpf/libbpf": "daemon/capture", "bpf/bpf.h": "daemon/capture", "sqlite3": "schema"}
ONLY_IN |= {"event2/": "cli/web", "curses": "cli/top", "curl/": "cli/push"}
SOURCES = sorted(path for folder in MAY_INCLUDE if "/" not in folder for path in (ROOT / folder).rglob("*.[ch]"))


def layer_of(path):
    folder = "/".join(path.relative_to(ROOT).parent.parts[:2])
    return folder if folder.startswith("cli") else folder.partition("/")[0]


def includes(path):
    return re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text(), re.MULTILINE)


def test_includes_point_one_way():
    crossings = {
        (str(source.relative_to(ROOT)), layer_of(source), layer_of(header.resolve()))
        for source in SOURCES
        for name in includes(source)
        for header in (source.parent / name, ROOT / name)
        if header.is_file()
    }
    assert crossings
    assert not [(name, used) for name, layer, used in crossings if used not in MAY_INCLUDE[layer] | {layer}]


@pytest.mark.parametrize("library", ONLY_IN)
def test_library_has_one_user(library):
    users = [source for source in SOURCES if any(name.startswith(library) for name in includes(source))]
    assert not [source for source in users if not source.is_relative_to(ROOT / ONLY_IN[library])]
