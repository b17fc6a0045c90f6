"""Calls of the stock plugins. `record.py` keeps what the real ones answered."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

DATA = Path(__file__).parent / "data"


class Case(NamedTuple):
    plugin: str
    inputs: list
    fields: dict = {}  # noqa: RUF012
    outputs: int = 1
    dynamic: bool = False
    """Whether the engine is built for a range of batch sizes."""


def noise(*shape, seed=0):
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def crowd(images=2, count=120, classes=3, size=100.0, own_boxes=False, seed=0):
    """Boxes that gather around a few objects, and scores that are all different."""
    random = np.random.RandomState(seed)
    shape = (images, count, classes if own_boxes else 1, 2)
    objects = random.uniform(0.05, 0.95, (images, 6, 1, 2))
    centres = objects[:, random.randint(6, size=count)] + random.normal(0, 0.03, shape)
    halves = random.uniform(0.06, 0.14, shape)
    boxes = np.concatenate([centres - halves, centres + halves], -1) * size
    total = images * count * classes
    scores = (random.permutation(total).reshape(images, count, classes) + 0.5) / total
    return [boxes.astype(np.float32), scores.astype(np.float32)]


def flat(inputs):
    return [inputs[0][:, :, 0], *inputs[1:]]


def halves(inputs):
    return [array.astype(np.float16) for array in inputs]


def centred(inputs):
    low, high = np.split(inputs[0], 2, -1)
    return [np.concatenate([(low + high) / 2, high - low], -1), *inputs[1:]]


def flipped(inputs):
    boxes = inputs[0].copy()
    boxes[:, ::3] = boxes[:, ::3][..., [2, 1, 0, 3]]
    return [boxes, *inputs[1:]]


def chain(count=300):
    """Each box overlaps only the next, so that every decision hangs on the one before."""
    left = np.arange(count, dtype=np.float32)
    boxes = np.stack([left * 0, left, left * 0 + 4, left + 4], -1)
    return [boxes[None, :, None], np.linspace(0.99, 0.3, count, dtype=np.float32)[None, :, None]]


def pile(apart, count=5200):
    """Equal boxes, best first, except for those at these places."""
    boxes = np.tile(np.float32([0, 0, 10, 10]), (count, 1))
    boxes[apart] += 20 * np.arange(1, len(apart) + 1, dtype=np.float32)[:, None]
    return [boxes[None, :, None], np.linspace(0.99, 0.3, count, dtype=np.float32)[None, :, None]]


def on_the_thresholds():
    """An overlap of exactly a half, and a score of exactly a quarter."""
    boxes = np.float32([[0, 0, 4, 4], [0, 0, 4, 2], [8, 8, 9, 9], [20, 20, 20, 24]])
    return [boxes[None, :, None], np.float32([0.9, 0.8, 0.25, 0.5])[None, :, None]]


def detector():
    """What FastestDet, trained on COCO, makes of two photographs. Scores under 0.009 are 0."""
    saved = np.load(DATA / "detector.npz")
    scores = np.zeros(saved["shape"], np.float32)
    scores.flat[saved["places"]] = saved["scores"]
    return [saved["boxes"][:, :, None], scores]


def efficient(inputs, dynamic=False, **fields):
    usual = {"score_threshold": 0.25, "iou_threshold": 0.5, "max_output_boxes": 40}
    usual.update(background_class=-1, score_activation=0, box_coding=0)
    return Case("EfficientNMS_TRT", inputs, {**usual, **fields}, 4, dynamic)


def efficient_onnx(inputs, dynamic=False, **fields):
    usual = {"score_threshold": 0.9, "iou_threshold": 0.4, "max_output_boxes_per_class": 30}
    fields = {**usual, "center_point_box": 0, **fields}
    return Case("EfficientNMS_ONNX_TRT", inputs, fields, 1, dynamic)


def batched(inputs, dynamic=False, plugin="BatchedNMSDynamic_TRT", **fields):
    usual = {"shareLocation": 1, "backgroundLabelId": -1, "numClasses": inputs[1].shape[2]}
    usual.update(topK=100, keepTopK=60, scoreThreshold=0.25, iouThreshold=0.5)
    usual.update(isNormalized=0, clipBoxes=0)
    return Case(plugin, inputs, {**usual, **fields}, 4, dynamic)


def nms_cases():
    boxes, scores = flat(crowd())
    one_empty = [boxes, scores * np.float32([0.1, 1])[:, None, None]]
    logits = [boxes, np.log(scores / (1 - scores))]
    few = [boxes[:1, :12], scores[:1, :12, :1] * 0.01]
    offsets = noise(*boxes.shape) * 0.2
    return {
        "efficient": efficient([boxes, scores]),
        "efficient, any batch": efficient(flat(crowd(3)), dynamic=True, max_output_boxes=100),
        "efficient, four axes": efficient([boxes[:, :, None], scores[..., None]]),
        "efficient, boxes by class": efficient(crowd(own_boxes=True)),
        "efficient, centres": efficient(centred([boxes, scores]), box_coding=1),
        "efficient, flipped corners": efficient(flipped([boxes, scores])),
        "efficient, background": efficient([boxes, scores], background_class=1),
        "efficient, logits": efficient(logits, score_activation=1, score_threshold=0.9),
        "efficient, an empty image": efficient(one_empty),
        "efficient, tiny threshold": efficient(few, score_threshold=0.005, max_output_boxes=20),
        "efficient, anchors": efficient([offsets, scores, boxes[:1]]),
        "efficient, centred anchors": efficient(
            [offsets, scores, centred([boxes])[0]], box_coding=1
        ),
        "efficient, thresholds": efficient(on_the_thresholds(), max_output_boxes=6),
        "efficient, chain": efficient(chain(), max_output_boxes=200),
        "efficient, 5000 candidates": efficient(pile([3839, 3840, 4999, 5000]), max_output_boxes=6),
        "efficient, detector": efficient(detector(), iou_threshold=0.45, max_output_boxes=100),
        "efficient, detector for mAP": efficient(
            detector(), score_threshold=0.01, iou_threshold=0.65, max_output_boxes=300
        ),
        "efficient, halves": efficient(halves(flat(crowd(1, 40)))),
        "onnx": efficient_onnx(flat(crowd(1))),
        "onnx, full": efficient_onnx(flat(crowd(1)), max_output_boxes_per_class=4),
        "onnx, centres": efficient_onnx(centred(flat(crowd(1))), center_point_box=1),
        "onnx, an empty image": efficient_onnx(one_empty, dynamic=True),
        "onnx, two images": efficient_onnx([boxes, scores]),
        "onnx, nothing": efficient_onnx([boxes, scores * 0.5]),
        "batched": batched(crowd()),
        "batched, static": batched(crowd(), plugin="BatchedNMS_TRT"),
        "batched, any batch": batched(crowd(3), dynamic=True),
        "batched, normalized": batched(crowd(size=1.0), isNormalized=1, clipBoxes=1),
        "batched, small pixels": batched(crowd(size=1.0), iouThreshold=0.4),
        "batched, not as Caffe": batched(crowd(size=30.0), caffeSemantics=0),
        "batched, boxes by class": batched(crowd(own_boxes=True), shareLocation=0),
        "batched, flipped corners": batched(flipped(crowd())),
        "batched, background": batched(crowd(), backgroundLabelId=0),
        "batched, small topK": batched(crowd(), topK=12, keepTopK=12, iouThreshold=0.1),
        "batched, large topK": batched(pile([3839, 3840, 4095, 4096]), topK=4096, keepTopK=6),
        "batched, thresholds": batched(on_the_thresholds(), isNormalized=1, keepTopK=6),
        "batched, chain": batched(chain(), topK=300, keepTopK=200),
        "batched, equal scores": batched([crowd()[0], crowd()[1].round(1)], keepTopK=100),
        "batched, detector": batched(detector(), topK=400, keepTopK=100, scoreThreshold=0.01),
        "batched, many classes": batched(
            crowd(1, 300, 20), topK=40, keepTopK=40, iouThreshold=0.01
        ),
    }


def arithmetic_cases():
    image, row = noise(2, 4, 4, 6), noise(6, seed=1)
    crops = np.float32([[0.1, 0.2, 0.8, 0.9], [-0.2, 0.5, 0.7, 1.3], [0.9, 0.9, 0.1, 0.2]])
    crops = np.stack([crops, crops[::-1]])
    crop = {"crop_width": 3, "crop_height": 4}
    normalize = {"nbWeights": 1, "eps": 1e-3, "acrossSpatial": 0}
    tokens = [noise(3, 2, 16, 1, 1), noise(3, 2, 16, 1, 1, seed=1)]
    skip = {"ld": 16, "type_id": 0, "beta": noise(16, seed=2), "gamma": noise(16, seed=3)}
    wide = [noise(1, 128, 2, 2).astype(np.float16), noise(128, seed=1), noise(128, seed=2)]
    scatter = [image, np.int32([[1, 2], [0, 0]]), noise(2, 4, 6, seed=1)]
    levels = [np.int32([[3, 4], [2, 2]]), np.int32([0, 12])]
    points = [noise(2, 5, 3, 2, 4, 2, seed=1) * 0.4 + 0.5, noise(2, 5, 3, 2, 4, seed=2)]
    return {
        "deformable": Case(
            "MultiscaleDeformableAttnPlugin_TRT",
            [noise(2, 16, 3, 4), *levels, *points],
            dynamic=True,
        ),
        "gelu": Case("CustomGeluPluginDynamic", [image], {"type_id": 0}, dynamic=True),
        "gelu, bias": Case("CustomGeluPluginDynamic", [image], {"type_id": 0, "bias": row}),
        "split gelu": Case("SplitGeLU", [noise(1, 1, 2560)]),
        "normalize, shared": Case(
            "Normalize_TRT", [image], {**normalize, "weights": row[:1], "channelShared": 1}
        ),
        "group norm": Case("GroupNorm", wide, {"epsilon": 0.1, "bSwish": 1}),
        "skip layer norm": Case("CustomSkipLayerNormPluginDynamic", tokens, skip),
        "skip layer norm, bias": Case(
            "CustomSkipLayerNormPluginDynamic", tokens, {**skip, "bias": noise(16, seed=4)}
        ),
        "coordinates": Case("CoordConvAC", [noise(2, 1, 4, 4)]),
        "coordinates, oblong": Case("CoordConvAC", [noise(2, 1, 3, 5)]),
        "batch tile": Case("BatchTilePlugin_TRT", [image, noise(2, 1, 2, 3, 2)]),
        "special slice": Case("SpecialSlice_TRT", [noise(2, 5, 6)]),
        "reorg": Case("Reorg_TRT", [noise(2, 8, 4, 6)], {"stride": 2}),
        "resize": Case("ResizeNearest_TRT", [image[:, :1]], {"scale": 2.0}),
        "resize, by a fraction": Case("ResizeNearest_TRT", [noise(1, 1, 10, 7)], {"scale": 1.3}),
        "scatter": Case("ScatterND", scatter),
        "crop": Case("CropAndResize", [image, crops[..., None]], crop),
        "crop, any batch": Case(
            "CropAndResizeDynamic", [image, crops[..., None]], crop, dynamic=True
        ),
        "crop, one row": Case(
            "CropAndResizeDynamic", [image, crops[..., None]], {**crop, "crop_height": 1}
        ),
    }


def ssd(plugin="NMSDynamic_TRT", own_boxes=False, images=2, **fields):
    """Offsets, scores, and each image's priors with their variances."""
    boxes, scores = crowd(images, 24, size=1.0)
    offsets = noise(images, 24 * 4 * (3 if own_boxes else 1), 1, 1) * 0.1
    variances = np.broadcast_to(np.float32([0.1, 0.3, 0.2, 0.4]), boxes.shape)
    priors = np.stack([boxes, variances], 1).reshape(images, 2, -1, 1)
    usual = {"shareLocation": int(not own_boxes), "varianceEncodedInTarget": 0, "numClasses": 3}
    usual.update(backgroundLabelId=0, topK=20, keepTopK=10, confidenceThreshold=0.7)
    usual.update(nmsThreshold=0.4, confSigmoid=0, isNormalized=1, inputOrder=[0, 1, 2])
    inputs = [offsets, scores.reshape(images, -1, 1, 1), priors]
    return Case(plugin, inputs, {**usual, **fields}, 2)


