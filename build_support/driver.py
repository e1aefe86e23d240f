"""What NVIDIA's driver says of this machine."""

import re
import subprocess
from dataclasses import dataclass

# The oldest driver that runs code from each major version of the toolkit.
OLDEST_FOR_TOOLKIT = {12: 525, 13: 580}


@dataclass(frozen=True)
class Driver:
    version: int
    # Of each card, such as 86.
    architectures: list[int]


def find() -> Driver | None:
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        report = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    cards = re.findall(r"^(\d+)[\d.]*, (\d+)\.(\d)$", report, re.MULTILINE)
    if not cards:
        return None
    return Driver(int(cards[0][0]), sorted({int(major + minor) for _, major, minor in cards}))
