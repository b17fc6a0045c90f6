// A plugin named "Copy" whose output is its float input, for the tests of custom libraries.
#include <NvInfer.h>
#include <cuda_runtime_api.h>

using namespace nvinfer1;

class Copy : public IPluginV2DynamicExt {
 public:
  int32_t enqueue(PluginTensorDesc const* in, PluginTensorDesc const*, void const* const* inputs,
                  void* const* outputs, void*, cudaStream_t stream) noexcept override {
    size_t bytes = sizeof(float);
    for (int axis = 0; axis < in->dims.nbDims; ++axis) bytes *= in->dims.d[axis];
    return cudaMemcpyAsync(outputs[0], inputs[0], bytes, cudaMemcpyDeviceToDevice, stream);
  }
  bool supportsFormatCombination(int32_t at, PluginTensorDesc const* all, int32_t,
                                 int32_t) noexcept override {
    return all[at].type == DataType::kFLOAT && all[at].format == TensorFormat::kLINEAR;
  }
  DimsExprs getOutputDimensions(int32_t, DimsExprs const* in, int32_t,
                                IExprBuilder&) noexcept override {
    return in[0];
  }
  DataType getOutputDataType(int32_t, DataType const* in, int32_t) const noexcept override {
    return in[0];
  }
  size_t getWorkspaceSize(PluginTensorDesc const*, int32_t, PluginTensorDesc const*,
                          int32_t) const noexcept override {
    return 0;
  }
  void configurePlugin(DynamicPluginTensorDesc const*, int32_t, DynamicPluginTensorDesc const*,
                       int32_t) noexcept override {}
  IPluginV2DynamicExt* clone() const noexcept override { return new Copy; }
  char const* getPluginType() const noexcept override { return "Copy"; }
  char const* getPluginVersion() const noexcept override { return "1"; }
  char const* getPluginNamespace() const noexcept override { return ""; }
  void setPluginNamespace(char const*) noexcept override {}
  int32_t getNbOutputs() const noexcept override { return 1; }
  int32_t initialize() noexcept override { return 0; }
  void terminate() noexcept override {}
  size_t getSerializationSize() const noexcept override { return 0; }
  void serialize(void*) const noexcept override {}
  void destroy() noexcept override { delete this; }
};

class CopyCreator : public IPluginCreator {
 public:
  char const* getPluginName() const noexcept override { return "Copy"; }
  char const* getPluginVersion() const noexcept override { return "1"; }
  char const* getPluginNamespace() const noexcept override { return ""; }
  void setPluginNamespace(char const*) noexcept override {}
  PluginFieldCollection const* getFieldNames() noexcept override { return &fields_; }
  IPluginV2* createPlugin(char const*, PluginFieldCollection const*) noexcept override {
    return new Copy;
  }
  IPluginV2* deserializePlugin(char const*, void const*, size_t) noexcept override {
    return new Copy;
  }

 private:
  PluginFieldCollection fields_{};
};

REGISTER_TENSORRT_PLUGIN(CopyCreator);
