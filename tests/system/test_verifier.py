"""This kernel accepts every BPF program, from either compiler. Nothing is attached, so nothing is sampled."""

import shlex

import pytest

import harness
import verifier


@pytest.mark.parametrize("compiler", verifier.LOADERS)
def test_every_program_loads(root, compiler):
    script = verifier.SCRIPT.format(loader=shlex.quote(str(verifier.LOADERS[compiler])))
    verifier.assert_all_loaded(verifier.instruction_counts(harness.run("sh", "-ec", script).stdout))


def test_the_other_programs_are_the_other_compilers():
    """Its loader would link just as well with the usual programs in it."""
    programs = verifier.LOADERS["clang-19"].with_name("sampler.o").read_bytes()
    assert programs in verifier.LOADERS["clang-19"].read_bytes()
