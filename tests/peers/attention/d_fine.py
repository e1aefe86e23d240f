"""Checks and times the manual's swap in keras-hub's D-FINE. test_attention.py runs this.

Its optional arguments are the side of the image and the number of timed rounds.
"""

import re
import sys
import time

import numpy as np
import tensorflow as tf
from keras_hub.models import DFineBackbone, HGNetV2Backbone

from tests.peers.migration import page


def d_fine(side):
    """Has the shape of D-FINE's smallest model."""
    common = {"image_shape": (None, None, 3), "out_features": ["stage3", "stage4"]}
    stages = [[16, 16, 64, 1, 3, 3], [64, 32, 256, 1, 3, 3], [256, 64, 512, 2, 3, 5]]
    trunk = HGNetV2Backbone(
        stem_channels=[3, 16, 16],
        stackwise_stage_filters=[*stages, [512, 128, 1024, 1, 3, 5]],
        apply_downsample=[False, True, True, True],
        use_lightweight_conv_block=[False, False, True, True],
        depths=[1, 1, 2, 1],
        hidden_sizes=[64, 256, 512, 1024],
        embedding_size=16,
        use_learnable_affine_block=True,
        hidden_act="relu",
        **common,
    )
    sizes = {"encoder_hidden_dim": 128, "hidden_dim": 128, "lqe_hidden_dim": 64}
    sizes |= {"encoder_ffn_dim": 512, "decoder_ffn_dim": 512, "num_queries": 300, "num_labels": 80}
    sizes |= {"num_encoder_layers": 1, "num_decoder_layers": 3, "num_lqe_layers": 2}
    sizes |= {"num_attention_heads": 8, "decoder_attention_heads": 8, "num_feature_levels": 2}
    return DFineBackbone(
        trunk,
        decoder_in_channels=[128, 128],
        encoder_in_channels=[512, 1024],
        encode_proj_layers=[1],
        feat_strides=[16, 32],
        decoder_n_points=[6, 6],
        anchor_image_size=(side, side),
        hidden_expansion=0.34,
        depth_multiplier=0.5,
        num_denoising=0,
        learn_initial_query=False,
        eval_idx=-1,
        seed=0,
        **sizes | common,
    )


def swap_from_the_manual():
    blocks = re.findall(r"```python\n(.*?)```", page.PAGE.read_text(), re.S)
    exec(next(code for code in blocks if "ms_deformable_attn_core" in code), names := {})
    return names["use_tf_roiops"]


def traced(model, images):
    return tf.function(lambda x: model(x), autograph=False).get_concrete_function(images)


def milliseconds(function, images):
    start = time.perf_counter()
    function(images)
    return 1000 * (time.perf_counter() - start)


def main(side=640, rounds=15):
    rng, model = np.random.default_rng(0), d_fine(side)
    for weight in model.trainable_weights:
        if not np.any(weight):  # The heads start at zero, and would hide the attention.
            weight.assign(rng.normal(0, 0.05, weight.shape))
    images = tf.constant(rng.random((1, side, side, 3), np.float32))
    theirs = traced(model, images)
    swap_from_the_manual()(model)
    ours = traced(model, images)
    assert [x.type for x in ours.graph.get_operations()].count("RoiopsDeformAttention") == 3
    got, expected = ours(images), theirs(images)
    for name in "intermediate_logits", "intermediate_reference_points":
        np.testing.assert_allclose(got[name], expected[name], atol=1e-3, err_msg=name)
    times = np.median([[milliseconds(f, images) for f in (theirs, ours)] for _ in range(rounds)], 0)
    print("An image takes {:.0f} ms before the swap, and {:.0f} after".format(*times))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
