"""Rewrites a case, whose boxes carry their image index, into each of the other box layouts."""

from typing import NamedTuple

import numpy as np

from tests.support import harness
from tests.support.family import Case
from tests.support.framework import IS_JAX, constant, flatten, map_structure, reshape, tf

PER_BOX = ("offsets", "levels")
NAMES = (
    "index_column",
    "box_indices",
    "boxes_per_image",
    "list",
    "batched",
    "padded",
    *([] if IS_JAX else ["ragged"]),
    "one_image",
)


class Layout(NamedTuple):
    case: Case  # the flat equivalent, with rows in the order of the output
    arguments: dict  # `boxes`, and what goes with them
    leading: tuple  # the output's leading dimensions, None if ragged

    def pack(self, tensors):
        """Turns the flat case's tensors into this layout's arguments, differentiably."""
        packed = tensors | self.arguments
        for name in tensors.keys() & PER_BOX:
            if self.leading[-1] is None:
                packed[name] = self.arguments["boxes"].with_values(tensors[name])
            else:
                packed[name] = reshape(tensors[name], [*self.leading, *tensors[name].shape[1:]])
        return packed

    def flat_function(self, function):
        """Wraps `function` to take the flat case's tensors and return flat rows."""

        def flat(**tensors):
            output = function(**self.pack(tensors))
            assert tuple(output.shape)[: len(self.leading)] == self.leading
            if self.leading[-1] is None:
                np.testing.assert_array_equal(output.row_splits, self.arguments["boxes"].row_splits)
                return output.values
            rows = len(self.case.arrays["boxes"])
            return reshape(output, [rows, *output.shape[len(self.leading) :]])

        return flat


def take_rows(case, rows):
    rows = np.asarray(rows, np.int64)
    names = [name for name in ("boxes", *PER_BOX) if case.arrays.get(name) is not None]
    return case.replace(**{name: case.arrays[name][rows] for name in names})


def with_box_entries(case, index, value):
    """Returns the case with `boxes[index] = value`."""
    boxes = case.arrays["boxes"].copy()
    boxes[index] = value
    return case.replace(boxes=boxes)


def make(name, case, index_type=np.int32):
    """Layouts that cannot hold all the case's boxes keep as many as they can."""
    index = case.arrays["boxes"][:, 0]
    batch = len(flatten(case.arrays["features"])[0])
    groups = [np.flatnonzero(index == image) for image in range(batch)]
    counts = np.array([len(group) for group in groups], index_type)
    if name in ("index_column", "box_indices"):
        rows = np.arange(len(index))
    elif name == "one_image":
        rows = groups[0]
        case = case.replace(features=harness.each(lambda x: x[:1], case.arrays["features"]))
    elif name == "batched":
        rows = np.array([group[: counts.min()] for group in groups])
    elif name == "padded":
        rows = np.array([np.resize(group, counts.max() + bool(len(index))) for group in groups])
    else:
        rows = np.concatenate(groups)
    case = take_rows(case, rows.ravel())
    if name == "padded":
        is_padding = (np.arange(rows.shape[1]) >= counts[:, None]).ravel()
        case = with_box_entries(with_box_entries(case, is_padding, np.nan), (is_padding, 0), -1)

    boxes = case.arrays["boxes"]
    bare = boxes[:, 1:].reshape(*rows.shape, boxes.shape[1] - 1)
    if name == "ragged":
        ragged = tf.RaggedTensor.from_row_lengths(bare, counts.astype(np.int64))
        return Layout(case, {"boxes": ragged}, (batch, None))
    arguments = {"boxes": boxes if name == "index_column" else bare}
    if name == "list":
        arguments["boxes"] = np.split(bare, np.cumsum(counts)[:-1])
    elif name == "box_indices":
        arguments["box_indices"] = index.astype(index_type)
    elif name in ("boxes_per_image", "padded"):
        arguments["boxes_per_image"] = counts
    return Layout(case, map_structure(constant, arguments), rows.shape)
