"""Layers that slide a window or resample: convolution, pooling, padding, resize, grid sample."""

from tests.oracle.sweep.sketch import (
    ALL_MODES,
    DYNAMIC,
    EXPLICIT,
    IMPLICIT,
    STATIC,
    cases,
    each,
    members,
)

PADDING_MODES = members("PaddingMode")
UNEVEN = {"pre_padding": (1, 0), "post_padding": (0, 2)}
WINDOW_SETTINGS = [
    {},
    {"stride": (2, 1)},
    {"padding": (1, 2)},
    {"pre_padding": (1, 2)},
    {"post_padding": (2, 1)},
    {"padding": (1, 1), "post_padding": (0, 2)},
    {"pre_padding": (2, 0), "padding_nd": (1, 1)},
    *each("padding_mode", PADDING_MODES, stride_nd=(2, 2)),
    *each("padding_mode", PADDING_MODES, stride=(2, 3), padding=(1, 1)),
    *each("padding_mode", PADDING_MODES, stride=(2, 2), **UNEVEN),
]
STRIDED = each("padding_mode", PADDING_MODES[1:], stride=(2, 3), padding=(1, 1))
KERNEL_SETTINGS = [
    {"dilation_nd": (2, 1)},
    {"dilation_nd": (2, 1), "stride": (2, 2), "padding_mode": "PaddingMode.SAME_UPPER"},
    {"padding": (3, 3)},
    {"pre_padding": (-1, 0), "post_padding": (0, -1)},
]


@cases(settings=[*WINDOW_SETTINGS, *KERNEL_SETTINGS, {"dilation": (1, 2)}, {"kernel_size": (9, 1)}])
@cases(DYNAMIC, IMPLICIT, settings=STRIDED)
def convolution(n, settings):
    size = (9, 6) if "kernel_size" in settings else (6, 6)
    layer = n.add_convolution(n.image(2, *size), 1, (3, 3), n.weights(18), n.weights(1))
    return n.set(layer, settings)


@cases(settings=[*WINDOW_SETTINGS, *KERNEL_SETTINGS])
@cases(DYNAMIC, IMPLICIT, settings=STRIDED)
def deconvolution(n, settings):
    layer = n.add_deconvolution(n.image(2, 3, 3), 1, (3, 3), n.weights(18), n.weights(1))
    return n.set(layer, settings)


KINDS = ["convolution", "deconvolution"]


