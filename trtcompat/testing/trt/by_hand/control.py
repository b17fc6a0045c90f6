"""Loops, conditionals and assertions."""

from __future__ import annotations

from typing import Any, Sequence

import onnx
from onnx import TensorProto, helper

from trtcompat.testing.trt.by_hand.base import HandLayer, as_shape
from trtcompat.testing.trt.emitting import INT64, Emitter, Value, require
from trtcompat.testing.trt.layers import Graph, ILayer, ITensor, in_order, nodes_of, producers
from trtcompat.testing.trt.world import LoopOutput, TripLimit
from trtcompat.testing.unsimulated import refuse


class IAssertionLayer(HandLayer):
    kind, output_count = "ASSERTION", 0
    message: str

    def emit(self, condition: Value) -> list[Value]:
        holds, known = self.lengths(0, None)
        require(0 not in known, f"Condition violated: {self.message}")
        self.g.integers([0]).take(-holds + 1)  # which is out of bounds where it does not hold
        return []


class IIfConditional:
    name: str = ""

    def __init__(self, network: Graph) -> None:
        self.network = network
        self.condition: IConditionLayer | None = None

    def set_condition(self, condition: ITensor) -> IConditionLayer:
        self.condition = IConditionLayer(self.network, [condition], conditional=self)
        return self.condition

    def add_input(self, input: ITensor) -> IIfConditionalInputLayer:
        return IIfConditionalInputLayer(self.network, [input], conditional=self)

    def add_output(
        self, true_subgraph_output: ITensor, false_subgraph_output: ITensor
    ) -> IIfConditionalOutputLayer:
        branches = [true_subgraph_output, false_subgraph_output]
        return IIfConditionalOutputLayer(self.network, branches, conditional=self)


class IConditionLayer(HandLayer):
    kind, title, output_count = "CONDITION", "IfCondition", 0
    conditional: IIfConditional

    def emit(self, condition: Value) -> list[Value]:
        return []


class IIfConditionalInputLayer(HandLayer):
    kind, title = "CONDITIONAL_INPUT", "Input"
    conditional: IIfConditional

    def emit(self, x: Value) -> Value:
        return x


class IIfConditionalOutputLayer(HandLayer):
    """Both branches are computed, and one is chosen."""

    kind, title = "CONDITIONAL_OUTPUT", "Output"
    conditional: IIfConditional

    def known_inputs(self) -> list[ITensor]:
        condition = self.conditional.condition
        return [*super().known_inputs(), *(condition.known_inputs() if condition else ())]

    def emit(self, then: Value, otherwise: Value) -> Value:
        layer = self.conditional.condition
        require(layer, "The conditional has no condition.")
        require(then.rank == otherwise.rank, "The branches have different ranks.")
        condition = self.operand(_input_of(layer, 0))
        branches = {}
        for name, value in (("then_branch", then), ("else_branch", otherwise)):
            g = Emitter(f"{self.g.prefix}{name} ", self.g.opset)
            branches[name] = _body(g.nodes, [], [g.op("Identity", value)])
        chosen = Value(self.g, condition.op("If", **branches).name, then.element_type)
        return chosen.shaped([n if n == m else -1 for n, m in zip(then.shape, otherwise.shape)])


