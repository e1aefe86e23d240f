"""Times KerasHub's detectors before and after the swaps of docs/keras_hub.md.

    KERAS_BACKEND=jax python -m benchmarks.keras_hub [parts] [retinanet] [d_fine]

The first two groups are the default. Both sides are compiled with XLA. The weights are random, and
nothing is downloaded.
"""

import contextlib
import re
import sys
import tempfile
import time
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import keras_hub
import numpy as np
from keras_hub.src.models.d_fine import d_fine_utils

PAGE = Path(__file__).parents[1] / "docs" / "keras_hub.md"
CLASSES = 80
# A row's title, then KerasHub's call and ours.
Row = tuple[str, Callable[[], Any], Callable[[], Any]]


def run_page(folder: Path) -> Any:
    """Returns what the page's code defines. AutoGraph reads that code from a file in `folder`."""
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    (file := folder / "swaps.py").write_text(code)
    page = types.ModuleType("swaps")
    exec(compile(code, file, "exec"), vars(page))
    return page


@contextlib.contextmanager
def quick_initializers() -> Iterator[None]:
    """Draws weights with NumPy, since JAX would compile its generator for each of their shapes."""
    if keras.backend.backend() != "jax":
        yield
        return
    rng = np.random.default_rng(0)

    def normal(key: Any, shape: Any, dtype: str, **bounds: float) -> Any:
        return rng.standard_normal(shape).clip(-2, 2).astype(dtype)

    def uniform(key: Any, shape: Any, dtype: str, minval: float, maxval: float) -> Any:
        return rng.uniform(minval, maxval, shape).astype(dtype)

    with mock.patch.multiple("jax.random", normal=normal, truncated_normal=normal, uniform=uniform):
        yield


def retinanet(side: int, classes: int, *, tiny: bool = False) -> Any:
    """Has the shape of the ResNet-50 presets, unless it is `tiny`."""
    shape = (side, side, 3)
    trunk = keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[7],
        stackwise_num_filters=[64, 4] if tiny else [64, 128, 256, 512],
        stackwise_num_blocks=[1, 1] if tiny else [3, 4, 6, 3],
        stackwise_num_strides=[1, 2] if tiny else [1, 2, 2, 2],
        block_type="basic_block" if tiny else "bottleneck_block",
    )
    backbone = keras_hub.models.RetinaNetBackbone(
        trunk, min_level=3, max_level=3 if tiny else 7, use_p5=False, image_shape=shape
    )
    model = keras_hub.models.RetinaNetObjectDetector(
        backbone, classes, "yxyx", pre_logits_num_conv_layers=1 if tiny else 4
    )
    for weight in model.box_head.weights[-2:]:  # They would move most boxes off the image.
        weight.assign(0.01 * weight.numpy())
    return model


def d_fine(side: int, classes: int, queries: int, *, tiny: bool = False) -> Any:
    """Has the shape of D-FINE's smallest model, unless it is `tiny`."""
    # A stage is its three widths, its blocks, the layers of a block, and its kernel's size.
    stages = [[16, 16, 64, 1, 3, 3], [64, 32, 256, 1, 3, 3]]
    stages += [[256, 64, 512, 2, 3, 5], [512, 128, 1024, 1, 3, 5]]
    stages = [[16, 4, 8, 1, 1, 3], [8, 4, 8, 1, 1, 3]] if tiny else stages
    count, width, heads = len(stages), 8 if tiny else 128, 2 if tiny else 8
    common = {
        "image_shape": (side, side, 3),
        "out_features": [f"stage{count - 1}", f"stage{count}"],
    }
    trunk = keras_hub.models.HGNetV2Backbone(
        stem_channels=[3, 16, 16],
        stackwise_stage_filters=stages,
        apply_downsample=[False, True, True, True][:count],
        use_lightweight_conv_block=[False, False, True, True][:count],
        depths=[stage[3] for stage in stages],
        hidden_sizes=[stage[2] for stage in stages],
        embedding_size=16,
        use_learnable_affine_block=not tiny,
        hidden_act="relu",
        **common,
    )
    backbone = keras_hub.models.DFineBackbone(
        trunk,
        anchor_image_size=(side, side),
        feat_strides=[2**count, 2 ** (count + 1)],
        num_feature_levels=2,
        encoder_in_channels=[stage[2] for stage in stages[-2:]],
        encoder_hidden_dim=width,
        encoder_ffn_dim=4 * width,
        encode_proj_layers=[1],
        num_encoder_layers=1,
        num_attention_heads=heads,
        hidden_expansion=0.5 if tiny else 0.34,
        depth_multiplier=0.1 if tiny else 0.5,
        hidden_dim=width,
        decoder_in_channels=[width, width],
        decoder_ffn_dim=4 * width,
        decoder_attention_heads=heads,
        decoder_n_points=[3, 2] if tiny else [6, 6],
        num_decoder_layers=1 if tiny else 3,
        lqe_hidden_dim=width // 2,
        num_lqe_layers=2,
        num_queries=queries,
        num_labels=classes,
        num_denoising=0,
        learn_initial_query=False,
        eval_idx=-1,
        seed=0,
        **common,
    )
    rng = np.random.default_rng(0)
    for weight in backbone.trainable_weights:
        # The heads start at zero and would hide the attention. A tiny model's scores would tie.
        if tiny or not np.any(weight.numpy()):
            weight.assign(weight.numpy() + rng.normal(0, 0.1 if tiny else 0.05, weight.shape))
    return keras_hub.models.DFineObjectDetector(backbone, classes)


