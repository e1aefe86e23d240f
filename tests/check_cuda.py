"""Builds, checks and times the CUDA kernels on a card. Needs nvcc, PyTorch, torchvision and JAX."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import torch
import torchvision

from build_support import cuda
from build_support.settings import BuildError
from tests.backends.card import checks
from tests.backends.card import race as card_race
from tests.backends.card.device import Card

ROOT = Path(__file__).resolve().parent.parent


def reference(card, arguments):
    card.poison = not arguments.no_poison
    passed = failed = 0
    for title, check in checks.listed(card, arguments.quick):
        if arguments.match not in title:
            continue
        try:
            check()
            passed += 1
        except AssertionError as error:
            failed += 1
            print(f"FAILED {title}: {error}")
    print(f"{passed} passed, {failed} failed")
    return passed > 0 and not failed


def sanitizer(card, arguments):
    """Our kernels have no shared memory, which racecheck is for. synccheck covers the warp sums."""
    child = [sys.executable, __file__, "reference", "--quick", "--no-poison"]
    child += ["--match", arguments.match]
    if card.rehearsal:
        print("A rehearsal runs the checks, but not under compute-sanitizer.")
        return subprocess.run([*child, "--rehearse"]).returncode == 0
    beside_nvcc = Path(cuda.find()[0].nvcc).resolve().with_name("compute-sanitizer")
    program = shutil.which(beside_nvcc) or shutil.which("compute-sanitizer")
    if not program:
        print("compute-sanitizer is neither beside nvcc nor on PATH.")
        return False
    # In PyTorch's pool of memory, a read past one tensor would land in another.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    commands = [
        [program, "--error-exitcode=1", f"--tool={x}"]
        for x in ("memcheck", "initcheck", "synccheck")
    ]
    return not sum(subprocess.run(x + child, env=environment).returncode != 0 for x in commands)


def jax(card, arguments):
    """Builds the package apart from the checkout's own, which may be for another interpreter."""
    package = ROOT / ".build" / "card-package"
    build = [sys.executable, "setup.py", "--quiet", "build", f"--build-lib={package}"]
    environment = os.environ | ({} if card.rehearsal else {"TF_ROIOPS_CUDA": "1"})
    if subprocess.run(build, cwd=ROOT, env=environment).returncode:
        return False
    child = [sys.executable, "-m", "tests.backends.card.through_jax"]
    child += ["cpu" if card.rehearsal else "gpu", "--match", arguments.match]
    child += ["--quick"] * arguments.quick
    # PyTorch holds some of the card's memory.
    environment |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    environment |= {"KERAS_BACKEND": "jax", "PYTHONPATH": str(ROOT)}
    return not sum(
        subprocess.run(child, cwd=package, env=environment | {"XLA_FLAGS": flags}).returncode != 0
        for flags in ("", "--xla_gpu_deterministic_ops=true")
    )


def race(card, arguments):
    card.poison = False
    print("Milliseconds, ours / torchvision's (speed-up). A step is forward and backward.\n")
    print("| Workload | Forward | Step | Deterministic step | Difference |\n|---|---|---|---|---|")
    verdicts = []
    for workload in card_race.workloads(card.rehearsal):
        if arguments.match not in workload.name:
            continue
        entry = card_race.prepare(card, workload)
        verdicts.append(card_race.agrees(workload, entry))
        difference = f"{entry.difference:.1e}"
        forward = _times(card, entry.forward, entry.peer_forward)
        step = _times(card, entry.step, entry.peer_step)
        ordered = _times(card, entry.deterministic_step, None)
        verdict = "" if verdicts[-1] else " FAILED"
        print(f"| {workload.name} | {forward} | {step} | {ordered} | {difference}{verdict} |")
    return bool(verdicts) and all(verdicts)


def _times(card, ours, theirs):
    own = card_race.milliseconds(card, ours)
    if theirs is None:
        return f"{own:.3f}"
    other = card_race.milliseconds(card, theirs)
    return f"{own:.3f} / {other:.3f} ({other / own:.1f}x)"


STAGES = {stage.__name__: stage for stage in (reference, jax, race, sanitizer)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", nargs="?", choices=STAGES, help="run only this one")
    parser.add_argument(
        "--match", default="", help="only checks and workloads with this in the name"
    )
    parser.add_argument("--quick", action="store_true", help="only a few cases for each op")
    parser.add_argument("--no-poison", action="store_true", help="do not fill buffers with NaN")
    parser.add_argument("--rehearse", action="store_true", help="on the host, with tiny workloads")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    has_card = not arguments.rehearse and torch.cuda.is_available()
    if has_card:
        os.environ.setdefault(
            "TF_ROIOPS_CUDA_ARCHS", "{}{}".format(*torch.cuda.get_device_capability())
        )
    try:
        card = Card(arguments.rehearse)
    except BuildError as error:
        sys.exit(str(error))
    if not (has_card or arguments.rehearse):
        sys.exit("The kernels built and loaded, but PyTorch sees no GPU. --rehearse needs none.")
    device = torch.cuda.get_device_name() if has_card else "A rehearsal, whose times mean nothing"
    print(f"{device}; torch {torch.__version__}, torchvision {torchvision.__version__}")

    failed = []
    for name in [arguments.stage] if arguments.stage else STAGES:
        print(f"\n== {name}")
        if not STAGES[name](card, arguments):
            failed.append(name)
    sys.exit(f"\nFailed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