class ILoop:
    name: str = ""

    def __init__(self, network: Graph) -> None:
        self.network = network
        self.limits: dict[str, ITripLimitLayer] = {}
        self.recurrences: list[IRecurrenceLayer] = []
        self.iterators: list[IIteratorLayer] = []

    def add_trip_limit(self, tensor: ITensor, kind: TripLimit) -> ITripLimitLayer:
        self.limits[kind] = ITripLimitLayer(self.network, [tensor], loop=self, form=kind)
        return self.limits[kind]

    def add_recurrence(self, initial_value: ITensor) -> IRecurrenceLayer:
        self.recurrences.append(IRecurrenceLayer(self.network, [initial_value], loop=self))
        return self.recurrences[-1]

    def add_iterator(self, tensor: ITensor, axis: int = 0, reverse: bool = False) -> IIteratorLayer:
        layer = IIteratorLayer(self.network, [tensor], loop=self, axis=axis, reverse=reverse)
        self.iterators.append(layer)
        return layer

    def add_loop_output(self, tensor: ITensor, kind: LoopOutput, axis: int = 0) -> ILoopOutputLayer:
        return ILoopOutputLayer(self.network, [tensor], loop=self, form=kind, axis=axis)

    def inside(self) -> set[ILayer]:
        """The layers whose values change from one trip to the next."""

        def followers(layer: ILayer) -> list[ILayer]:
            users = (other for t in layer.outputs for other in t.consumers if t in other.inputs)
            return [other for other in users if not isinstance(other, ILoopOutputLayer)]

        first: list[ILayer] = [*self.recurrences, *self.iterators]
        found = set(in_order(first, followers))
        if any(isinstance(layer, LoopLayer) and layer.loop is not self for layer in found):
            raise refuse("A loop inside another is not simulated.")
        return found

    @property
    def trip(self) -> str:
        """The name of the number of the current trip."""
        return f"(Loop {id(self)}) trip"


class LoopLayer(HandLayer):
    loop: ILoop

    def refresh(self) -> None:
        super().refresh()
        self.reads_data = True


class ITripLimitLayer(LoopLayer):
    kind, output_count = "TRIP_LIMIT", 0
    form: TripLimit

    def emit(self, limit: Value) -> list[Value]:
        if self.form == "COUNT":
            self.lengths(0, None)
        return []


class IRecurrenceLayer(LoopLayer):
    """Inside the loop, its output is an input of the body."""

    kind = "RECURRENCE"

    def known_inputs(self) -> list[ITensor]:
        return [_input_of(self, 0)]

    def operands(self) -> list[Value | None]:
        return [self.operand(_input_of(self, 0))]

    def emit(self, initial: Value) -> Value:
        return initial


class IIteratorLayer(LoopLayer):
    kind = "ITERATOR"
    axis: int
    reverse: bool

    def emit(self, x: Value) -> Value:
        trip, axis = Value(self.g, self.loop.trip, INT64), self.axis % x.rank
        item = x.take(-trip - 1 if self.reverse else trip, axis)
        return item.shaped(x.shape[:axis] + x.shape[axis + 1 :])


