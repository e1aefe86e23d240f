"""MXNet's ops, forward and backward. Its position-sensitive ops take square sizes only."""

import mxnet as mx

from tests.peers.ops.inputs import BOXES, SCALE, box_inputs, conv_inputs, from_peer, noise, to_peer

VERSION = mx.__version__


def calls():
    common = {"output_size": (3, 2), "spatial_scale": SCALE}
    yield "roi_align", box_inputs(2), {**common, "sampling_ratio": -1}
    yield "roi_pool", box_inputs(2), common
    for size, groups in (2, 2), (4, 2):
        options = {"output_size": size, "group_size": groups, "spatial_scale": SCALE}
        yield "ps_roi_pool", box_inputs(8), options
    for size, groups, depth, parts, classes in (2, 2, 2, 2, 1), (4, 2, 2, 3, 2), (3, 1, 3, 3, 1):
        offsets = noise((len(BOXES), parts, parts, 2 * classes), 120) + 1 / 300
        options = {"output_size": size, "group_size": groups, "spatial_scale": SCALE}
        options |= {"sampling_ratio": size, "offset_scale": 0.1}
        yield "deform_ps_roi_pool", {**box_inputs(depth * groups**2), "offsets": offsets}, options

    options = {"strides": (1, 1), "padding": (1, 1), "dilations": (1, 1), "border": "mxnet_v1"}
    yield "deform_conv2d", conv_inputs((6, 7), (3, 3)), options
    options = {"strides": (2, 1), "padding": (1, 0), "dilations": (1, 2), "border": "mxnet_v1"}
    yield "deform_conv2d", conv_inputs((3, 5), (3, 2), groups=2, offset_groups=2), options


def _convolve(features, offsets, filters, options):
    outputs, group_depth, kh, kw = filters.shape
    return mx.nd.contrib.DeformableConvolution(
        features,
        offsets,
        filters,
        kernel=(kh, kw),
        stride=options["strides"],
        pad=options["padding"],
        dilate=options["dilations"],
        num_filter=outputs,
        num_group=features.shape[1] // group_depth,
        num_deformable_group=offsets.shape[1] // (2 * kh * kw),
        no_bias=True,
    )


def _forward(op, tensors, options):
    if op == "deform_conv2d":
        return _convolve(**tensors, options=options)
    inputs = tensors["features"], tensors["boxes"]
    common = {"pooled_size": options["output_size"], "spatial_scale": options["spatial_scale"]}
    if op == "roi_align":
        ratio = options["sampling_ratio"]
        return mx.nd.contrib.ROIAlign(*inputs, sample_ratio=ratio, aligned=True, **common)
    if op == "roi_pool":
        return mx.nd.ROIPooling(*inputs, **common)
    groups = options["group_size"]
    common |= {"group_size": groups, "output_dim": inputs[0].shape[1] // groups**2}
    if op == "ps_roi_pool":
        return mx.nd.contrib.PSROIPooling(*inputs, **common)
    return mx.nd.contrib.DeformablePSROIPooling(
        *inputs,
        tensors["offsets"],
        part_size=tensors["offsets"].shape[2],
        sample_per_part=options["sampling_ratio"],
        trans_std=options["offset_scale"],
        **common,
    )


def run(op, arrays, options):
    tensors = {name: mx.nd.array(to_peer(name, x)) for name, x in arrays.items()}
    for tensor in tensors.values():
        tensor.attach_grad()
    with mx.autograd.record():
        output = _forward(op, tensors, options)

    def backward(grad_output):
        output.backward(mx.nd.array(to_peer("output", grad_output)))
        return {k: from_peer(k, x.grad.asnumpy()) for k, x in tensors.items() if k != "boxes"}

    return from_peer("output", output.asnumpy()), backward