def ssd_cases():
    maps = [noise(1, 1, 2, 3), noise(1, 1, 20, 36)]
    variance = [0.1, 0.1, 0.2, 0.2]
    prior = {"minSize": [4.0], "maxSize": [9.0], "aspectRatios": [1.0, 2.0], "variance": variance}
    prior.update(flip=1, clip=0, imgH=0, imgW=0, stepH=0.0, stepW=0.0, offset=0.5)
    given = {"minSize": [8.0, 16.0], "maxSize": [18.0, 25.0], "flip": 0, "clip": 1, "offset": 0.25}
    given.update(imgH=16, imgW=32, stepH=8.0, stepW=4.0)
    grid = {"numLayers": 3, "minSize": 0.2, "maxSize": 0.9, "variance": variance}
    grid.update(aspectRatios=[1.0, 2.0, 0.5, 3.0])
    reordered = ssd("NMS_TRT", inputOrder=[0, 2, 1], confSigmoid=1, confidenceThreshold=0.68)
    return {
        "ssd": reordered._replace(inputs=[reordered.inputs[n] for n in (0, 2, 1)]),
        "ssd, own priors": ssd("NMS_TRT", codeType=1, isBatchAgnostic=0),
        "ssd, corners": ssd(codeType=0)._replace(dynamic=True),
        "ssd, centres": ssd(codeType=1, varianceEncodedInTarget=1, images=1),
        "ssd, sized corners": ssd(codeType=2, own_boxes=True, images=1, keepTopK=20),
        "priors": Case("PriorBox_TRT", maps, prior),
        "priors, given steps": Case("PriorBox_TRT", maps, {**prior, **given}),
        "anchors": Case("GridAnchor_TRT", maps[:1], {**grid, "featureMapShapes": [2, 1, 1]}, 3),
        "anchors, oblong": Case(
            "GridAnchorRect_TRT", maps[:1], {**grid, "featureMapShapes": [2, 3, 1, 2, 1, 1]}, 3
        ),
    }


