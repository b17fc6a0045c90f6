"""The half of an execution context that holds its profile and its shapes."""

from __future__ import annotations

import copy
import math

from trtcompat.testing.gpu.memory import ALIGNMENT
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.trt.plan import ModelError, Tensor
from trtcompat.testing.trt.queries import EngineQueries
from trtcompat.testing.trt.world import Address, HasLog, Shape

ICudaEngine = EngineQueries  # the name that `binding` wraps it under
REMEMBERED_SHAPES = 256


class ShapeState(HasLog):
    def __init__(self, engine: ICudaEngine) -> None:
        self._engine = engine
        self.plan, self.log, self.world = engine.plan, copy.copy(engine.log), engine.world
        self.addresses: dict[str, int] = {}
        self._given: dict[str, Shape] = {}
        self._output_shapes: dict[tuple[Shape, ...], dict[str, Shape]] = {}
        self.found: dict[str, Shape] = {}  # the last run's data-dependent shapes
        # 8.5 acts late on a shape that is set by name. This holds the shapes before those.
        self.put_off: dict[str, Shape | None] = {}
        self.would_run_stale = False
        self._profile = -1
        self.changes = 0  # of shape or profile; each spoils the graphs captured before it
        self._claim(0)

    @property
    def engine(self) -> ICudaEngine:
        return self._engine

    @property
    def active_optimization_profile(self) -> int:
        return self._profile

    @active_optimization_profile.setter
    def active_optimization_profile(self, profile: int) -> None:
        if not self.set_optimization_profile_async(profile, 0):
            raise RuntimeError("Error in set optimization profile.")

    def set_optimization_profile_async(self, profile_index: int, stream_handle: Address) -> bool:
        where = "IExecutionContext::setOptimizationProfileAsync"
        if not 0 <= profile_index < self.plan.profiles:
            return self.log.error(where, "profileIndex >= 0 && < getNbOptimizationProfiles()")
        return self._claim(profile_index) or self.log.error(
            where,
            f"Profile {profile_index} has been chosen by another IExecutionContext. "
            "Real TensorRT 8.5 may crash here.",
        )

    def _claim(self, profile: int) -> bool:
        dynamic = any(tensor.is_shape or -1 in tensor.shape for tensor in self.plan.inputs)
        if dynamic and not self.plan.shares_profiles and profile != self._profile:
            with self.world.machine.exclusive():
                if self._engine.owners.setdefault(profile, self) is not self:
                    return False
                self._engine.owners.pop(self._profile, None)
            self._given.clear()
            self.put_off.clear()
        self.changes += profile != self._profile
        self._profile = profile
        return True

    def _setting(self, tensor: Tensor) -> Shape | None:
        """An input's shape, or a shape tensor's values, if that is known yet."""
        address = self.addresses.get(tensor.name)
        if tensor.is_shape and address:
            return self._read_host(tensor, address)
        low, _, high = tensor.ranges[self._profile]
        return self._given.get(tensor.name, low if low == high and not tensor.is_shape else None)

    def _read_host(self, tensor: Tensor, address: int) -> Shape | None:
        memory, dtype = self.world.machine.memory, tensor.numpy_dtype
        with self.world.machine.exclusive():
            block = memory.find(address)
            try:
                if block and not block.pinned:
                    raise CudaError("INVALID_VALUE")
                data = memory.any_view(address, math.prod(tensor.shape) * dtype.itemsize)
            except CudaError:
                self.log.error("IExecutionContext", f"{tensor.name} must be in host memory")
                return None
        return tuple(data.view(dtype).tolist())

    def _fits(self, tensor: Tensor, setting: Shape) -> bool:
        where = "IExecutionContext::setInputShape"
        if self._profile < 0:
            return self.log.error(where, "The context has no profile")
        low, _, high = tensor.ranges[self._profile]
        if _within(tensor.ranges[self._profile], setting):
            return True
        return self.log.error(
            where,
            f"Set dimension {list(setting)} for tensor {tensor.name} does not satisfy any "
            f"optimization profiles. Valid range for profile {self._profile}: "
            f"{list(low)}..{list(high)}.",
        )

    def give(self, tensor: Tensor | None, setting: Shape, *, is_shape: bool = False) -> bool:
        if tensor is None or not tensor.is_input or (is_shape and not tensor.is_shape):
            return self.log.error("IExecutionContext::setInputShape", "The tensor is no such input")
        if tensor.is_shape and not is_shape:
            return setting == tensor.shape
        # On real RTX 1.4 any profile's range will do here, and only the enqueue fails.
        fits_any = any(_within(limits, setting) for limits in tensor.ranges)
        fits = (fits_any and self.world.major >= 10) or self._fits(tensor, setting)
        if fits:
            self.changes += setting != self._setting(tensor)
            self._given[tensor.name] = setting
        return fits

    def unspecified(self) -> list[Tensor]:
        return [tensor for tensor in self.plan.inputs if self._setting(tensor) is None]

    def resolve(self) -> tuple[dict[str, Shape], dict[str, Shape]] | None:
        """The inputs' settings and the outputs' shapes, or None if they are missing or clash."""
        found = {tensor.name: self._setting(tensor) for tensor in self.plan.inputs}
        settings = {name: setting for name, setting in found.items() if setting is not None}
        if settings != found or not all(self._fits(t, settings[t.name]) for t in self.plan.inputs):
            return None
        key = tuple(settings.values())
        if key not in self._output_shapes:
            if len(self._output_shapes) >= REMEMBERED_SHAPES:
                self._output_shapes.clear()
            try:
                self._output_shapes[key] = self._try_shapes(settings)
            except ModelError as error:
                self.log.error(
                    "IExecutionContext", f"Shape calculation: {error}", 7, "Internal Error"
                )
                return None
        return settings, self._output_shapes[key]

    def _try_shapes(self, settings: dict[str, Shape]) -> dict[str, Shape]:
        if all(-1 not in tensor.shape for tensor in self.plan.tensors):
            return {tensor.name: tensor.shape for tensor in self.plan.outputs}
        shapes = self.plan.output_shapes(settings)
        return {
            t.name: tuple(
                -1 if i in t.data_dependent_axes else n for i, n in enumerate(shapes[t.name])
            )
            for t in self.plan.outputs
        }

    def shape_of(self, tensor: Tensor | None) -> Shape | None:
        if tensor is None or tensor.is_shape or -1 not in tensor.shape:
            return tensor.shape if tensor else None
        if tensor.is_input:
            return self._setting(tensor) or tensor.shape
        if self.unspecified():
            return tensor.shape
        resolved = self.resolve()
        return resolved[1][tensor.name] if resolved else None

    def strides_of(self, tensor: Tensor | None) -> Shape | None:
        shape = self.shape_of(tensor)
        if shape is None or -1 in shape:
            return None
        return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

    @property
    def all_binding_shapes_specified(self) -> bool:
        if self._profile < 0 or None in self.put_off.values():
            return False
        return all(tensor.is_shape for tensor in self.unspecified())

    @property
    def all_shape_inputs_specified(self) -> bool:
        return not any(tensor.is_shape for tensor in self.unspecified())

    def set_input_shape(self, name: str, shape: Shape) -> bool:
        tensor = self._engine.tensor(name)
        before = self._setting(tensor) if tensor and tensor.is_input else None
        accepted = self.give(tensor, shape)
        if accepted and self.world.release == (8, 5) and -1 in getattr(tensor, "shape", ()):
            self.put_off.setdefault(name, before)
        return accepted

    def _overlook_put_off_shapes(self) -> None:
        earlier = self.put_off.items()
        self.would_run_stale |= any(old not in (None, self._given[name]) for name, old in earlier)

    def get_tensor_shape(self, name: str) -> Shape | None:
        """After a run, a data-dependent shape stays that run's, whatever is set next."""
        self.put_off.clear()
        shape = self.shape_of(self._engine.tensor(name))
        return self.found.get(name, shape) if shape and -1 in shape else shape

    def get_tensor_strides(self, name: str) -> Shape | None:
        self._overlook_put_off_shapes()
        return self.strides_of(self._engine.tensor(name))

    def infer_shapes(self) -> list[str]:
        self.put_off.clear()
        missing = [tensor.name for tensor in self.unspecified()]
        if not missing and self.resolve() is None:
            raise RuntimeError("infer_shapes error.")
        return missing

    def get_max_output_size(self, name: str) -> int:
        """No axis that depends on the data is longer than the largest input."""
        self._overlook_put_off_shapes()
        tensor, resolved = self._engine.tensor(name), self.resolve()
        if tensor is None or tensor.is_input or resolved is None:
            return -1
        if tensor.holds_indices and self.world.release == (8, 5):
            return ALIGNMENT  # as real 8.5.3 answers, though it is no bound
        longest = max(map(math.prod, resolved[0].values()), default=1)
        shape = tuple(longest if n < 0 else n for n in resolved[1][name])
        size = math.prod(shape) * tensor.numpy_dtype.itemsize
        return size + -size % ALIGNMENT

    def _bound(self, binding: int) -> Tensor | None:
        """An index of the first profile stands for the same tensor in any."""
        tensor, profile = self._engine.slot(binding)
        if tensor and profile not in (0, self._profile):
            self.log.error("IExecutionContext", f"Binding {binding} belongs to another profile")
            return None
        return tensor

    def set_binding_shape(self, binding: int, shape: Shape) -> bool:
        if self.plan.max_batch_size:
            return self.log.error("IExecutionContext", "The engine has implicit batch")
        tensor = self._bound(binding)
        accepted = self.give(tensor, shape)
        if tensor and accepted:
            self.put_off.pop(tensor.name, None)
        return accepted

    def set_shape_input(self, binding: int, shape: Shape) -> bool:
        return self.give(self._bound(binding), shape, is_shape=True)

    def get_binding_shape(self, binding: int) -> Shape | None:
        """A length that depends on the data is 0 until the first run."""
        tensor, profile = self._engine.slot(binding)
        if profile != max(self._profile, 0):
            return self._engine.get_binding_shape(binding)
        shape = self.shape_of(tensor)
        if tensor and shape and tensor.data_dependent_axes and not self.unspecified():
            return self.found.get(tensor.name, tuple(max(length, 0) for length in shape))
        return shape

    def get_strides(self, binding: int) -> Shape | None:
        return self.strides_of(self._engine.slot(binding)[0])

    def get_shape(self, binding: int) -> list[int]:
        tensor, profile = self._engine.slot(binding)
        if tensor is None or not tensor.is_shape:
            raise RuntimeError("Error in get shape bindings.")
        values = self._setting(tensor) if profile == max(self._profile, 0) else None
        return list(values or [0] * math.prod(tensor.shape))


def _within(limits: list[Shape], setting: Shape) -> bool:
    low, _, high = limits
    return len(setting) == len(low) and all(a <= n <= b for a, n, b in zip(low, setting, high))
