"""Spells a target's table, in the format that docs/targets.md describes."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping

from targets.models import ROOT

FOLDER = ROOT / "src/deploy/targets"
# Each operator has the conditions that its nodes must meet. One that is plainly not taken has this alone.
NEVER = ["false"]
Conditions = Mapping[str, list[str]]


def lines_of(conditions: Conditions, mark: str = "") -> list[str]:
    """Operators with the same conditions share a line."""
    groups = defaultdict(list)
    for op, own in sorted(conditions.items()):
        groups[tuple(own)].append(op)
    lines = []
    for clauses, operators in sorted(groups.items(), key=lambda each: (bool(each[0]), each[1])):
        names = textwrap.fill(mark + ", ".join(operators), 116, subsequent_indent="  ")
        between = ",\n    " if sum(map(len, clauses)) + len(names) > 100 else ", "
        lines.append(
            f"{names}{chr(10) + ' ' if len(between) > 2 else ''} where {between.join(clauses)}" if clauses else names
        )
    return lines


def write(name: str, header: Mapping[str, str], conditions: Conditions, doubts: Conditions | None = None) -> None:
    lines = [f"# Made by `./dev targets make {name}`.", *(f"{key}: {value}" for key, value in header.items()), ""]
    lines += lines_of(conditions) + lines_of(doubts or {}, "? ")
    (FOLDER / f"{name}.onnxtarget").write_text("\n".join(lines) + "\n")
