"""The Arm compiler keeps the inner loops in vector registers, as their assembly shows."""

import functools
import re
import subprocess

import pytest

from build_support import libraries, settings

pytestmark = pytest.mark.extended

PROBES = "tests/backends/neon/probes.cc"
# A move of one lane or to an integer register, or arithmetic on one number.
ONE_LANE = re.compile(r"(ins|[us]mov|fmov [wx]|fmov [sd]\d+, [wx]|(mul|fadd|fcvtzs|scvtf) [sdwx])")
SPILL = re.compile(r"(ld|st)u?[rp] q.*\[sp")


@functools.cache
def assembly(source: str) -> dict[str, list[str]]:
    """Returns the labels and instructions of each function, compiled with the package's flags."""
    flags = [*settings.sources()["COMPILE_FLAGS"], *libraries.simd_variants("aarch64")["baseline"]]
    command = ["aarch64-linux-gnu-g++", *flags, "-I.", "-S", source, "-o", "-"]
    text = subprocess.check_output(command, cwd=settings.ROOT, text=True)
    functions = re.findall(r"^(\w+):$(.*?)\.cfi_endproc", text, re.MULTILINE | re.DOTALL)
    return {name: [" ".join(x.split()) for x in body.splitlines()] for name, body in functions}


def straight_loops(lines: list[str]) -> list[list[str]]:
    """Returns the loops that have no label inside."""
    blocks = re.findall(
        r"^(\.L\d+):\n((?:(?!\.L\d+:).*\n)*?)(?:b\w\w|cbn?z \w+,) \1$",
        "\n".join(lines),
        re.MULTILINE,
    )
    return [body.splitlines() for _, body in blocks]


@pytest.mark.parametrize(
    "name", re.findall(r" (\w+)\(.*\) {", (settings.ROOT / PROBES).read_text())
)
def test_a_vector_operation_does_not_go_lane_by_lane(name: str) -> None:
    assert list(filter(ONE_LANE.match, assembly(PROBES)[name])) == []


@pytest.mark.parametrize("source", ["cc/cpu/simd/matrix.cc", "cc/correlation/cpu/simd/products.cc"])
def test_the_sums_of_a_product_stay_in_registers(source: str) -> None:
    loops = [loop for lines in assembly(source).values() for loop in straight_loops(lines)]
    sums = [{x.split()[1] for x in loop if x.startswith("fmla")} for loop in loops]
    assert max(map(len, sums)) >= 24
    assert [
        x for loop, used in zip(loops, sums, strict=True) if used for x in loop if SPILL.match(x)
    ] == []
