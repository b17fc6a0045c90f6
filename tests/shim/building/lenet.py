"""LeNet, layer by layer in TensorRT 8's implicit-batch style, and the same in NumPy."""

import numpy as np

from tests.shim.building.layer_cases import convolve, softmax, windows
from tests.shim.building.old_style import noise

SHAPES = {"conv1": (20, 1, 5, 5), "conv2": (50, 20, 5, 5), "fc1": (500, 800), "fc2": (10, 500)}
KERNELS = {name: noise(*s) / np.float32(np.prod(s[1:]) ** 0.5) for name, s in SHAPES.items()}
BIASES = {name: noise(shape[0], seed=1) / 10 for name, shape in SHAPES.items()}
IMAGES = noise(5, 1, 28, 28, seed=2)


def populate(trt, network):
    x = network.add_input("image", trt.float32, (1, 28, 28))
    for name in ("conv1", "conv2"):
        conv = network.add_convolution(x, SHAPES[name][0], (5, 5), KERNELS[name], BIASES[name])
        conv.stride = (1, 1)
        pool = network.add_pooling(conv.get_output(0), trt.PoolingType.MAX, (2, 2))
        pool.stride = (2, 2)
        x = pool.get_output(0)
    fc1 = network.add_fully_connected(x, 500, KERNELS["fc1"], BIASES["fc1"])
    relu = network.add_activation(fc1.get_output(0), trt.ActivationType.RELU)
    fc2 = network.add_fully_connected(relu.get_output(0), 10, KERNELS["fc2"], BIASES["fc2"])
    network.add_softmax(fc2.get_output(0)).get_output(0).name = "digit"
    network.mark_output(network.get_layer(network.num_layers - 1).get_output(0))


def expected(x):
    for name in ("conv1", "conv2"):
        x = windows(convolve(x, KERNELS[name], BIASES[name]), 2, 2).max((-2, -1))
    x = np.maximum(x.reshape(len(x), -1) @ KERNELS["fc1"].T + BIASES["fc1"], 0)
    return softmax(x @ KERNELS["fc2"].T + BIASES["fc2"], 1)[..., None, None]
