"""Makes the tables of targets, and compares them with the real things. docs/targets.md says how to call this."""

import argparse
from pathlib import Path

from targets import comparing, measuring, published
from targets.models import backend_cases, case_of, corpus_cases
from targets.oracles import Oracle
from targets.probes import all_probes


def make(name: str, source: list[str]) -> None:
    if name in measuring.HEADERS:
        measuring.measure(name, all_probes())
    elif name in ("coreml", "nnapi"):
        published.write_mobile(name)
    elif len(source) != 2:
        raise SystemExit(f"Give the file of the published table of {name}, and its version.")
    elif name == "tensorrt":
        published.write_tensorrt(Path(source[0]), source[1])
    else:
        published.write_provider(name, Path(source[0]), source[1])


def compare(name: str, files: list[str]) -> None:
    cases = [case_of(Path(each)) for each in files] or [*backend_cases(), *corpus_cases()]
    with Oracle(name) as oracle:
        answers = [oracle.ask(each.model, each.inputs) for each in cases]
        agreement = comparing.agreement_of(name, cases, answers)
        for difference in agreement.differences:
            print("{}: we say {}, and it is {}".format(*difference))
        print(f"{agreement.share:.1%} of {len(cases)} agree, with {len(agreement.false_errors)} false errors")
        for outcome in ("refused", "cpu"):
            needed = [case for case, answer in zip(cases, answers) if answer.outcome == outcome and case.expected]
            repairs = comparing.repairs_of(oracle, needed, outcome)
            print(f"{outcome}: {len(repairs.right)} of {len(needed)} are repaired; wrong: {repairs.wrong}")
            print(f"  miscomputed by the target: {repairs.miscomputed}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("./dev targets", description=__doc__)
    parser.add_argument("job", choices=["make", "compare"])
    parser.add_argument("target")
    parser.add_argument("more", nargs="*", help="a published table and its version, or the models to compare on")
    arguments = parser.parse_args()
    (make if arguments.job == "make" else compare)(arguments.target, arguments.more)
