"""Write a small project, check or port it, and run it on the simulator."""

import contextlib
import io
import json
import re
import runpy
import sys
import textwrap
from pathlib import Path

import trtcompat
from trtcompat.cli.main import main
from trtcompat.testing import simulate

#: Builds `model.onnx` as TensorRT 8 did.
BUILDER = """
    import tensorrt as trt

    LOGGER = trt.Logger()


    def build(path="model.onnx"):
        builder = trt.Builder(LOGGER)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        parser = trt.OnnxParser(network, LOGGER)
        assert parser.parse_from_file(path)
        config = builder.create_builder_config()
        config.max_workspace_size = 1 << 28
        return builder.build_engine(network, config)
"""

#: Copies its one input as it is, and returns the outputs in the engine's order.
RUNNER = """
    import pycuda.autoinit
    import pycuda.driver as cuda
    import tensorrt as trt


    def infer(engine, x):
        context, stream = engine.create_execution_context(), cuda.Stream()
        hosts = [
            cuda.pagelocked_zeros(
                trt.volume(engine.get_binding_shape(i)), trt.nptype(engine.get_binding_dtype(i))
            )
            for i in range(engine.num_bindings)
        ]
        devices = [cuda.mem_alloc(host.nbytes) for host in hosts]
        cuda.memcpy_htod(devices[0], x)
        assert context.execute_async_v2([int(device) for device in devices], stream.handle)
        stream.synchronize()
        for host, device in zip(hosts[1:], devices[1:]):
            cuda.memcpy_dtoh(host, device)
        return [host.tolist() for host in hosts[1:]]
"""


class Project:
    """It lies in the working folder."""

    def __init__(self, files):
        Path(".git").mkdir(exist_ok=True)
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            Path(name).write_bytes(content)

    def __getitem__(self, name):
        return Path(name).read_text()

    @property
    def code(self):
        return {str(path): path.read_text() for path in sorted(Path().rglob("*.py"))}

    def count(self, text):
        return sum(code.count(text) for code in self.code.values())

    def findings(self, arguments="."):
        """The file, the code and the remedy of each."""
        _, out = command(f"check --format json {arguments}")
        return [(found["path"], found["code"], found["remedy"]) for found in json.loads(out)]

    def port(self, arguments="."):
        """Return the exit status, having seen that `check` agrees and a second run does nothing."""
        foretold = {remedy for _, _, remedy in self.findings(arguments)}
        status, out = command(f"port {arguments}")
        assert status == int(bool(foretold & {"review", "person"})), out
        ported = self.code
        assert command(f"check {arguments}")[0] == status
        assert command(f"port {arguments}")[0] == status
        assert self.code == ported
        return status

    def remove_markers(self):
        for name, code in self.code.items():
            Path(name).write_text(re.sub(r" *# TODO\(trtcompat\).*\n( *#   .*\n)*", "", code))

    def run(self, version, script="main.py"):
        """The script's `result`, as `python script` would work it out."""
        loaded, folder = set(sys.modules), str(Path(script).resolve().parent)
        with simulate(version), contextlib.ExitStack() as stack:
            stack.callback(trtcompat.uninstall)
            stack.callback(sys.path.__setitem__, slice(None), sys.path[:])
            sys.path.insert(0, folder)
            sys.path_importer_cache.clear()
            was, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                return runpy.run_path(script, run_name="__main__")["result"]
            finally:
                sys.dont_write_bytecode = was
                for name in set(sys.modules) - loaded:
                    if str(Path.cwd()) in repr(sys.modules[name]):
                        del sys.modules[name]

    def keeps_result(self, arguments="--target 10 .", old="8.6", new="10.16"):
        expected = self.run(old)
        assert self.port(arguments) == 0
        assert self.run(new) == expected
        return expected


def command(line):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return main(line.split()), out.getvalue()