class ILoopOutputLayer(LoopLayer):
    """Each output runs the loop by itself."""

    kind = "LOOP_OUTPUT"
    form: LoopOutput
    axis: int

    def _ends(self) -> list[ITensor]:
        """What each trip computes: the condition, the next states and this output."""
        condition = self.loop.limits.get("WHILE")
        states = [tensor for layer in self.loop.recurrences for tensor in layer.inputs[1:]]
        return list(
            filter(None, [*(condition.inputs if condition else ()), *states, self.inputs[0]])
        )

    def _body_layers(self, ends: Sequence[ITensor]) -> list[ILayer]:
        inside = self.loop.inside()
        layers = in_order(producers(ends), lambda at: at.sources() if at in inside else [])
        return [layer for layer in layers if layer in inside]

    def sources(self) -> list[ILayer]:
        bounds = [*self.loop.recurrences, *self.loop.limits.values()]
        return [*producers([*self.inputs, *self._ends()]), *bounds]

    def needs(self) -> list[ILayer]:
        inside = self.loop.inside()
        around = in_order(self.sources(), lambda at: at.sources() if at in inside else [])
        return [layer for layer in around if layer not in inside]

    def emit(self, x: Value, length: Value | None = None) -> Value:
        if self.form == "LAST_VALUE":
            source = _input_of(self, 0).producer
            require(source in self.loop.recurrences, "A last value must be a recurrence's.")
            shape = x.shape
        else:
            size, known = self.lengths(1, None)
            shape = (*x.shape[: self.axis], *as_shape(known), *x.shape[self.axis :])
        if not self.network.is_building:  # the loop may not be whole yet
            return x.shaped(shape)
        *states, items = self._run(x)
        if self.form == "LAST_VALUE":
            return next(v for v, r in zip(states, self.loop.recurrences) if r is source).shaped(
                shape
            )
        if self.form == "REVERSE":
            items = items.take(-self.g.count_to(items.length(0)) - 1)
        padding = (size - items.length(0)).reshape([1])
        pads = self.g.integers([0] * (x.rank + 1)).op("Concat", padding, [0] * x.rank, axis=0)
        order = [*range(1, self.axis + 1), 0, *range(self.axis + 1, x.rank + 1)]
        return items.op("Pad", pads).transpose(order).shaped(shape)

    def _run(self, item: Value) -> list[Value]:
        """The last states, and the item of every trip."""
        loop, g = self.loop, Emitter(f"{self.g.prefix}body ", self.g.opset)
        require(loop.limits, "The loop has no trip limit.")
        for layer in self._body_layers(self._ends()):
            require(not layer.lowered.error, layer.lowered.error)
        initial = [self.operand(_input_of(layer, 0)) for layer in loop.recurrences]
        states = [_value(g, layer.outputs[0]) for layer in loop.recurrences]
        following = [
            _value(g, _input_of(layer, 1)).cast(state.element_type)
            for layer, state in zip(loop.recurrences, states)
        ]
        trip, go_on = Value(g, loop.trip, INT64), Value(g, f"{g.prefix}go on", TensorProto.BOOL)
        ends = [go_on, *following, _value(g, _input_of(self, 0)).cast(item.element_type)]
        count, first = self.g.integers(2**31), None
        if "COUNT" in loop.limits:
            count = self.operand(_input_of(loop.limits["COUNT"], 0)).cast(INT64)
        if "WHILE" in loop.limits:
            first = self._condition(self.g, initial)
            ends[0] = self._condition(g, following)
        results = [g.op("Identity", end) for end in ends]
        nodes = [*self._nodes_for(self._ends()), *g.nodes]
        body = _body(nodes, [trip, go_on, *states], results)
        outputs = self.g.several(len(ends) - 1, "Loop", count, first, *initial, body=body)
        return [Value(self.g, v.name, end.element_type) for v, end in zip(outputs, ends[1:])]

    def _nodes_for(self, ends: Sequence[ITensor]) -> list[onnx.NodeProto]:
        layers = self._body_layers(ends)
        return nodes_of(layer for layer in layers if not isinstance(layer, IRecurrenceLayer))

    def _condition(self, g: Emitter, states: Sequence[Value]) -> Value:
        """For the trip that would start with these states. ONNX asks at the end of the last one."""
        condition = _input_of(self.loop.limits["WHILE"], 0)
        nodes = self._nodes_for([condition])
        if any(self.loop.trip in node.input for node in nodes):
            raise refuse("A loop whose condition reads an iterator is not simulated.")
        names = {r.outputs[0].key: state.name for r, state in zip(self.loop.recurrences, states)}
        names.update((name, f"{g.prefix}{name}") for node in nodes for name in node.output)
        for node in nodes:
            copy = onnx.NodeProto(op_type=node.op_type, attribute=node.attribute)
            copy.input.extend(names.get(name, name) for name in node.input)
            copy.output.extend(names[name] for name in node.output)
            g.nodes.append(copy)
        return Value(g, names.get(condition.key, condition.key), TensorProto.BOOL)


def _input_of(layer: Any, index: int) -> ITensor:
    tensor: ITensor = layer.get_input(index)
    require(tensor, f"Input {index} of {layer.name} is not set.")
    return tensor


def _value(g: Emitter, tensor: ITensor) -> Value:
    return Value(g, tensor.key, tensor.inferred.element_type)


def _body(
    nodes: Sequence[onnx.NodeProto], inputs: Sequence[Value], outputs: Sequence[Value]
) -> onnx.GraphProto:
    """The first two inputs of a loop's body are scalars."""
    given = [
        helper.make_tensor_value_info(value.name, value.element_type, [] if index < 2 else None)
        for index, value in enumerate(inputs)
    ]
    made = [
        helper.make_tensor_value_info(value.name, value.element_type, None) for value in outputs
    ]
    return helper.make_graph(nodes, "body", given, made)
