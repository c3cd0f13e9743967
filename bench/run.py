"""Times blazarr beside its peers, and exits with 1 if a target is missed. See README.md."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

import analysis
import archives
import batches
import chart
import disk
import engines
import frames
import growth
import hierarchy
import images
import interpolation
import link
import measured
import memory
import overhead
import points
import remote
import report
import results
import streaming
import threads
import training
import under_parcels
import under_xarray
import variety
import workloads
from datasets import SCRATCH
from results import Benchmark, Figures

BENCHMARKS: list[Benchmark] = [
    *analysis.WORKLOADS,
    *under_parcels.WORKLOADS,
    *training.WORKLOADS,
    *images.WORKLOADS,
    *link.WORKLOADS,
    *measured.WORKLOADS,
    *workloads.WORKLOADS,
    *frames.WORKLOADS,
    *batches.WORKLOADS,
    *variety.WORKLOADS,
    *disk.WORKLOADS,
    *remote.WORKLOADS,
    *interpolation.WORKLOADS,
    *under_xarray.WORKLOADS,
    *archives.WORKLOADS,
    *memory.WORKLOADS,
    *threads.WORKLOADS,
    *growth.WORKLOADS,
    *points.WORKLOADS,
    *streaming.WORKLOADS,
    *overhead.WORKLOADS,
    *hierarchy.WORKLOADS,
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("prefixes", nargs="*", metavar="PREFIX", help="of workloads' names (default: all)")
    add("--list", action="store_true", help="print the names, and stop")
    add("--rounds", type=int, metavar="N", help="at least N rounds, or with 1, only one")
    others = [name for name in engines.installed() if name != "blazarr"]
    add("--without", action="append", default=[], choices=others, help="then nothing is saved")
    add("--saved", action="store_true", help="measure nothing, and use the saved results")
    add("--markdown", action="store_true", help="also print the results as tables")
    add("--publish", action="store_true", help="write all saved results to docs/")
    add(
        "--results", type=Path, default=results.RESULTS, metavar="FILE", help="where they are saved"
    )
    args = parser.parse_args()
    for prefix in args.prefixes:
        if not any(benchmark.name.startswith(prefix) for benchmark in BENCHMARKS):
            parser.error(f"no workload's name starts with {prefix!r}: see --list")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if args.without and (args.publish or args.saved):
        parser.error("saved results have every engine, so --without does not apply")
    return args


def measure(chosen: list[Benchmark], args: argparse.Namespace) -> dict[str, Figures]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    entrants = {name: e for name, e in engines.installed().items() if name not in args.without}
    origin = {"setup": results.describe_setup(), "commit": results.describe_commit()}
    found = {}
    for benchmark in chosen:
        start = time.monotonic()
        try:
            figures = benchmark.measure(entrants, args.rounds)
        except engines.Unable as reason:
            print(f"{benchmark.name} cannot be measured here: {reason}", flush=True)
            continue
        found[benchmark.name] = {**figures, **origin, "took": time.monotonic() - start}
        report.print_lines(benchmark, figures)
        if not args.without:
            results.save(args.results, benchmark.name, found[benchmark.name])
    return found


def main() -> int:
    args = parse_arguments()
    chosen = [b for b in BENCHMARKS if b.name.startswith(tuple(args.prefixes or [""]))]
    if args.list:
        print(*(benchmark.name for benchmark in chosen), sep="\n")
        return 0
    if args.saved:
        figures = results.load(args.results)
        for benchmark in chosen:
            if benchmark.name in figures:
                report.print_lines(benchmark, figures[benchmark.name])
    else:
        figures = measure(chosen, args)
    outcome = report.Outcome(chosen, figures)
    if args.markdown:
        print(f"\n{outcome.markdown()}\n")
    is_whole_run = not (args.prefixes or args.without or args.saved or args.rounds)
    if outcome.rows and (args.publish or is_whole_run):
        everything = report.Outcome(BENCHMARKS, results.load(args.results))
        report.publish(everything)
        chart.publish(everything)
    print(outcome.verdict())
    return int(bool(outcome.missed or outcome.unmeasured))


if __name__ == "__main__":
    sys.exit(main())
