#include "native/runner/probe_operator.h"

#include <atomic>

#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

/// Gives a probe's result the shape that the runtime has inferred for its input. The runtime needs shapes to
/// load a Scan or a search, and to shape what a Loop with no iterations gives.
void pass_shape(OrtShapeInferContext* context) {
  const OrtApi& api = Ort::GetApi();
  OrtTensorTypeAndShapeInfo* given = nullptr;
  Ort::ThrowOnError(api.ShapeInferContext_GetInputTypeShape(context, 0, &given));
  const Ort::ConstTensorTypeAndShapeInfo input(given);
  const std::vector<std::int64_t> sizes = input.GetShape();
  const auto has = [&](const char* name) {
    const OrtOpAttr* attribute = nullptr;
    return Ort::Status(api.ShapeInferContext_GetAttribute(context, name, &attribute)).IsOK();
  };
  // This API shows an unknown rank as it does a scalar, so the probe says which it is.
  if (sizes.empty() && !has(scalar_attribute)) return;
  // The runtime would take a size that has no name for the number -1.
  static std::atomic<std::uint64_t> count = 0;
  std::vector<std::string> names;
  for (const std::string_view name : input.GetSymbolicDimensions()) {
    const bool needs_name = name.empty() && sizes[names.size()] < 0;
    if (needs_name && has(whole_shapes_attribute)) return;
    names.push_back(needs_name ? fmt::format("probed_{}", count++) : std::string(name));
  }
  const Ort::TensorTypeAndShapeInfo output(input.GetElementType(), sizes, &names);
  Ort::ThrowOnError(api.ShapeInferContext_SetOutputTypeShape(context, 0, output));
}

}  // namespace

void show_tensor(Ort::ConstValue value, const std::function<void(const TensorView&)>& see) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  const std::vector<std::int64_t> shape = type.GetShape();
  TensorView tensor{type.GetElementType(), shape};
  const std::int64_t count = tensor.count();
  Repeated<std::string> strings;
  if (tensor.dtype == TensorProto::STRING) {
    for (std::int64_t at = 0; at < count; ++at) strings.Add(value.GetStringTensorElement(at));
    tensor.strings = &strings;
  } else if (count > 0) {
    tensor.data = {static_cast<const char*>(value.GetTensorRawData()),
                   static_cast<size_t>(((count * bit_width(tensor.dtype)) + CHAR_BIT - 1) / CHAR_BIT)};
  }
  see(tensor);
}

ProbeOperator::ProbeOperator(const Watch& watch, ProbedShapes shapes, std::uint32_t api_version)
    : watch(watch) {
  version = api_version;
  // The result may take the memory of the input, and then nothing is copied.
  GetMayInplace = [](int** inputs, int** outputs) -> size_t {
    static int first = 0;
    *inputs = *outputs = &first;
    return 1;
  };
  ReleaseMayInplace = [](int*, int*) {};
  if (shapes == ProbedShapes::Hidden) return;
  InferOutputShapeFn = [](const OrtCustomOp*, OrtShapeInferContext* context) -> OrtStatusPtr {
    try {
      pass_shape(context);
      return nullptr;
    } catch (const std::exception& error) {
      return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
    }
  };
}

OrtStatusPtr ProbeOperator::CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* info,
                                           void** kernel) const {
  *kernel = new ProbeKernel(Ort::ConstKernelInfo(info).GetAttribute<std::int64_t>(probe_attribute), *this);
  return nullptr;
}

void ProbeKernel::pass(const Ort::KernelContext& context, const TensorView& tensor) const {
  Ort::UnownedValue output = context.GetOutput(0, tensor.shape.data(), tensor.shape.size());
  if (tensor.strings != nullptr) {
    for (size_t at = 0; const std::string& text : *tensor.strings)
      text.copy(output.GetResizedStringTensorElementBuffer(at++, text.size()), text.size());
  } else if (!tensor.data.empty()) {
    if (auto* target = static_cast<char*>(output.GetTensorMutableRawData()); target != tensor.data.data())
      tensor.data.copy(target, tensor.data.size());
  }
  const std::scoped_lock lock(probes_.mutex);
  try {
    probes_.watch(id_, tensor);
  } catch (const Error&) {
    probes_.failure = std::current_exception();
    throw;
  }
}

OrtStatusPtr ProbeKernel::ComputeV2(OrtKernelContext* raw) const noexcept {
  try {
    const Ort::KernelContext context(raw);
    // A kernel may leave out an optional result that nothing else uses.
    if (const Ort::ConstValue input = context.GetInput(0); input != nullptr && input.HasValue())
      show_tensor(input, [&](const TensorView& tensor) { pass(context, tensor); });
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace onnx_lsp
