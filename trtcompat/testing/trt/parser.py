"""The ONNX parser."""

from __future__ import annotations

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import TensorProto, external_data_helper, helper

from trtcompat.builder.onnx_graph import opset_of
from trtcompat.testing.trt import graphs, operators, stock
from trtcompat.testing.trt.layers import ITensor
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.trt.parsed import ParsedLayer
from trtcompat.testing.trt.world import ErrorCode, ILogger, Log, OnnxParserFlag, World
from trtcompat.testing.unsimulated import refuse

NEWEST_IR_VERSION = 10  # onnxruntime refuses what is newer than itself; TensorRT does not look
NO_PLUGIN = "Plugin not found, are the plugin name, version, and namespace correct?"


class ParserError:
    def __init__(self, code: str, text: str, index: int = -1, node: onnx.NodeProto | None = None):
        self._code, self._text, self._index = code, text, index
        self._node = node or onnx.NodeProto()
        self.names_the_node = False  # as TensorRT does from 10 on

    def code(self) -> ErrorCode:
        return self._code

    def desc(self) -> str:
        return self._text

    def node(self) -> int:
        return self._index

    def node_name(self) -> str:
        return self._node.name

    def node_operator(self) -> str:
        return self._node.op_type

    def file(self) -> str:
        return "ModelImporter.cpp"

    def func(self) -> str:
        return "importModel"

    def line(self) -> int:
        return 0

    def __repr__(self) -> str:
        named = f" with name: {self._node.name} and operator: {self._node.op_type}"
        place = f"{self._index}{named if self.names_the_node else ''}"
        return f"In node {place} ({self.func()}): {self._code}: {self._text}"


