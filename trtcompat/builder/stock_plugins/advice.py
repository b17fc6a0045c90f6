"""What is true to say about a plugin that the installed TensorRT does not have."""

from __future__ import annotations

from trtcompat.backends.library import Library
from trtcompat.backends.plugins import registered_plugins
from trtcompat.builder.stock_plugins.table import STOCK_PLUGINS
from trtcompat.extras import install_command

#: NVIDIA's plugins, from 8.5 to 10.16, that trtcompat has no replacement for.
OTHER_STOCK_PLUGINS = frozenset(
    """CustomEmbLayerNormPluginDynamic CustomFCPluginDynamic CustomQKVToContextPluginDynamic
    DecodeBbox3DPlugin DetectionLayer_TRT EfficientNMS_Explicit_TF_TRT EfficientNMS_Implicit_TF_TRT
    GenerateDetection_TRT ModulatedDeformConv2d MultilevelCropAndResize_TRT MultilevelProposeROI_TRT
    Proposal ProposalDynamic ProposalLayer_TRT PyramidROIAlign_TRT RPROI_TRT ScatterElements Split
    VoxelGeneratorPlugin fMHA_V2 fMHCA DLRM_BOTTOM_MLP_TRT RNNTEncoderPlugin RnRes2Br1Br2c_TRT
    RnRes2Br2bBr2c_TRT RnRes2FullFusion_TRT SingleStepLSTMPlugin SmallTileGEMM_TRT""".split()  # noqa: SIM905
)
FULL_TENSORRT = f"TensorRT itself takes plugins: {install_command('tensorrt')}"


def advice_for(library: Library, name: str, how_to_load: str | None) -> str:
    """Call it with the stock plugins loaded.

    `how_to_load` says how the caller takes a plugin library, or is None where none would be used.
    """
    versions = sorted(version for known, version in registered_plugins(library) if known == name)
    if versions and how_to_load:
        return (
            f"{name} is registered with version {' and '.join(versions)}. Ask for that version, "
            "in the namespace that it was registered in."
        )
    if name in STOCK_PLUGINS:
        return (
            f"trtcompat builds {name} from standard layers only as version "
            f"{' or '.join(STOCK_PLUGINS[name].versions)}, with no namespace and with valid fields."
        )
    if name in OTHER_STOCK_PLUGINS:
        return (
            f"The stock plugin {name} is not part of {library}, and trtcompat has no replacement. "
            "Use standard operators in its place."
        )
    if how_to_load is None:
        return f"{library} cannot use a plugin here. Use standard operators. {FULL_TENSORRT}"
    return (
        f"Load the library that provides it {how_to_load} (it must be compiled for {library}), or "
        "use standard operators in its place."
    )
