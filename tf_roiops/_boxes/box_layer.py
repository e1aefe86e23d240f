"""What the layers that pool boxes have in common."""

import re
from collections.abc import Callable
from typing import Any

import keras

from tf_roiops._boxes.call import Pooled
from tf_roiops._core.layer import OpLayer
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike


class BoxLayer(OpLayer):
    """Hands its options, and the tensors of a call, to `_function`."""

    _function: Callable[..., Pooled]
    _coordinates = 4
    _takes_positions = _once_took_rounded = True

    def __init__(self, options: dict[str, Any], name: str | None = None, **kwargs: Any) -> None:
        super().__init__(
            options, name=_default_name(type(self)) if name is None else name, **kwargs
        )
        self._raggedness = self._stock.RaggedWatch()
        # A bad option should fail on the line that gives it, not at the first call.
        self.compute_output_shape(None, (None, None, self._coordinates))

    def call(
        self,
        features: TensorLike,
        boxes: TensorLike,
        box_indices: TensorLike | None = None,
        boxes_per_image: TensorLike | None = None,
        image_size: TensorLike | None = None,
    ) -> Pooled:
        return self._pool_given(
            self._cast("features", features, or_bytes=True),
            boxes,
            box_indices=box_indices,
            boxes_per_image=boxes_per_image,
            image_size=image_size,
        )

    def _pool_given(
        self, features: Any, boxes: TensorLike, *more: TensorLike, **optional: TensorLike | None
    ) -> Pooled:
        self._raggedness.see(boxes, has_counts=optional["boxes_per_image"] is not None)
        # Rotated boxes are always in pixels, so like "xyxy" they have no use for the image's size.
        size = optional["image_size"] if "box_format" in self._option_names else None
        optional["image_size"] = self._positions(size)
        pooled = self._pool(features, self._positions(boxes), *more, **optional)
        return self._in_compute_type(pooled, features)

    def compute_output_spec(
        self, features: Any, boxes: Any, *args: Any, **kwargs: Any
    ) -> keras.KerasTensor:
        spec = super().compute_output_spec(features, boxes, *args, **kwargs)
        # Keras traces a ragged input as a dense one.
        is_ragged = bool(getattr(boxes, "ragged", False))
        self._raggedness.declared.add(is_ragged)
        if is_ragged:
            return keras.KerasTensor(spec.shape, spec.dtype, ragged=True)
        return spec

    def compute_output_shape(self, features_shape: Any, boxes_shape: ShapeLike) -> Any:
        def pool(stand_in: Callable[..., Array]) -> Pooled:
            extras: dict[str, Any] = (
                {"image_size": (1, 1)} if "box_format" in self._option_names else {}
            )
            if tuple(boxes_shape[1:]) == (self._coordinates,):
                extras["box_indices"] = stand_in([None], "int32")
            return self._pool_stand_ins(features_shape, stand_in(boxes_shape), **extras)

        return self._traced(pool)

    def _pool_stand_ins(self, features_shape: Any, boxes: TensorLike, **extras: Any) -> Pooled:
        return self._pool(self._stock.stand_in(features_shape), boxes, **extras)

    def _pool(self, *operands: TensorLike, **optional: TensorLike | None) -> Pooled:
        given = {name: value for name, value in optional.items() if value is not None}
        return self._function(*operands, **self._options(), **given)


def _default_name(kind: type) -> str:
    """Keras' own rule would turn RoIAlign into "ro_i_align"."""
    words = re.sub(
        "(?<=[a-z])(?=[A-Z])", "_", kind.__name__.replace("RoI", "Roi").replace("PS", "Ps")
    )
    earlier = keras.backend.get_uid(words.lower()) - 1
    return words.lower() + (f"_{earlier}" if earlier else "")
