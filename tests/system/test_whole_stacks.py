"""From a cold start, stacks of Debian's own programs, which have no frame pointers, reach their true root."""

import pytest

import harness
import loads


@pytest.mark.parametrize("name", loads.SINGLE)
def test_stacks_are_whole(root, tmp_path, name):
    database = loads.profile(loads.SINGLE[name], tmp_path, cpu_seconds=3, hz=499)
    roots = loads.user_roots(harness.folded(database))
    assert roots.total() >= 300
    assert loads.whole_share(roots) >= 0.99, roots
