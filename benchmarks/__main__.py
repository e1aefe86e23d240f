"""Times tf_roiops on the CPU beside other installed libraries, and prints Markdown tables.

Exits with status 1 if a library fails, or if another library's results differ from ours.
"""

import argparse
import fnmatch
import itertools
import os
import platform
import shutil
import sys
from pathlib import Path

from benchmarks.libraries import LIBRARIES, threads
from benchmarks.report import report, times_as_json
from benchmarks.results import Results
from benchmarks.runner import Settings, find_interpreters, run_library
from benchmarks.workloads import SUITES, Workload


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--suite", nargs="+", choices=SUITES, default=list(SUITES), help="default: all")
    add("--workload", nargs="+", default=["*"], help="names, or patterns such as 'box_head/*'")
    add("--library", nargs="+", choices=LIBRARIES, help="default: all that are installed")
    add(
        "--python",
        nargs="+",
        action="extend",
        default=[],
        help="other interpreters to look for libraries in, as some cannot share ours",
    )
    add("--huge-pages", action="store_true", help="have malloc ask for them, in every library")
    add("--warm-memory", action="store_true", help="as that, and have malloc keep what is freed")
    add("--threads", type=int, default=threads(), help="processors to use (default: %(default)s)")
    add("--seconds", type=float, default=0.4, help="time for each figure (default: %(default)s)")
    add("--rounds", type=int, default=1, help="run everything this often, and keep the best times")
    add("--json", type=Path, help="also write the times to this file")
    add("--list", action="store_true", help="name the selected workloads and stop")
    return parser


def _select(suites: list[str], patterns: list[str]) -> dict[str, list[Workload]]:
    names = [workload.name for suite in suites for workload in SUITES[suite]]
    chosen = set()
    for pattern in patterns:
        if not (matches := fnmatch.filter(names, pattern)):
            sys.exit(f"No workload of {', '.join(suites)} matches {pattern!r}. See --list.")
        chosen.update(matches)
    selected = {suite: [w for w in SUITES[suite] if w.name in chosen] for suite in suites}
    return {suite: workloads for suite, workloads in selected.items() if workloads}


def _interpreter(name: str) -> str:
    # Not resolved, as a virtual environment's interpreter is a link to one outside it.
    return os.path.abspath(shutil.which(name) or sys.exit(f"--python: cannot run {name}."))


def _has_huge_pages() -> bool:
    switch = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    libc, version = platform.libc_ver()
    has_tunable = libc == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 35)
    return has_tunable and switch.exists() and "[never]" not in switch.read_text()


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    suites = _select(options.suite, options.workload)
    if options.list:
        for suite, workloads in suites.items():
            print(f"{suite}: {' '.join(workload.name for workload in workloads)}")
        return 0
    if not 1 <= options.threads <= threads():
        sys.exit(f"--threads must be from 1 to {threads()}, got {options.threads}.")
    allocator = "warm" if options.warm_memory else "huge" if options.huge_pages else "default"
    if allocator != "default" and not _has_huge_pages():
        sys.exit("Huge pages need glibc 2.35 and transparent huge pages enabled in the kernel.")
    homes = find_interpreters([sys.executable, *map(_interpreter, options.python)])
    if missing := [name for name in options.library or LIBRARIES if name not in homes]:
        message = (
            f"Not installed: {', '.join(missing)}. Use --python to look in other environments."
        )
        if options.library:
            sys.exit(message)
        print(message, file=sys.stderr)

    settings, results = Settings(options.seconds, allocator, options.threads), Results()
    for number, (name, library) in itertools.product(range(options.rounds), LIBRARIES.items()):
        if name in (options.library or homes):
            # A workload may be in two suites, and is measured once.
            jobs = {w.name: w for suite in library.suites for w in suites.get(suite, [])}
            is_last = number == options.rounds - 1
            run_library(name, homes[name], list(jobs.values()), settings, results, is_last)
    print(report(suites, results, settings))
    if options.json:
        options.json.write_text(times_as_json(results, settings))
    faults = results.faults()
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
