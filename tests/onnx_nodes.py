"""ONNX operators as kbench cases. Each function takes a node's inputs and attributes, and returns a Case."""
import dataclasses
import typing

import numpy as np

TYPES = {"bool": "bool", "uint8": "u8", "int8": "s8", "int16": "s16", "int32": "s32", "int64": "s64",
         "float16": "f16", "float32": "f32", "float64": "f64"}


class Inexpressible(Exception):
    """No kbench case computes this."""


@dataclasses.dataclass
class Case:
    fields: dict
    inputs: dict
    output: str
    # From kbench's output to the node's, and back. Without a way back, the case can have no `expect`.
    to_onnx: typing.Callable = lambda array: array
    from_onnx: typing.Optional[typing.Callable] = lambda array: array


def reshaped(fields, inputs, output, kbench_shape, onnx_shape):
    return Case(fields, inputs, output, lambda array: array.reshape(onnx_shape),
                lambda array: array.reshape(kbench_shape))


def type_of(array):
    if array.dtype.name not in TYPES:
        raise Inexpressible(f"no {array.dtype.name} type")
    return TYPES[array.dtype.name]


def centred(array, zero_point):
    return array.astype(np.int64) - (0 if zero_point is None else zero_point.astype(np.int64))


def as_s8(values):
    if values.min() < -128 or values.max() > 127:
        raise Inexpressible("an operand less its zero point is beyond s8")
    return values.astype(np.int8)


def gemm(a, b, c=None, *, alpha=1.0, beta=1.0, transA=0, transB=0, **_):
    """Files hold the logical matrices, and `transa` and `transb` store them as ONNX does."""
    case = matmul(a.T if transA else a, b.T if transB else b, alpha=alpha, transa=bool(transA),
                  transb=bool(transB))
    if c is not None and beta != 0:
        case.fields["beta"] = beta
        case.inputs["c"] = np.broadcast_to(c, (case.fields["m"], case.fields["n"]))
    return case


def matmul(a, b, **fields):
    """Leading axes become the batch, and a vector a matrix of one row or column."""
    onnx_shape = np.matmul(a, b).shape
    a, b = a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    leading = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    batch, (m, k), n = int(np.prod(leading)), a.shape[-2:], b.shape[-1]
    stack = (batch,) if batch != 1 else ()
    inputs = {name: np.broadcast_to(array, leading + array.shape[-2:]).reshape(stack + array.shape[-2:])
              for name, array in (("a", a), ("b", b))}
    return reshaped({"family": "gemm", "m": m, "n": n, "k": k, "batch": batch, **fields}, inputs, "c",
                    stack + (m, n), onnx_shape)


def matmul_integer(a, b, a_zero=None, b_zero=None):
    return matmul(as_s8(centred(a, a_zero)), as_s8(centred(b, b_zero)), dtype="s8s8s32")


