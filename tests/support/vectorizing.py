"""Runs code that vectorises, and checks that TensorFlow fell back on no loop."""


def without_a_loop(function, *arguments):
    import tensorflow as tf

    traced = tf.function(function, autograph=False).get_concrete_function(*arguments)
    definition = traced.graph.as_graph_def()
    bodies = [definition.node, *(f.node_def for f in definition.library.function)]
    assert not [node.op for body in bodies for node in body if "While" in node.op]
    return traced(*arguments)
