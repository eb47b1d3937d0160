#pragma once

// The operator of the probes, which ONNX Runtime runs as a custom one.

#include <mutex>

#include "native/runner/runtime_api.h"

namespace onnx_lsp {

/// Shows one of the runtime's tensors to `see`. The tensor must be in the CPU's memory.
void show_tensor(Ort::ConstValue value, const std::function<void(const TensorView&)>& see);

class ProbeOperator;

/// Passes a tensor through unchanged, and shows it to the runner. Taking its dtype as it is keeps the CPU
/// provider from computing float16 as float across nodes.
class ProbeKernel {
 public:
  ProbeKernel(size_t id, const ProbeOperator& probes) : id_(id), probes_(probes) {}
  OrtStatusPtr ComputeV2(OrtKernelContext* raw) const noexcept;

 private:
  void pass(const Ort::KernelContext& context, const TensorView& tensor) const;

  const size_t id_;
  const ProbeOperator& probes_;
};

class ProbeOperator : public Ort::CustomOpBase<ProbeOperator, ProbeKernel, true> {
 public:
  /// `api_version` is the version of the C API that the runner asks for.
  ProbeOperator(const Watch& watch, ProbedShapes shapes, std::uint32_t api_version);

  OrtStatusPtr CreateKernelV2(const OrtApi& api, const OrtKernelInfo* info, void** kernel) const;
  static const char* GetName() { return probe_operator; }
  static size_t GetInputTypeCount() { return 1; }
  static size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(size_t /*position*/) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  }
  static ONNXTensorElementDataType GetOutputType(size_t /*position*/) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  }

  const Watch& watch;
  /// A provider may run nodes on several threads.
  mutable std::mutex mutex;
  /// What `watch` threw, if it did.
  mutable std::exception_ptr failure;
};

}  // namespace onnx_lsp
