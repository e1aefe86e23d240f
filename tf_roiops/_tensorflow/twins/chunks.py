"""Weighted sums of a table's rows, in the form that LiteRT runs fastest.

LiteRT runs one op at a time over whole tensors, so all the rows gathered at once would go out to
memory and back several times. Gathered in chunks, they stay in the cache.
"""

import itertools

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import at_least, sizes

_CHUNK_ELEMENTS = 2**20
_MOST_CHUNKS = 256
# Shorter rows than this leave most of a vector empty.
_THIN = 8


def weighted_sums(table: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor, points: Size) -> tf.Tensor:
    """Takes `[corners, sums * points]` twice, and returns `[sums, depth]`."""
    corners, length = sizes(rows, 2)
    count, depth = length // at_least(points, 1), sizes(table, 2)[1]
    if (points == 1) is True:
        if (depth < _THIN) is True:
            return _in_planes(table, rows, weights)
        # The corners of one sample are neighbours in the map, so they are read one after another.
        rows, weights = (tf.reshape(tf.transpose(x), [1, -1]) for x in (rows, weights))
        corners, points = 1, corners
    chunks = _chunk_count(corners * points, count, depth)
    edges = [0, *(count * index // chunks for index in range(1, chunks)), count]
    sums: list[tf.Tensor] = []
    for start, end in itertools.pairwise(edges):
        part = slice(start * points, end * points)
        own = tf.reshape(rows[:, part], [-1])
        if sums:
            # Adds 0. Without the dependency, LiteRT gathers every chunk before it sums any.
            own += tf.minimum(tf.reduce_sum(tf.cast(sums[-1][:1, :1] > 0, tf.int32)), 0)
        products = tf.gather(table, own) * tf.reshape(weights[:, part], [-1, 1])
        sums.append(
            tf.reduce_sum(tf.reshape(products, [corners, end - start, points, depth]), [0, 2])
        )
    return tf.concat(sums, 0)


def _chunk_count(terms: Size, count: Size, depth: Size) -> int:
    # LiteRT allocates each tensor of unknown size afresh, so chunks would share no memory.
    if any(map(tf.is_tensor, (terms, count, depth))):
        return 1
    return int(max(min(terms * count * depth // _CHUNK_ELEMENTS, _MOST_CHUNKS, count), 1))


def _in_planes(table: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    terms = [tf.transpose(tf.gather(table, rows[i])) * weights[i] for i in range(rows.shape[0])]
    return tf.transpose(sum(terms[1:], terms[0]))
