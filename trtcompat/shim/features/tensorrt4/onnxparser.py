"""`tensorrt.parsers.onnxparser`, the parser that made its own network."""

from __future__ import annotations

from trtcompat.backends.native import Member, Network
from trtcompat.errors import BuildError
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import parser


class OnnxConfig:
    def __init__(self, dtype: Member) -> None:
        self._file_name = ""
        self._dtype = dtype

    def set_model_file_name(self, name: str) -> None:
        self._file_name = name

    def get_model_file_name(self) -> str:
        return self._file_name

    def set_model_dtype(self, dtype: Member) -> None:
        self._dtype = dtype

    def get_model_dtype(self) -> Member:
        return self._dtype

    def destroy(self) -> None:
        """Do nothing: the object is freed with its last reference."""


class OnnxParser:
    def __init__(self, shim: Shim, logger: object) -> None:
        self._shim = shim
        self._logger = logger
        self._network: Network | None = None

    def parse(self, file_name: str, dtype: Member | None = None) -> bool:
        """The weights keep the model's type; the builder's modes choose the precision."""
        builder = self._shim.patched.Builder(self._logger)
        self._network = parser.parse_onnx_implicitly(self._shim, builder, file_name)
        return True

    def report_parsing_info(self) -> None:
        network = self.get_trtnetwork()
        print(
            f"Parsed {network.num_layers} layers, with {network.num_inputs} inputs and "
            f"{network.num_outputs} outputs."
        )

    def convert_to_trtnetwork(self) -> bool:
        """`parse` has made the network already."""
        return self._network is not None

    def get_trtnetwork(self) -> Network:
        if self._network is None:
            raise BuildError("There is no network yet. Call the parser's parse() first.")
        return self._network

    def destroy(self) -> None:
        """Do nothing: the object is freed with its last reference."""


def names(shim: Shim, loggers: list[object]) -> dict[str, object]:
    """This parser took no logger. TensorRT keeps the first it is given, so use the script's."""

    def create_onnxparser(config: OnnxConfig) -> OnnxParser:
        report.hit("parsers", "onnxparser")
        return OnnxParser(shim, loggers[0] if loggers else shim.patched.Logger())

    return {
        "create_onnxconfig": lambda: OnnxConfig(shim.patched.float32),
        "create_onnxparser": create_onnxparser,
    }
