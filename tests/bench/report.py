"""The benchmark's table: a figure a row, with its target and verdict."""

COLUMNS = "{:<44}{:>10}{:>10}{:>9}{:>10}  {}"
_verdicts = []


def heading(title, peer=""):
    print(f"\n{title}\n" + COLUMNS.format("", "fprof", peer, "ratio" if peer else "", "target", "").rstrip())


def _text(number):
    return "" if number is None else f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def row(label, ours, peer=None, ratio=None, at_least=None, at_most=None):
    """The target is for the ratio if there is one, and else for fprof's own figure."""
    judged = ours if ratio is None else ratio
    target = verdict = ""
    if at_least is not None or at_most is not None:
        target, met = (
            (f"<= {at_most}", judged <= at_most) if at_most is not None else (f">= {at_least}", judged >= at_least)
        )
        verdict = "met" if met else "MISSED"
        _verdicts.append(met)
    print(COLUMNS.format(label, _text(ours), _text(peer), _text(ratio), target, verdict).rstrip(), flush=True)


def finish():
    """Prints the totals and returns the exit status."""
    print(f"\n{sum(_verdicts)} of {len(_verdicts)} targets met")
    return not all(_verdicts)
