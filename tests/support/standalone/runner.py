"""Talks to a build of cc/testing/runner.cc."""

import ctypes
import math
import subprocess
import tempfile

import numpy as np

from tests.support.standalone.calls import Tensor, storage_type

MODES = ("default", "deterministic")
KERNELS = (*MODES, "obvious", "obvious, channels first")
ORDERS = ("forward", "reverse", "shuffled", "none")


class _Settings(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int32) for name in ("kernels", "instruction_set", "threads", "order")),
        ("misaligned", ctypes.c_int32),
        ("fill", ctypes.c_int32),
        ("chunk_bytes", ctypes.c_int64),
    )


class Traffic(ctypes.Structure):
    """See cc/testing/traffic.h."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            "launches",
            "threads",
            "sectors",
            "atomics",
            "steps",
            "longest_thread",
            "critical_steps",
            "sorted",
        )
    )

    @property
    def busy_threads(self):
        """How many are at work on average, on a card that has room for all of a launch."""
        return self.steps // max(self.critical_steps, 1)


class _Outcome(ctypes.Structure):
    _fields_ = (
        ("status", ctypes.c_int32),
        ("helpers", ctypes.c_int32),
        ("scratch_bytes", ctypes.c_int64),
        ("traffic", Traffic),
    )


class Runner:
    """If the program dies, the call fails with its report and the next call starts another."""

    def __init__(self, *command):
        self._command = command
        self._start()
        # Of the latest call.
        self.outcome = None

    def cpu(self, call, instruction_set=None, threads=1, misaligned=False):
        index = self.instruction_sets.index(instruction_set or self.instruction_sets[-1])
        return self._run(call, _Settings(0, index, threads, misaligned=misaligned, fill=0xFF))

    def cuda(
        self, call, mode="default", order="forward", misaligned=False, fill=0xFF, chunk_bytes=0
    ):
        settings = _Settings(
            1 + KERNELS.index(mode), 0, 1, ORDERS.index(order), misaligned, fill, chunk_bytes
        )
        return self._run(call, settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        report = self._stop()
        assert self._process.returncode == 0, report

    def _start(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        self.instruction_sets = self._process.stdout.readline().decode().split()
        assert self.instruction_sets, self._stop()

    def _stop(self):
        self._process.communicate()
        with self._log:
            self._log.seek(0)
            return f"exit status {self._process.returncode}\n{self._log.read().decode()}"

    def _run(self, call, settings):
        struct, self.outcome = call.struct(), _Outcome()
        for part in settings, struct, *(tensor.stored for tensor in call.inputs):
            self._process.stdin.write(part)
        self._process.stdin.flush()
        self._read(self.outcome, ctypes.sizeof(self.outcome))
        self._read(struct, ctypes.sizeof(struct))
        struct.check(self.outcome.status)
        results = []
        for result in struct.results[: struct.result_count]:
            name, dtype, shape = result.describe()
            stored = np.empty(math.prod(shape), storage_type(dtype))
            self._read(stored, stored.nbytes)
            results.append(Tensor(name, dtype, stored.reshape(shape)))
        return results

    def _read(self, buffer, size):
        if self._process.stdout.readinto(buffer) != size:
            report = self._stop()
            self._start()
            raise AssertionError(f"the runner died with {report}")
