"""Runs the benchmarks' workloads on a card, beside torchvision.ops: do they agree, and how fast?"""

import dataclasses
import statistics
import time

import numpy as np
import torch
from torchvision import ops

from benchmarks.inputs import channels_first, make_inputs, outputs_first
from benchmarks.libraries import _torch_resizing, _torch_sampling, _torch_slices
from benchmarks.workloads import SAMPLING_OPS, SUITES, WORKLOADS
from tests.support import cases
from tests.support.standalone import calls
from tests.support.standalone.scratch import case_of

# Of the difference's norm to the result's. A few samples may round to another pixel.
_TOLERANCE = {"float32": 2e-3, "tf32": 5e-3, "float16": 5e-2, "bfloat16": 1e-1}


def workloads(rehearsal):
    """A dtype of "tf32" is float32 with TensorFloat-32 products, which is TensorFlow's default."""
    found = []
    for workload in SUITES["main"]:
        batch, *rest = workload.shape
        eight = workload.vary("batch_8", shape=(8, *rest), boxes=workload.boxes * 8 // batch)
        found += [workload, eight]
        if workload.boxes:
            found.append(eight.vary("clustered", objects=3))
        else:
            found += [x.vary(t, dtype=t) for x in (workload, eight) for t in ("tf32", "float16")]
    found += [WORKLOADS[f"box_head/{x}"] for x in ("float16", "bfloat16", "max", "10_boxes")]
    found += [*SUITES["convolutions"], *SUITES["sampling"], *SUITES["correlation"]]
    found += [x for x in SUITES["resizing"] if x.dtype == "float32"]
    return [_shrunk(workload) for workload in found] if rehearsal else found


def _shrunk(workload):
    if workload.op == "deform_attention":
        options = {"level_shapes": [(3, 4), (2, 2)]}
        return dataclasses.replace(workload, shape=(2, 16, 2, 4), options=options, points=5)
    if workload.op == "correlation":
        return dataclasses.replace(workload, shape=(1, 5, 6, 40))
    if workload.op == "interpolate":
        options = workload.options | {"size": tuple(n // 40 + 2 for n in workload.options["size"])}
        shape = tuple(min(size, 8) for size in workload.shape)
        return dataclasses.replace(workload, shape=shape, options=options)
    if workload.op in SAMPLING_OPS:
        shape = tuple(min(size, 8) for size in workload.shape)
        return dataclasses.replace(workload, shape=shape, points=min(workload.points, 9))
    batch, height, width, _ = workload.shape
    channels = 98 if "ps_" in workload.op else 8
    sides = (height // 16 * 8, width // 16 * 8) if workload.boxes else (6, 7)
    return dataclasses.replace(
        workload,
        shape=(min(batch, 2), *sides, channels),
        boxes=min(workload.boxes, 12),
        groups=min(workload.groups, channels),
        outputs=0,
    )


@dataclasses.dataclass
class Race:
    """Each function starts work on the stream. A step is forward and then backward."""

    forward: object
    step: object
    deterministic_step: object
    # None where torchvision lacks the op.
    peer_forward: object = None
    peer_step: object = None
    # The largest relative difference among the output and the gradients.
    difference: float = 0


def prepare(card, workload):
    inputs = make_inputs(workload)
    case = case_of(workload, inputs)
    arrays, options = case.arrays, case.options
    if workload.op == "ps_roi_pool":
        # torchvision's backward pass is not the adjoint for boxes that reach the map's far edges.
        limit = (np.array(workload.shape[2:0:-1] * 2) - 3) / workload.scales[0]
        arrays["boxes"][:, 1:] = np.minimum(arrays["boxes"][:, 1:], limit)
        options = options | {"convention": "torchvision"}
    tf32 = workload.dtype == "tf32"
    dtype = "float32" if tf32 else workload.dtype
    call = calls.forward(cases.of(workload.op, arrays, options), dtype)
    forward = card.prepare(call, tf32=tf32)
    # As in TensorFlow, the filters' gradient is an op of its own.
    parts = [[name for name in call.differentiable if name != "filters"]]
    parts += [["filters"]] * ("filters" in arrays)

    def step(deterministic):
        settings = {"tf32": tf32, "deterministic": deterministic}
        backward = [card.prepare(call.gradient(inputs.upstream, x), **settings) for x in parts]
        return lambda: [x for start in (forward, *backward) for x in start()]

    race = Race(forward, step(False), step(True))
    # Also where there is no peer, the two modes must agree.
    both = zip(race.step(), race.deterministic_step(), strict=True)
    race.difference = float(np.max([_relative(ours[2], other[2].float()) for ours, other in both]))
    in_pytorch = dict.fromkeys(SAMPLING_OPS, _torch_sampling)
    in_pytorch |= {"correlation": _torch_slices, "interpolate": _torch_resizing}
    if workload.op in in_pytorch:
        peer = in_pytorch[workload.op].prepare(workload, inputs, card.device)
        expected = torch.tensor(peer.read(peer.forward().cpu()), device=card.device)
        race.difference = float(np.max([race.difference, _relative(forward()[0][2], expected)]))
        race.peer_forward, race.peer_step = peer.forward, peer.step
        return race
    if workload.op in ("roi_align_rotated", "deform_ps_roi_pool") or "mode" in options:
        return race

    # In 16 bits torchvision rounds the boxes too, so its float32 results are the ones to match.
    torch.backends.cuda.matmul.allow_tf32 = False
    expected = _torchvision(workload, inputs, card.device, "float32")[1]()
    differences = [_difference(*ours, x) for ours, x in zip(race.step(), expected, strict=True)]
    race.difference = float(np.max([race.difference, *differences]))
    torch.backends.cuda.matmul.allow_tf32 = tf32
    if dtype != "bfloat16":
        race.peer_forward, race.peer_step = _torchvision(workload, inputs, card.device, dtype)
    return race


def agrees(workload, race):
    return race.difference <= _TOLERANCE[workload.dtype]


def _difference(name, _, ours, theirs):
    theirs = theirs.detach().permute((2, 3, 1, 0) if name == "filters" else (0, 2, 3, 1))
    return _relative(ours, theirs)


def _relative(ours, theirs):
    return float((ours.float() - theirs).norm() / theirs.norm().clamp(min=1e-30))


def _torchvision(workload, inputs, device, dtype):
    """Returns its forward pass and its step, on tensors in its own layout."""

    def upload(array):
        return torch.tensor(array, device=device, dtype=getattr(torch, dtype))

    options, others = workload.options, inputs.others
    arrays = inputs.maps + [others[name] for name in ("mask", "offsets") if name in others]
    arrays = [channels_first(array) for array in arrays]
    arrays += [outputs_first(others["filters"])] if "filters" in others else []
    trained = [upload(array).requires_grad_() for array in arrays]
    upstream = upload(channels_first(inputs.upstream))
    if workload.op == "deform_conv2d":
        op, arguments = ops.deform_conv2d, (trained[0], trained[2], trained[3])
        options = {"stride": options["strides"], "padding": options["padding"], "mask": trained[1]}
    elif workload.op == "multilevel_roi_align":
        pyramid = {str(level): tensor for level, tensor in enumerate(trained)}
        op = ops.MultiScaleRoIAlign(
            list(pyramid), options["output_size"], options["sampling_ratio"]
        )
        boxes, images = others["boxes"], range(workload.shape[0])
        size = [round(side / workload.scales[0]) for side in workload.shape[1:3]]
        per_image = [upload(boxes[boxes[:, 0] == image, 1:]) for image in images]
        arguments, options = (pyramid, per_image, [size] * len(images)), {}
    else:
        op, arguments = getattr(ops, workload.op), (trained[0], upload(others["boxes"]))

    def step():
        output = op(*arguments, **options)
        return [output, *torch.autograd.grad(output, trained, upstream)]

    return torch.no_grad()(lambda: op(*arguments, **options)), step


def milliseconds(card, start):
    """The median of five runs of ten calls, after one run to warm up."""
    if card.rehearsal:
        began = time.perf_counter()
        start()
        return (time.perf_counter() - began) * 1e3
    times = []
    for _ in range(6):
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        began.record()
        for _ in range(10):
            start()
        ended.record()
        ended.synchronize()
        times.append(began.elapsed_time(ended) / 10)
    return statistics.median(times[1:])