def other_cases():
    regions = np.float32([[1, 1, 9, 6], [-4, 3, 14.5, 11], [5, 2, 5.5, 2.2]])
    pooled = [noise(2, 2, 4, 6), regions, np.int32([1, 0, 1])]
    roi = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    # Numbers that say where they came from, and take little room.
    places = np.arange(32, dtype=np.float32) + np.float32([[0], [0.5]] * 32)
    attention = [np.eye(64, dtype=np.float32)[None] / 4, places[None], places[None] * 32]
    cells = np.int32([[0, 0, 1, 2], [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    pillars = [np.arange(512, dtype=np.float32).reshape(2, 4, 64), np.stack([cells, cells[::-1]])]
    return {
        "roi": Case("ROIAlign_TRT", pooled, {**roi, "sampling_ratio": 2}),
        "roi, adaptive": Case("ROIAlign_TRT", pooled, {**roi, "output_height": 1}),
        "roi, maximum": Case(
            "ROIAlign_TRT", pooled, {**roi, "mode": 0, "coordinate_transformation_mode": 0}
        ),
        "disentangled": Case("DisentangledAttention_TRT", attention, {"span": 16, "factor": 0.5}),
        "pillars": Case(
            "PillarScatterPlugin", [*pillars, np.int32([3, 2])], {"dense_shape": [2, 3]}
        ),
    }


CASES = {**nms_cases(), **arithmetic_cases(), **ssd_cases(), **other_cases()}