def targets(batch: int, count: int, classes: int) -> dict[str, Any]:
    """D-FINE's loss takes centres and sizes, as fractions of the image."""
    rng = np.random.default_rng(0)
    boxes = rng.uniform([0.2, 0.2, 0.1, 0.1], [0.8, 0.8, 0.4, 0.4], (batch, count, 4))
    labels = rng.integers(classes, size=(batch, count))
    return {"boxes": boxes.astype("float32"), "labels": labels.astype("int32")}


def compiled(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    """Returns a call of `function` under XLA, which waits for its results."""
    if keras.backend.backend() == "jax":
        import jax

        fused = jax.jit(function)
    else:
        import tensorflow as tf

        fused = tf.function(function, jit_compile=True, autograph=False)
    tensors = [keras.ops.convert_to_tensor(array, "float32") for array in arrays]
    return lambda: keras.tree.map_structure(np.asarray, fused(*tensors))


def parts(page: Any) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    count = 120_087  # RetinaNet's anchors on an image of 800 x 800.
    corners = rng.uniform(0, 700, (1, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(20, 100, corners.shape)], -1)
    layers = keras_hub.layers.NonMaxSuppression, page.FastSuppression
    for mean in -3.3, -4.5:
        logits = rng.standard_normal((1, count, CLASSES), "float32") + mean
        theirs, ours = (compiled(layer("yxyx", True), boxes, logits) for layer in layers)
        yield f"Suppression, {np.sum(logits.max(-1) > 0):,} boxes above the threshold", theirs, ours

    shapes, points = [(40, 40), (20, 20)], [6, 6]
    values = rng.normal(size=(1, 2000, 8, 16))
    samples = rng.random((1, 300, 8, 12, 2)), rng.random((1, 300, 8, 12))

    def attention(core: Callable[..., Any]) -> Callable[[], Any]:
        options = points, [1600, 400], shapes, 2, 300, "default"
        return compiled(lambda x, *rest: core(x, None, *rest, *options), values, *samples)

    theirs = attention(d_fine_utils.multi_scale_deformable_attention_v2)
    yield "Attention", theirs, attention(page.attend)

    costs = np.where(np.arange(300) < 10, rng.uniform(0, 10, (300, 300)), 1e9)
    solvers = d_fine_utils.hungarian_assignment, page.assign
    theirs, ours = (compiled(lambda x, solve=solve: solve(x, 300), costs) for solve in solvers)
    yield "Matching", theirs, ours


def detector(model: Any, side: int) -> Callable[[], Any]:
    """Returns a call that does `predict`'s work on one image."""

    def detect(image: Any, *weights: Any) -> Any:
        state = [variable.value for variable in model.non_trainable_variables]
        outputs, _ = model.stateless_call(weights, state, image)
        return model.decode_predictions(outputs, image)

    image = np.random.default_rng(0).random((1, side, side, 3))
    return compiled(detect, image, *model.trainable_variables)


def whole_retinanet(page: Any) -> Iterator[Row]:
    model = retinanet(512, CLASSES)
    bias = model.classification_head.weights[-1]
    bias.assign(np.full(bias.shape, -1e4, "float32"))  # No box passes the threshold.
    theirs = detector(model, 512)
    theirs()  # Traces the model before the swap.
    page.swap_suppression(model)
    yield "RetinaNet, on an image with no detections", theirs, detector(model, 512)


def whole_d_fine(page: Any) -> Iterator[Row]:
    model = d_fine(640, CLASSES, 300)
    yield "D-FINE", detector(model, 640), detector(page.fast_d_fine(model), 640)


GROUPS = {"parts": parts, "retinanet": whole_retinanet, "d_fine": whole_d_fine}


def milliseconds(*calls: Callable[[], Any]) -> list[float]:
    """Each call's best time. They take turns for five seconds, so that both meet the same noise."""

    def seconds(call: Callable[[], Any]) -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    for call in calls:
        call()  # Compiles.
    rounds: list[list[float]] = []
    while sum(map(sum, rounds)) < 5:
        rounds.append([seconds(call) for call in calls])
    return [1000 * min(times) for times in zip(*rounds, strict=True)]


def main(names: list[str]) -> None:
    if not set(names) <= GROUPS.keys():
        sys.exit(f"The groups are {', '.join(GROUPS)}, got {', '.join(names)}.")
    keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as folder, quick_initializers():
        page = run_page(Path(folder))
        for name in names:
            for title, theirs, ours in GROUPS[name](page):
                before, after = milliseconds(theirs, ours)
                print(f"{title}: {before:,.2f} ms, and {after:,.2f} ms with the swaps", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["parts", "retinanet"])