class OnnxParser:
    flags: int = 0

    def __init__(self, world: World, network: INetworkDefinition, logger: ILogger) -> None:
        self.world = world
        self.network = network
        self.log = Log(world, logger)
        self.errors: list[ParserError] = []

    @property
    def num_errors(self) -> int:
        return len(self.errors)

    def get_error(self, index: int) -> ParserError:
        return self.errors[index]

    def clear_errors(self) -> None:
        self.errors.clear()

    def set_flag(self, flag: OnnxParserFlag) -> None:
        self.flags |= self.world.mask("OnnxParserFlag", flag)

    def clear_flag(self, flag: OnnxParserFlag) -> None:
        self.flags &= ~self.world.mask("OnnxParserFlag", flag)

    def get_flag(self, flag: OnnxParserFlag) -> bool:
        return bool(self.flags & self.world.mask("OnnxParserFlag", flag))

    def supports_operator(self, op_name: str) -> bool:
        too_new = op_name in operators.DATA_DEPENDENT and self.world.release < (8, 5)
        return onnx.defs.has(op_name) and not too_new

    def parse_from_file(self, model: str) -> bool:
        try:
            return self.parse(Path(model).read_bytes(), model)
        except OSError:
            self.log.send("ERROR", f"Input file cannot be found, or is not a regular file: {model}")
            return False

    def parse(self, model: bytes, path: str | None = None) -> bool:
        for flag in filter(self.get_flag, self.world.enums.get("OnnxParserFlag", ())):
            if "DLA" in flag:
                raise refuse(f"OnnxParserFlag.{flag} is not simulated.")
        try:
            parsed = onnx.load_model_from_string(model)
        except DecodeError:
            parsed = onnx.ModelProto()
        stock.write_as_standard_nodes(self.world, parsed)
        errors = self._check_model(parsed) or self._check_nodes(parsed)
        errors = errors or self._load_external_data(parsed, Path(path or "model").parent)
        for error in errors:
            error.names_the_node = self.world.major >= 10
            self.log.send("ERROR", repr(error))
        self.errors += errors
        if not errors:
            self._import(parsed)
        return not errors

    def _check_model(self, model: onnx.ModelProto) -> list[ParserError]:
        if not model.HasField("graph"):
            return [ParserError("MODEL_DESERIALIZE_FAILED", "Failed to parse the ONNX model.")]
        if self.network.has_implicit_batch_dimension:
            text = (
                "This version of the ONNX parser only supports TensorRT INetworkDefinitions with "
                "an explicit batch dimension. Please ensure the network was created using the "
                "EXPLICIT_BATCH NetworkDefinitionCreationFlag."
            )
            return [ParserError("INVALID_VALUE", text)]
        if self.network.layers:
            return [ParserError("INVALID_VALUE", "Parse was called with a non-empty network")]
        known = {*self.world.enums["DataType"], "INT64"}
        types = {operators.ELEMENT_TYPES.get(name) for name in known} | {TensorProto.DOUBLE}
        return [
            ParserError("UNSUPPORTED_NODE", f"Failed to convert the data type of {value.name}.")
            for value in (*model.graph.input, *model.graph.output)
            if value.type.tensor_type.elem_type not in types | {TensorProto.UNDEFINED}
        ]

    def _check_nodes(self, model: onnx.ModelProto) -> list[ParserError]:
        graph, errors = model.graph, []
        known = {"", *(value.name for value in graph.input), *(t.name for t in graph.initializer)}
        functions = {function.name for function in model.functions}
        opset = opset_of(model)
        if opset > onnx.defs.onnx_opset_version():
            raise refuse(
                f"Opset {opset} is not simulated with onnx {onnx.__version__}. Upgrade it."
            )
        for index, node in enumerate(graph.node):
            if not (self.supports_operator(node.op_type) or node.op_type in functions):
                code = "UNSUPPORTED_NODE" if self.world.major < 10 else "INVALID_NODE"
                stock.note_missing_plugin(self.world, node.op_type)
                self.log.send("INFO", f"No importer registered for op: {node.op_type}.")
                errors.append(
                    ParserError(code, f'Assertion failed: creator && "{NO_PLUGIN}"', index, node)
                )
            for name in set(node.input) - known:
                errors.append(
                    ParserError("INVALID_GRAPH", f"Node input {name} was not registered.")
                )
            known.update(node.output)
        for name in {value.name for value in graph.output} - known:
            errors.append(ParserError("INVALID_GRAPH", f"The output {name} was not registered."))
        return errors[:1] if self.world.major < 10 else errors  # TensorRT 8 stops at the first

    def _load_external_data(self, model: onnx.ModelProto, folder: Path) -> list[ParserError]:
        try:
            external_data_helper.load_external_data_for_model(model, str(folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            self.log.send("ERROR", f"Failed to open file: {error}")
            return [ParserError("INVALID_GRAPH", "Failed to import initializer")]
        return []

    def _import(self, model: onnx.ModelProto) -> None:
        network, graph = self.network, model.graph
        network.header = onnx.ModelProto(
            ir_version=min(model.ir_version, NEWEST_IR_VERSION),
            opset_import=model.opset_import,
            functions=model.functions,
        )
        constants = [
            helper.make_node("Constant", [], [t.name], t.name, value=t) for t in graph.initializer
        ]
        weights = {tensor.name for tensor in graph.initializer}
        tensors: dict[str, ITensor] = {
            value.name: network.declare_input(value)
            for value in graph.input
            if value.name not in weights
        }
        for node in (*constants, *graph.node):
            read = {name for inner in graphs.body_nodes(node) for name in inner.input}
            names = [*node.input, *sorted(read & tensors.keys())]
            layer = ParsedLayer(network, node, map(tensors.get, names))
            tensors.update((tensor.key, tensor) for tensor in layer.outputs if tensor.key)
        network.outputs = [tensors[value.name] for value in graph.output]
        network.inferred_layers = len(network.layers)
        for tensor in network.outputs if network.log.world.major < 10 else ():
            if tensor.info.element_type == onnx.TensorProto.FLOAT16:
                tensor.assigned_dtype = "HALF"
