"""Giving a built engine new weights."""

from __future__ import annotations

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.testing.trt import graphs
from trtcompat.testing.trt.engine import ICudaEngine
from trtcompat.testing.trt.plan import Refittable
from trtcompat.testing.trt.values import Weights
from trtcompat.testing.trt.world import (
    Address,
    ILogger,
    Log,
    TensorLocation,
    WeightsArray,
    WeightsRole,
    World,
)


class Refitter:
    max_threads: int = 1

    def __init__(self, world: World, engine: ICudaEngine, logger: ILogger) -> None:
        self.log, self.plan = Log(world, logger), engine.plan
        if self.plan.refittable is None:
            self.log.error("createInferRefitter", "condition: engine.isRefittable()")
            raise TypeError("pybind11::init(): factory function returned nullptr")
        self._all = self.plan.refittable
        self._given: dict[str, Array] = {}

    @property
    def logger(self) -> ILogger:
        return self.log.logger

    def get_all(self) -> tuple[list[str], list[WeightsRole]]:
        return _by_layer(self._all)

    def get_all_weights(self) -> list[str | None]:
        return _by_name(self._all)

    def get_missing(self) -> tuple[list[str], list[WeightsRole]]:
        return _by_layer(self._missing())

    def get_missing_weights(self) -> list[str | None]:
        return _by_name(self._missing())

    def get_weights_prototype(self, weights_name: str) -> Weights:
        found = (np.empty(each.size, each.dtype) for each in self._all if each.name == weights_name)
        return Weights(self.log.world, next(found, None))

    def set_weights(self, layer_name: str, role: WeightsRole, weights: WeightsArray) -> bool:
        found = [each for each in self._all if (each.layer, each.role) == (layer_name, role)]
        return self._give(found, f"{role} of layer {layer_name}", weights)

    def set_named_weights(
        self, name: str, weights: WeightsArray, location: TensorLocation = "HOST"
    ) -> bool:
        found = [each for each in self._all if each.name == name]
        if self.log.world.major < 10 and any(each.size != weights.size for each in found):
            self._given.update((each.key, weights) for each in found)  # it is noticed in the refit
            return True
        return self._give(found, name, weights)

    def refit_cuda_engine(self) -> bool:
        if self._missing():
            missing = self.get_missing_weights()
            return self.log.error("IRefitter::refitCudaEngine", f"Weights are missing: {missing}")
        if any(self._given[w.key].size != w.size for w in self._all if w.key in self._given):
            text = "Assertion newWeights.count() == original.count() failed."
            return self.log.error("IRefitter::refitCudaEngine", text, 2, "Internal Error")
        self.plan.replace_model(graphs.with_constants(self.plan.model, self._given))
        return True

    def refit_cuda_engine_async(self, stream_handle: Address) -> bool:
        return self.refit_cuda_engine()

    def _give(self, found: list[Refittable], what: str, weights: Array) -> bool:
        where = "IRefitter::setWeights"
        if not found:
            return self.log.error(where, f"{what} cannot be refitted, or does not exist.")
        for each in found:
            converts = (
                self.log.world.major >= 10 and weights.dtype.kind == np.dtype(each.dtype).kind
            )
            if each.size != weights.size or not (each.dtype == weights.dtype.name or converts):
                was, given = f"{each.size} of {each.dtype}", f"{weights.size} of {weights.dtype}"
                return self.log.error(where, f"The weights {what} were {was}, and are {given}.")
        self._given.update((each.key, weights) for each in found)
        return True

    def _missing(self) -> list[Refittable]:
        """TensorRT 8 needs all weights of a layer once it is given one.

        Any version may also want those of layers that it has fused with it.
        """
        old = self.log.world.major < 10
        begun = {each.layer for each in self._all if old and each.key in self._given}
        return [each for each in self._all if each.layer in begun and each.key not in self._given]


def _by_layer(weights: list[Refittable]) -> tuple[list[str], list[str]]:
    return [each.layer for each in weights], [each.role for each in weights]


def _by_name(weights: list[Refittable]) -> list[str | None]:
    return list({each.name or each.key: each.name for each in weights}.values())
