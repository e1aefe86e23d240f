"""Records outputs and gradients of other libraries, for test_ops.py to replay.

Run it once for each peer, in an environment that has that peer (TensorFlow is not needed):

    python -m tests.peers.ops.record torchvision    # pip install torch torchvision
    python -m tests.peers.ops.record mxnet          # pip install numpy==1.23.5 mxnet==1.9.1
    python -m tests.peers.ops.record openvino       # pip install --no-deps openvino numpy packaging

Each `from_<peer>.py` lists calls in tf_roiops's terms and makes them in the peer's. The result is
`<peer>.npz`: a JSON index, and arrays named `<call>/<argument>`, `<call>/output` and
`<call>/grad_<name>`, all channels last.
"""

import argparse
import importlib
import json
from pathlib import Path

import numpy as np

from tests.peers.ops.inputs import noise


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=["torchvision", "mxnet", "openvino"])
    name = parser.parse_args().peer
    peer = importlib.import_module(f"tests.peers.ops.from_{name}")

    index, stored = [], {}
    for number, (op, arrays, options) in enumerate(peer.calls()):
        output, backward = peer.run(op, arrays, options)
        found = {**arrays, "output": output}
        if backward:
            found["grad_output"] = noise(output.shape, seed=number)
            found.update({f"grad_{k}": x for k, x in backward(found["grad_output"]).items()})
        stored.update({f"{number}/{k}": np.ascontiguousarray(x) for k, x in found.items()})
        index.append({"op": op, "options": options})
    stored["index"] = json.dumps({"version": peer.VERSION, "calls": index})
    np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **stored)


if __name__ == "__main__":
    main()
