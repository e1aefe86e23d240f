"""What the workers measured, and whether the libraries agree."""

import dataclasses
from typing import Any

import numpy as np

from benchmarks.libraries import LIBRARIES, OURS
from benchmarks.measure import Measurement
from benchmarks.workloads import WORKLOADS

PASSES = ("forward", "step")
# Not 1, as a bin edge or a level that is all but whole may round either way.
LEAST_AGREEMENT = 0.999
# The largest difference from float32 that counts as equal, for values of about 1.
_TOLERANCES = {"float32": 1e-3, "float16": 1e-2, "bfloat16": 5e-2, "uint8": 1e-3}


@dataclasses.dataclass
class Results:
    # By workload, library and pass.
    measurements: dict[tuple[str, str, str], Measurement] = dataclasses.field(default_factory=dict)
    caveats: dict[tuple[str, str], str] = dataclasses.field(default_factory=dict)
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    errors: list[str] = dataclasses.field(default_factory=list)

    def add(self, library: str, record: dict[str, Any]) -> None:
        workload = record["workload"]
        self.versions[library] = record["version"]
        if "error" in record:
            self.errors.append(f"{library} failed on {workload}: {record['error']}")
            return
        if record["caveat"]:
            self.caveats[workload, library] = record["caveat"]
        for name, fields in record["passes"].items():
            new, earlier = Measurement(**fields), self.get(workload, library, name)
            if earlier is None or new.milliseconds < earlier.milliseconds:
                self.measurements[workload, library, name] = new

    def replace_peaks(self, library: str, record: dict[str, Any]) -> None:
        for name, fields in record.get("passes", {}).items():
            if measurement := self.get(record["workload"], library, name):
                measurement.megabytes = fields["megabytes"]

    def get(self, workload: str, library: str, name: str) -> Measurement | None:
        return self.measurements.get((workload, library, name))

    def agreement(self, workload: str) -> dict[str, float]:
        """Returns, for each peer, the share of sampled values that equal ours in its worse pass."""
        definition = WORKLOADS[workload]
        # No peer runs in 16 bits, so there the peers' results in float32 serve.
        is_rounded = definition.dtype in ("float16", "bfloat16")
        theirs = definition.base.name if definition.base and is_rounded else workload
        tolerance = _TOLERANCES[definition.dtype]
        shares: dict[str, float] = {}
        for library in LIBRARIES:
            for name in PASSES:
                ours, other = self.get(workload, OURS, name), self.get(theirs, library, name)
                if library == OURS or not (ours and ours.sample and other and other.sample):
                    continue
                if theirs == workload or (theirs, library) not in self.caveats:
                    share = np.isclose(ours.sample, other.sample, tolerance, tolerance).mean()
                    shares[library] = min(shares.get(library, 1), float(share))
        return shares

    def faults(self) -> list[str]:
        return self.errors + [
            f"{library} agrees with tf_roiops in only {share:.1%} of {workload}"
            for workload in WORKLOADS
            for library, share in self.agreement(workload).items()
            if share < LEAST_AGREEMENT and (workload, library) not in self.caveats
        ]
