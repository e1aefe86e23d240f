"""A batch that is divided among four devices stays divided, forward and backward."""

import jax
import keras
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import tf_roiops
from tests.support import cases, models
from tests.support.xla import assert_same, step_of

_MOVING = ("all-gather", "all-to-all", "collective-permute")


def mesh_of(kind):
    return jax.make_mesh((4,), ("images",), (kind,))


def with_four_images(op):
    """Returns the op as a function, its inputs, and the names of those that have the batch."""
    rng = np.random.default_rng(0)

    def noise(*shape):
        return np.float32(rng.uniform(0, 1, shape))

    corners = noise(4, 5, 2) * 4
    upright = np.concatenate([corners, corners + 1 + noise(4, 5, 2) * 4], -1)
    rotated = np.concatenate([corners + 2, 1 + noise(4, 5, 3) * 3], -1)
    boxes, maps = rotated if "rotated" in op else upright, noise(4, 8, 8, 4)
    counts = {"boxes_per_image": np.int32([5, 0, 3, 1])}
    pooling = {"features": maps, "boxes": boxes} | counts, {"output_size": 2}
    pyramid = {"spatial_scales": (1, 0.5), "canonical_size": 3, "canonical_level": 1}
    offsets = {"features": maps, "offsets": noise(4, 8, 8, 2)}
    arrays, options = {
        "deform_ps_roi_pool": (pooling[0] | {"offsets": noise(4, 5, 2, 2, 2)}, pooling[1]),
        "deform_conv2d": (offsets | {"filters": noise(1, 1, 4, 3), "mask": maps[..., :1]}, {}),
        "deform_im2col": (offsets, {"kernel_size": 1}),
        "deform_aggregate": (offsets | {"weights": maps[..., :1]}, {"kernel_size": 1}),
        "deform_attention": (
            {"values": maps, "locations": noise(4, 3, 8, 1, 2, 2), "weights": noise(4, 3, 8, 1, 2)},
            {"level_shapes": [(2, 4)]},
        ),
        "grid_sample": ({"features": maps, "grid": corners / 4}, {}),
        "dense_image_warp": ({"image": maps, "flow": noise(4, 8, 8, 2)}, {}),
        "correlation": ({"features1": maps, "features2": maps[::-1]}, {"radius": 1}),
        "interpolate": ({"features": maps}, {"size": (5, 11)}),
        "paste_masks": (
            {"masks": noise(4, 5, 3, 3), "boxes": boxes} | counts,
            {"image_size": (6, 6)},
        ),
        "linear_assignment": ({"costs": boxes, "row_counts": counts["boxes_per_image"]}, {}),
        "match_boxes": ({"anchors": boxes[0], "targets": boxes} | counts, {}),
        "rotated_iou": ({"boxes1": boxes[0], "boxes2": boxes} | counts, {}),
        "box_iou": ({"boxes1": boxes[0], "boxes2": boxes} | counts, {}),
        "take_rows": ({"values": boxes, "indices": np.int32(noise(4, 3) * 6) - 1}, {}),
        "select_detections": ({"boxes": boxes, "scores": noise(4, 5, 2)}, {"max_detections": 3}),
    }.get(op) or (
        ({"boxes": boxes, "scores": noise(4, 5)} | counts, {"max_output_size": 3})
        if "nms" in op
        else pooling
    )
    if "multilevel" in op:
        arrays, options = arrays | {"features": [maps, maps[:, ::2, ::2]]}, options | pyramid

    def function(**given):
        result = getattr(tf_roiops, op)(**given, **options)
        return result["boxes"] if op == "select_detections" else result

    return function, arrays


def spec_of(array):
    return PartitionSpec("images") if len(array) == 4 else PartitionSpec()


def step_for(op, function, arrays):
    is_discrete = op in ("paste_masks", "linear_assignment", "match_boxes") or "nms" in op
    floats = [name for name, x in arrays.items() if jax.tree.leaves(x)[0].dtype.kind == "f"]
    return step_of(function, [] if is_discrete else floats)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=lambda x: x.name)
@pytest.mark.parametrize("op", [*cases.OPS, "take_rows", "box_iou"])
def test_each_device_works_on_its_own_images(op, kind):
    function, arrays = with_four_images(op)
    step, mesh = step_for(op, function, arrays), mesh_of(kind)
    expected = jax.jit(step)(arrays)
    sharded = jax.tree.map(lambda x: jax.device_put(x, NamedSharding(mesh, spec_of(x))), arrays)
    with jax.set_mesh(mesh):
        program = jax.jit(step).lower(sharded).compile()
    assert [name for name in _MOVING if name in program.as_text()] == []
    got = program(sharded)
    assert_same(got, expected)
    assert {x.data.shape[0] for x in jax.tree.leaves(got)[0].addressable_shards} == {1}


def test_shard_map_sums_the_gradient_of_shared_filters():
    function, arrays = with_four_images("deform_conv2d")
    specs, mesh = jax.tree.map(spec_of, arrays), mesh_of(AxisType.Auto)
    mapped = jax.shard_map(
        lambda x: function(**x), mesh=mesh, in_specs=(specs,), out_specs=PartitionSpec("images")
    )
    got = jax.jit(step_of(lambda **x: mapped(x), arrays))(arrays)
    assert_same(got, jax.jit(step_of(function, arrays))(arrays))


@pytest.mark.parametrize("spec", [PartitionSpec("images"), PartitionSpec(None, "images")], ids=str)
def test_what_cannot_stay_divided_is_still_right(spec):
    maps = with_four_images("interpolate")[1]["features"]
    boxes = np.float32([[3, 1, 1, 5, 6], [0, 2, 0, 7, 7]])
    sharded = jax.device_put(maps, NamedSharding(mesh_of(AxisType.Auto), spec))
    step = step_of(lambda maps: tf_roiops.roi_align(maps, boxes, 2), ["maps"])
    assert_same(jax.jit(step)({"maps": sharded}), step({"maps": maps}))


def test_keras_trains_the_same_weights_with_data_parallel():
    def trained():
        model, inputs = models.detector(), models.inputs(8)
        model.compile(keras.optimizers.SGD(0.01), "mse")
        model.fit(inputs, np.ones((8, 3, 2, 2, 2)), batch_size=4, shuffle=False, verbose=0)
        return model

    alone = trained()
    with keras.distribution.DataParallel().scope():
        divided = trained()
    assert len(divided.weights[0].value.devices()) == 4
    assert_same(divided.get_weights(), alone.get_weights())