def qlinear_matmul(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero):
    """B less its zero point has 9 bits, so it is split into two halves that each meet A. A's zero point
    leaves a whole number in each column, which is the bias."""
    if a.dtype not in (np.uint8, np.int8) or a_scale.dtype != np.float32:
        raise Inexpressible(f"no {a_scale.dtype.name} scales")
    weights = centred(b, b_zero)
    halves = [as_s8(weights // 2), as_s8(weights - weights // 2)]
    biases = np.unique((-int(a_zero.item()) * weights.sum(axis=-2)).reshape(-1, b.shape[-1]), axis=0)
    if len(biases) > 1:
        raise Inexpressible("a batch shares one bias")
    case = matmul(np.concatenate([a, a], axis=-1), np.concatenate(halves, axis=-2),
                  dtype=f"{type_of(a)}s8s32", out=type_of(y_zero), post_ops="bias+scale",
                  zero_point=int(y_zero.item()))
    case.inputs["bias"] = biases[0].astype(np.float32)
    case.inputs["scale"] = np.broadcast_to(a_scale * b_scale / y_scale, b.shape[-1:])
    return case


def softmax(x, *, axis=None, opset):
    """Before opset 13, a row was every axis from `axis` on."""
    if opset < 13:
        cols = int(np.prod(x.shape[1 if axis is None else axis:]))
        return reshaped({"family": "softmax", "rows": x.size // cols, "cols": cols},
                        {"x": x.reshape(-1, cols)}, "y", (-1, cols), x.shape)
    axis = -1 if axis is None else axis
    moved = np.moveaxis(x, axis, -1)
    cols = moved.shape[-1]
    return Case({"family": "softmax", "rows": x.size // cols, "cols": cols},
                {"x": moved.reshape(-1, cols)}, "y", lambda y: np.moveaxis(y.reshape(moved.shape), -1, axis),
                lambda y: np.moveaxis(y, axis, -1).reshape(-1, cols))


def binary(family, op, a, b):
    onnx_shape = np.broadcast_shapes(a.shape, b.shape)
    a, b = np.atleast_1d(a, b)
    fields = {"family": family, "op": op, "dtype": type_of(a), "shape": "x".join(map(str, a.shape)),
              "b_shape": "x".join(map(str, b.shape))}
    return reshaped(fields, {"a": a, "b": b}, "out", onnx_shape or (1,), onnx_shape)


def planar(array):
    """A 1-D signal or filter is an image of one row."""
    if array.ndim > 4:
        raise Inexpressible("no 3-D convolution")
    return array if array.ndim == 4 else array[:, :, None, :]


def split_padding(totals, auto_pad):
    """ONNX's order: every axis's start, then every axis's end."""
    smaller = [total // 2 for total in totals]
    larger = [total - total // 2 for total in totals]
    return smaller + larger if auto_pad == b"SAME_UPPER" else larger + smaller


def steps(weights, strides, dilations):
    """Each spatial axis's stride, its dilation, and the span of its filter."""
    ones = [1] * (weights.ndim - 2)
    dilations = np.array(dilations or ones)
    return np.array(strides or ones), dilations, (np.array(weights.shape[2:]) - 1) * dilations + 1


def geometry(x_shape, weights, group, strides, dilations, pads):
    def both(values, neutral):
        return [neutral] * (2 - len(values)) + [int(value) for value in values]

    axes = len(strides)
    names = ("h", "w", "stride_h", "stride_w", "dilation_h", "dilation_w", "pad_top", "pad_left",
             "pad_bottom", "pad_right")
    values = (both(x_shape[2:], 1) + both(strides, 1) + both(dilations, 1) + both(pads[:axes], 0) +
              both(pads[axes:], 0))
    k, _, r, s = planar(weights).shape
    return {"family": "conv2d", "n": x_shape[0], "c": x_shape[1], "k": k, "r": r, "s": s, "groups": group,
            **dict(zip(names, values))}


def image_case(fields, inputs, output, rank):
    return Case(fields, inputs, output, lambda array: array if rank == 4 else array[:, :, 0, :], planar)


def conv(x, weights, bias=None, *, auto_pad=b"NOTSET", group=1, strides=None, dilations=None, pads=None, **_):
    inputs = {"x": planar(x), "weights": planar(weights)}
    strides, dilations, spans = steps(weights, strides, dilations)
    if auto_pad.startswith(b"SAME"):
        sizes = np.array(x.shape[2:])
        pads = split_padding(np.maximum((sizes - 1) // strides * strides + spans - sizes, 0), auto_pad)
    fields = geometry(x.shape, weights, group, strides, dilations, pads or [0] * 2 * len(spans))
    fields["dtype"] = type_of(x)
    if bias is not None:
        fields["post_ops"], inputs["bias"] = "bias", bias
    return image_case(fields, inputs, "y", x.ndim)


def conv_integer(x, weights, x_zero=None, weights_zero=None, **attributes):
    """ONNX pads with x's zero point, which is 0 once it is taken out."""
    per_filter = None if weights_zero is None else weights_zero.reshape((-1,) + (1,) * (weights.ndim - 1))
    return conv(as_s8(centred(x, x_zero)), as_s8(centred(weights, per_filter)), **attributes)


def conv_transpose(y, weights, bias=None, *, auto_pad=b"NOTSET", group=1, strides=None, dilations=None,
                   pads=None, output_padding=0, output_shape=None, **_):
    """The gradient of the convolution that takes the result to y. Output padding is the part of that
    convolution's input which its last step doesn't reach."""
    inputs = {"y": planar(y), "weights": planar(weights)}
    strides, dilations, spans = steps(weights, strides, dilations)
    reach = (np.array(y.shape[2:]) - 1) * strides + spans + output_padding
    if output_shape or auto_pad.startswith(b"SAME"):
        sizes = np.array(output_shape or y.shape[2:] * strides)
        pads = split_padding(np.maximum(reach - sizes, 0), auto_pad)
    else:
        pads = pads or [0] * 2 * len(spans)
        sizes = reach - np.reshape(pads, (2, -1)).sum(axis=0)
    x_shape = (y.shape[0], weights.shape[1] * group, *sizes)
    fields = geometry(x_shape, weights, group, strides, dilations, pads)
    case = image_case({**fields, "dir": "bwd_data"}, inputs, "x", y.ndim)
    if bias is None:
        return case
    # bwd_data has no post-ops, and taking the bias out of the expected values would round them.
    per_channel = bias.reshape((-1,) + (1,) * (y.ndim - 2))
    return dataclasses.replace(case, to_onnx=lambda x: case.to_onnx(x) + per_channel, from_onnx=None)
