"""A parsed network to run the passes on, with a record of what TensorRT was given."""

from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.parsing import parse_model
from trtcompat.builder.translation import Translation, build_network


class Workbench:
    def __init__(self, library, model):
        self.library = library
        self.builder = library.trt.Builder(library.log.logger)
        self.config = self.builder.create_builder_config()
        self.network, self.parser = parse_model(library, self.builder, OnnxModel(model))
        self.notes = []
        self.refusals = 0
        """How many of the coming builds to refuse, as TensorRT might."""

    def build(self, **translation):
        """Builds through `self`, so that `build_serialized_network` sees the edited network."""
        asked = Translation(**translation)
        return build_network(
            self.library, self, self.network, self.config, asked, self.notes.append
        )

    def create_builder_config(self):
        return self.builder.create_builder_config()

    def build_serialized_network(self, network, config):
        self.built_io = self.io()
        self.built_types = self.layer_types()
        if self.refusals:
            self.refusals -= 1
            return None
        return self.builder.build_serialized_network(network, config)

    def io(self):
        editor = NetworkEditor(self.library, self.network)
        return [(tensor.name, tensor.dtype.name) for tensor in editor.inputs() + editor.outputs()]

    def layer_types(self):
        """The type of each layer's result, by the layer's name."""
        layers = NetworkEditor(self.library, self.network).layers()
        return {layer.name: layer.outputs[0].dtype.name for layer in layers if layer.outputs}
