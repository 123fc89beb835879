"""Measure skcrowd, and print the tables of its manual. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from benchmarks.campaign import audit, dual, duplicates
from benchmarks.fuzz import fuzz
from benchmarks.harness import Bench, markdown
from benchmarks.interfaces import interfaces
from benchmarks.intervals import intervals
from benchmarks.label_errors import label_errors
from benchmarks.labelling import labelling
from benchmarks.language_model import language_model
from benchmarks.learning import aggregation, any_classifier, batches, features, multilabel
from benchmarks.page import page_latency, page_quality
from benchmarks.paper import curve_ends, frontier, policies, shortest_run, switch_point
from benchmarks.real_voters import ablations, real_voters, stopping
from benchmarks.reviews import embeddings, reviews
from benchmarks.solver import solver
from benchmarks.speed import scale, speed
from benchmarks.streaming import streaming

SCREENING = [real_voters, stopping, dual, ablations, reviews, embeddings, audit]
SCREENING += [page_quality, duplicates]
PAPER = [frontier, policies, switch_point, curve_ends, shortest_run]
LEARNING = [aggregation, batches, multilabel, features, any_classifier]
LEARNING += [label_errors, labelling, intervals]
SPEED = [interfaces, speed, solver, scale, streaming, page_latency, language_model]
SUITES = {
    suite.__name__.replace("_", "-"): suite
    for suite in [*SCREENING, *PAPER, *LEARNING, *SPEED, fuzz]
}


def main(arguments=None):
    """Run the suites that the command line names."""
    listing = [f"  {name:16}{suite.__doc__}" for name, suite in SUITES.items()]
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["suites:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE", help="one of those listed below")
    add("--data", type=Path, metavar="FOLDER", help="where the pools are that cannot be downloaded")
    add(
        "--only",
        nargs="+",
        metavar="NAME",
        help="these pools, parsers or tasks, in place of the manual's",
    )
    add("--seeds", type=int, dest="n_seeds", metavar="N", help="how many runs to average")
    add("--jobs", type=int, metavar="N", help="how many processes to use (default: 1)")
    add("--figures", type=Path, metavar="FOLDER", help="where to save figures (default: build)")
    add("--seconds", type=float, help="how long to fuzz each parser (default: 600)")
    options = vars(parser.parse_args(arguments))
    for name in options.pop("suites"):
        for title, table in SUITES[name](Bench(**options)):
            print(f"{name}: {title}\n\n{markdown(table)}\n", flush=True)


if __name__ == "__main__":
    main()
