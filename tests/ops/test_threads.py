"""Results do not depend on the run or on the size of the thread pool.

The pool's size is fixed when TensorFlow starts, so this file also runs as a script, once per size.
"""

import hashlib
import json
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.support import cases, harness
from tests.support.processes import start_python

THREAD_COUNTS = (1, 5)


def digests(named_cases, dtypes=("float32", "bfloat16")):
    """Hashes the output and each gradient, keyed so that a difference says where it is."""
    found = {}
    for name, case in named_cases.items():
        for dtype in dtypes:
            function, tensors = harness.function_of(case), harness.tensors_of(case, dtype)
            # Values with all their bits, so that a change in the order of a sum shows.
            grad_output = np.random.default_rng(0).standard_normal(function(**tensors).shape)
            output, gradients = harness.run(function, tensors, case.differentiable, grad_output)
            for what, arrays in ({"output": output} | gradients).items():
                data = b"".join(array.tobytes() for array in tf.nest.flatten(arrays))
                found[f"{name} {dtype} {what}"] = hashlib.sha256(data).hexdigest()
    return found


@pytest.fixture(scope="module")
def digests_by_thread_count():
    processes = {count: start_python("-m", __name__, str(count)) for count in THREAD_COUNTS}
    streams = {count: process.communicate() for count, process in processes.items()}
    for count, process in processes.items():
        assert process.returncode == 0, streams[count][1]
    return {count: json.loads(out.splitlines()[-1]) for count, (out, _) in streams.items()}


@pytest.mark.extended
@pytest.mark.parametrize("count", THREAD_COUNTS[1:])
@pytest.mark.parametrize("op", cases.OPS)
def test_many_threads_give_the_bits_that_one_gives(op, count, digests_by_thread_count):
    assert digests_by_thread_count[count][op] == digests_by_thread_count[1][op]


@pytest.fixture
def determinism(device):
    """A GPU promises equal bits only on request; the CPU needs none."""
    from tensorflow.python.framework import config

    if device == "gpu":
        config.enable_op_determinism()
    yield
    config.disable_op_determinism()


@pytest.mark.parametrize("op", cases.OPS)
def test_a_second_run_gives_the_same_bits(op, determinism):
    large = {"large0": cases.get(op, "large0")}
    assert digests(large) == digests(large)


def _shared_among_threads(op):
    named = {name: cases.get(op, name) for name in cases.names(op)[-1:]}
    return named | {"repeated rows": cases.for_several_threads(op)[0]}


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(int(sys.argv[1]))
    print(json.dumps({op: digests(_shared_among_threads(op)) for op in cases.OPS}))
