"""The switch between native ops and their twins, and what keeps the two kinds of trace apart."""

import contextlib
import importlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_lock = threading.Lock()
_open_blocks: list[int] = []  # The thread of each.
_hooks = contextlib.ExitStack()


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Makes every op in the block run, or be traced, as stock TensorFlow ops.

    Results and gradients are the same, at many times the cost. A model exported in the block loads
    where tf_roiops is not installed. A bad box gives a row of NaN instead of an error.

    A `tf.function` keeps separate traces for inside and outside. A concrete function or a loaded
    SavedModel cannot be traced again: saving one with native ops in the block raises `ValueError`.
    The block covers its own thread, and the replicas that this thread starts with `strategy.run`.

    Examples:
        >>> import tf_roiops
        >>> pool = tf.function(lambda x: tf_roiops.roi_align(x, [[0, 0, 2, 2]], 1))
        >>> with tf_roiops.portable():
        ...     graph = pool.get_concrete_function(tf.TensorSpec([1, None, None, 8])).graph
        >>> any(node.type.startswith("Roiops") for node in graph.get_operations())
        False
    """
    thread = threading.get_ident()
    with _lock:
        if not _open_blocks:
            _install_hooks()
        _open_blocks.append(thread)
    try:
        with tf.variable_creator_scope(_mark):
            yield
    finally:
        with _lock:
            _open_blocks.remove(thread)
            if not _open_blocks:
                _hooks.close()


def is_portable() -> bool:
    return bool(_open_blocks) and (threading.get_ident() in _open_blocks or _is_marked_replica())


def _mark(create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
    """Changes nothing. A replica's thread inherits the variable creators of its starter."""
    return create(**arguments)


def _is_marked_replica() -> bool:
    creators = tf.compat.v1.get_default_graph()._variable_creator_stack
    return tf.distribute.has_strategy() and any(creator is _mark for _, creator in creators)


def _install_hooks() -> None:
    """TensorFlow has no public way to extend a trace's key, or to vet a graph that it saves."""
    with contextlib.ExitStack() as stack:
        _hook(stack, "eager.polymorphic_function.function_context", "make_function_context", _rekey)
        _hook(stack, "saved_model.save", "_build_meta_graph", _refuse_native_ops)
        _hooks.push(stack.pop_all())


def _hook(stack: contextlib.ExitStack, path: str, name: str, after: Callable[[Any], Any]) -> None:
    """Passes the results of one of TensorFlow's functions through `after`, in portable code."""
    try:
        module = importlib.import_module(f"tensorflow.python.{path}")
        original = getattr(module, name)
    except (ImportError, AttributeError) as error:
        raise RuntimeError(
            f"tf_roiops.portable() needs tensorflow.python.{path}.{name} to keep native ops out of "
            f"exports, and TensorFlow {tf.__version__} lacks it."
        ) from error

    def hooked(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        return after(result) if is_portable() else result

    setattr(module, name, hooked)
    stack.callback(setattr, module, name, original)


def _rekey(key: Any) -> Any:
    return key._replace(context=(key.context, "tf_roiops.portable"))


def native_ops_in(graph: tf.compat.v1.GraphDef) -> str:
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return ", ".join(sorted({x.op for body in bodies for x in body if x.op.startswith("Roiops")}))


def _refuse_native_ops(built: Any) -> Any:
    if native := native_ops_in(built[0].graph_def):
        raise ValueError(
            f"This SavedModel would not be portable: it holds {native}, from a "
            "concrete function or a loaded SavedModel that was traced outside "
            "tf_roiops.portable(). Call get_concrete_function inside the block, or export from the "
            "model's Python code or .keras file."
        )
    return built
