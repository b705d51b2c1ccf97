"""The share of samples whose user stack reaches its true root, from a cold start."""

import harness
import loads
import report


def measure(folder, options):
    report.heading("Whole stacks at 99 Hz, % of the samples that have a user stack")
    for name, script in loads.SINGLE.items():
        (folder / name).mkdir()
        database = loads.profile(script, folder / name, cpu_seconds=20 * options.scale, hz=99)
        roots = loads.user_roots(harness.folded(database))
        report.row(f"{name} ({roots.total()} samples)", 100 * loads.whole_share(roots), at_least=99)
        for frame, samples in roots.items():
            if not loads.is_true_root(frame):
                print(f"    {samples} begin with {frame}")