@cases(STATIC, IMPLICIT, kind=KINDS, groups=[1, 2, 4], size=[(2, 2), (2, 1, 2)])
def grouped(n, kind, groups, size):
    x, kernel = n.image(4, *[2] * len(size)), n.weights(4, 4 // groups, *size)
    return n.set(getattr(n, f"add_{kind}_nd")(x, 4, size, kernel), num_groups=groups)


@cases(kind=KINDS, groups=[1, 2, 8], size=[(3, 3), (3, 3, 3)], stride=[1, 2])
def grouped_and_strided(n, kind, groups, size, stride):
    x, kernel = n.image(8, *[5] * len(size)), n.weights(8, 8 // groups, *size)
    layer = getattr(n, f"add_{kind}_nd")(x, 8, size, kernel, n.weights(8))
    return n.set(layer, num_groups=groups, stride_nd=[stride] * len(size))


@cases(kind=KINDS, shape=[(2, 3, 3), (2, 1, 2, 3, 3)], dtype=["float32"])
@cases(kind=KINDS, shape=[(1, 2, 3, 3)], dtype=["float16"])
def kernel_rank_and_type(n, kind, shape, dtype):
    weights = n.weights(16, dtype=dtype), n.weights(2, dtype=dtype)
    return getattr(n, f"add_{kind}")(n.input(*shape), 2, (2, 2), *weights)


@cases(kind=KINDS)
def kernel_assigned_later(n, kind):
    layer = getattr(n, f"add_{kind}")(n.image(2, 3, 3), 1, (1, 1), n.weights(2))
    return n.set(
        layer, num_output_maps=2, kernel_size=(2, 2), kernel=n.weights(16), bias=n.weights(2)
    )


@cases(*ALL_MODES, shape=[(3, 2, 2), (3, 1, 1), (2, 3, 2, 2)], bias=[True])
@cases(shape=[(3, 2), (3, 2, 2)], bias=[False])
def fully_connected(n, shape, bias):
    x = n.image(*shape, dynamic=(0,))
    count = 3 * 4 if shape[-1] == 2 and len(shape) > 2 else 3 * shape[-1]
    return n.add_fully_connected(x, 4, n.weights(4, count), n.weights(4) if bias else None)


POOLS = members("PoolingType")
COUNTS_PADDING = {"average_count_excludes_padding": False}


@cases(kind=POOLS[:2], settings=WINDOW_SETTINGS)
@cases(kind=POOLS[1:2], settings=[{**settings, **COUNTS_PADDING} for settings in WINDOW_SETTINGS])
@cases(DYNAMIC, IMPLICIT, kind=POOLS[:2], settings=STRIDED)
@cases(DYNAMIC, kind=POOLS[1:2], settings=[{**settings, **COUNTS_PADDING} for settings in STRIDED])
@cases(kind=POOLS, settings=[{"window_size": (2, 4)}, {"blend_factor": 0.25}])
@cases(kind=POOLS[2:], settings=each("padding", [(1, 1)], blend_factor=0.25, **COUNTS_PADDING))
@cases(*ALL_MODES, kind=POOLS[2:], settings=[{}, {"blend_factor": 0.75, "padding": (1, 1)}])
def pooling(n, kind, settings):
    return n.set(n.add_pooling(n.image(1, 6, 6), kind, (3, 3)), settings)


@cases(*EXPLICIT, kind=POOLS[:2], mode=PADDING_MODES, padding=[0, 1], counts=[False])
@cases(kind=POOLS[1:2], mode=PADDING_MODES, padding=[0, 1], counts=[True])
def pooling_last_window(n, kind, mode, padding, counts):
    """Rounding up gives a window that starts in the padding, or past the input."""
    layer = n.add_pooling(n.image(1, 5, 6), kind, (2, 2))
    layer.average_count_excludes_padding = not counts
    return n.set(layer, stride=(2, 3), padding=(padding, padding), padding_mode=mode)


@cases(STATIC, IMPLICIT, kind=POOLS, settings=each("padding_nd", [(1, 0, 1)], stride_nd=(1, 2, 2)))
def pooling_3d(n, kind, settings):
    return n.set(n.add_pooling_nd(n.image(1, 3, 4, 4), kind, (2, 2, 2)), settings)


@cases(kind=POOLS[:2], shape=[(2, 4, 4), (2, 1, 2, 3, 3)])
def pooling_rank(n, kind, shape):
    return n.add_pooling(n.input(*shape), kind, (2, 2))


@cases(*ALL_MODES, pre=[(1, 2), (-1, 0)], post=[(0, 1), (1, -2)], dtype=["float32"])
@cases(pre=[(1, 0)], post=[(0, 1)], dtype=["int32", "float16"])
def padding(n, pre, post, dtype):
    return n.add_padding(n.image(2, 3, 4, dtype=dtype), pre, post)


@cases(shape=[(2, 3), (2, 2, 3), (2, 1, 2, 2, 3)])
def padding_assigned_later(n, shape):
    layer = n.add_padding_nd(n.input(*shape), (0, 0), (0, 0))
    return n.set(layer, pre_padding=(1, 0), post_padding=(0, 2))


@cases(window=[1, 2, 3, 4, 5, 7, 15], settings=[{}])
@cases(*ALL_MODES, window=[3], settings=[{"window_size": 5, "alpha": 2.0, "beta": 0.5, "k": 1.0}])
def lrn(n, window, settings):
    return n.set(n.add_lrn(n.image(6, 2, 2), window, 0.75, 0.625, 1.5), settings)


RESIZE_MODES = members("ResizeMode")
TRANSFORMATIONS = members("ResizeCoordinateTransformation")
SAMPLINGS = [
    settings
    for mode in each("resize_mode", RESIZE_MODES)
    for settings in each("coordinate_transformation", TRANSFORMATIONS, **mode)
]
ROUNDINGS = [
    {**settings, "nearest_rounding": rounding}
    for settings in each("coordinate_transformation", TRANSFORMATIONS)
    for rounding in members("ResizeRoundMode")
]
LINEAR, CUBIC = ({"resize_mode": f"ResizeMode.{name}"} for name in ("LINEAR", "CUBIC"))
CUBICS = [
    {**settings, **more}
    for settings in each("coordinate_transformation", TRANSFORMATIONS[2:], **CUBIC)
    for more in ({"cubic_coeff": -0.5}, {"exclude_outside": 1})
]
SELECTORS = [
    {**settings, "selector_for_single_pixel": selector}
    for settings in SAMPLINGS[4:]
    for selector in members("ResizeSelector")
]
#: The order of two assignments may matter, and so may an assignment that changes nothing.
REASSIGNED = [
    *({"coordinate_transformation": name, **LINEAR} for name in TRANSFORMATIONS),
    {**LINEAR, "nearest_rounding": "ResizeRoundMode.FLOOR"},
    {**LINEAR, "selector_for_single_pixel": "ResizeSelector.FORMULA"},
]


@cases(size=[(6, 8), (5, 7), (2, 3)], settings=SAMPLINGS + ROUNDINGS)
@cases(size=[(5, 7)], settings=CUBICS + REASSIGNED)
@cases(size=[(1, 1), (1, 6)], settings=SAMPLINGS + SELECTORS)
@cases(IMPLICIT, size=[(5, 7)], settings=SAMPLINGS)
def resize_to_shape(n, size, settings):
    x = n.image(1, 3, 4)
    return n.set(n.add_resize(x), settings, shape=(*tuple(x.shape)[:-2], *size))


@cases(*ALL_MODES, scales=[(2, 2), (1.5, 0.7)], settings=SAMPLINGS)
def resize_by_scales(n, scales, settings):
    x = n.image(1, 3, 4)
    return n.set(n.add_resize(x), settings, scales=[1] * (len(x.shape) - 2) + list(scales))


@cases(DYNAMIC, settings=SAMPLINGS)
def resize_to_tensor(n, settings):
    layer = n.add_resize(n.image(1, 3, 4))
    layer.set_input(1, n.add_shape(n.image(1, 5, 7)).get_output(0))
    return n.set(layer, settings)


@cases(
    shapes=[
        ((3,), (7,)),
        ((2, 3), (3, 5)),
        ((1, 2, 3), (1, 2, 7)),
        ((2, 2, 2), (3, 3, 3)),
        ((1, 2, 2, 2), (1, 3, 2, 5)),
        ((1, 2, 2, 2), (2, 2, 2, 2)),
        ((1, 1, 2, 2, 2), (1, 1, 3, 4, 5)),
    ],
    settings=[{}, LINEAR],
)
def resize_other_axes(n, shapes, settings):
    return n.set(n.add_resize(n.input(*shapes[0])), settings, shape=shapes[1])


@cases(STATIC, IMPLICIT, last=["shape", "scales"])
def resize_assigned_twice(n, last):
    layer = n.add_resize(n.input(1, 1, 2, 2))
    settings = {"shape": (1, 1, 3, 3), "scales": (1, 1, 2, 2)}
    return n.set(n.set(layer, settings), {last: settings[last]})


@cases(dtype=["int32", "float16"], settings=[{}, LINEAR])
def resize_type(n, dtype, settings):
    return n.set(n.add_resize(n.image(1, 2, 2, dtype=dtype)), settings, shape=(1, 1, 3, 4))


@cases(
    settings=[
        {**mode, **sample, **corners}
        for mode in each("interpolation_mode", members("InterpolationMode"))
        for sample in each("sample_mode", ["SampleMode.CLAMP", "SampleMode.REFLECT"])
        for corners in each("align_corners", [True])
    ]
)
@cases(*EXPLICIT, settings=each("sample_mode", members("SampleMode")))
def grid_sample(n, settings):
    grid = n.image(3, 4, 2, low=-1.5, high=1.5, dynamic=(0,))
    return n.set(n.add_grid_sample(n.image(2, 4, 5), grid), settings)
