"""Runs one library's calls from docs/migration.md, and stores the results for test_migration.py.

Run `python -m tests.peers.migration.record PEER`, in an environment of the peer's own:

    torchvision   pip install torch torchvision
    pytorch       the same
    pillow        pip install numpy pillow
    opencv        pip install opencv-python-headless
    tf_image      pip install tensorflow
    detectron2    from conda-forge: "detectron2=0.6=cpu*"
    mmcv          from conda-forge: "mmcv=2.2.0=cpu*"; pip install --no-deps opencv-python-headless
    mxnet         pip install numpy==1.23.5 mxnet
    paddle        pip install paddlepaddle setuptools
    chainer       pip install numpy==1.23.5 setuptools==65.5.0 wheel six,
                  then pip install --no-build-isolation chainer
    onnx          pip install onnx onnxruntime
    keras_hub     pip install tensorflow keras-hub
    model_garden  pip install tensorflow tf_keras, then pip install --no-deps tf-models-official and
                  empty its official/vision/__init__.py, which imports all the rest
"""

import sys
from pathlib import Path

import numpy as np

from . import inputs, page, peers


def to_numpy(tensor):
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    if hasattr(tensor, "asnumpy"):
        return tensor.asnumpy()
    return np.asarray(
        tensor.numpy() if hasattr(tensor, "numpy") else getattr(tensor, "array", tensor)
    )


def main(peer):
    version, tensor, functions = getattr(peers, peer)()
    stored = {"version": str(version)}
    for call in (row.theirs for row in page.rows() if row.peer == peer):
        results = [eval(call, {**functions, **inputs.names(tensor, r)}) for r in inputs.RATIOS]
        stored[call] = np.stack([to_numpy(result) for result in results])
    np.savez_compressed(Path(__file__).with_name(f"{peer}.npz"), **stored)


if __name__ == "__main__":
    main(sys.argv[1])
