"""For each library: its version, its way to make a tensor, and the names that its rows use."""

import functools
import importlib.metadata

import numpy as np


def _torch_gradient(function, tensor):
    tensor = tensor.clone().requires_grad_()
    function(tensor).sum().backward()
    return tensor.grad


def _with_torch(package, module, **more):
    import torch

    return package.__version__, torch.tensor, {**vars(module), **more, "grad": _torch_gradient}


def torchvision():
    import torchvision

    return _with_torch(torchvision, torchvision.ops)


def pytorch():
    import torch

    return _with_torch(torch, torch.nn.functional)


def _for_each_plane(resize):
    return lambda x, *given, **named: np.array([[resize(y, *given, **named) for y in z] for z in x])


def pillow():
    from PIL import Image

    resize = _for_each_plane(lambda x, *given: np.asarray(Image.fromarray(x).resize(*given)))
    return Image.__version__, np.asarray, {**Image.Resampling.__members__, "resize": resize}


def opencv():
    import cv2

    return cv2.__version__, np.asarray, {**vars(cv2), "resize": _for_each_plane(cv2.resize)}


def tf_image():
    """It has its channels last."""
    import tensorflow as tf

    def resize(x, *given, **named):
        resized = tf.image.resize(tf.transpose(x, [0, 2, 3, 1]), *given, **named)
        return tf.transpose(resized, [0, 3, 1, 2])

    return tf.__version__, np.asarray, {"resize": resize}


def detectron2():
    import detectron2.layers
    from detectron2.layers.deform_conv import deform_conv
    from detectron2.modeling.poolers import ROIPooler
    from detectron2.structures import Boxes

    more = {"deform_conv": deform_conv, "ROIPooler": ROIPooler, "Boxes": Boxes}
    return _with_torch(detectron2, detectron2.layers, **more)


def mmcv():
    import mmcv.ops

    return _with_torch(mmcv, mmcv.ops)


def mxnet():
    import mxnet as mx

    def gradient(function, tensor):
        tensor.attach_grad()
        with mx.autograd.record():
            output = function(tensor)
        output.backward()
        return tensor.grad

    names = {**vars(mx.nd.contrib), "ROIPooling": mx.nd.ROIPooling, "grad": gradient}
    return mx.__version__, mx.nd.array, names


def paddle():
    import paddle

    def gradient(function, tensor):
        tensor.stop_gradient = False
        return paddle.grad(function(tensor).sum(), tensor)[0]

    return paddle.__version__, paddle.to_tensor, {**vars(paddle.vision.ops), "grad": gradient}


def chainer():
    import chainer

    return chainer.__version__, np.asarray, vars(chainer.functions)


def onnx():
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    def run(op, *inputs, opset=19, **attributes):
        names = ["" if x is None else f"input{i}" for i, x in enumerate(inputs)]
        constants = [
            numpy_helper.from_array(np.int64(x) if x.dtype == np.int32 else x, name)
            for x, name in zip(inputs, names, strict=True)
            if name
        ]
        node = helper.make_node(op, names, ["y"], **attributes)
        output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
        graph = helper.make_graph([node], op, [], [output], constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9
        )
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})[0]

    names = {op: functools.partial(run, op) for op in ("RoiAlign", "MaxRoiPool", "DeformConv")}
    return onnxruntime.__version__, np.asarray, names


def model_garden():
    """TensorFlow Model Garden, which has its channels last."""
    import tensorflow as tf
    from official.vision.ops import spatial_transform_ops

    def pool(maps, *arguments):
        maps = {level: tf.transpose(x, [0, 2, 3, 1]) for level, x in maps.items()}
        pooled = spatial_transform_ops.multilevel_crop_and_resize(maps, *arguments)
        return tf.transpose(pooled, [0, 1, 4, 2, 3])

    version = importlib.metadata.version("tf-models-official")
    return version, tf.constant, {"multilevel_crop_and_resize": pool}


def keras_hub():
    """SAM3's stand-in, which has its channels last."""
    from keras_hub.src.models.sam3.roi_align import roi_align

    def pool(x, *arguments):
        return np.transpose(roi_align(x.transpose(0, 2, 3, 1), *arguments), [0, 3, 1, 2])

    return importlib.metadata.version("keras-hub"), np.asarray, {"roi_align": pool}
