#include "runner/session.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <chrono>
#include <mutex>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/runtime_api.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// This is the version of the C API that ONNX Runtime 1.21 brought, the first to take a folder of external
/// data.
constexpr std::uint32_t api_version = 21;
/// A profile is of as many runs as fit in this time, within these bounds. One more run warms up before them.
constexpr auto profiling_time = 1s;
constexpr int least_profiled_runs = 1;
constexpr int most_profiled_runs = 10;

std::string_view short_provider(std::string_view name) {
  return absl::StripSuffix(name, "ExecutionProvider");
}

class ProbeOperator;

/// Passes a tensor through unchanged, and shows it to the runner. Taking its dtype as it is keeps the CPU
/// provider from computing float16 as float across nodes.
class ProbeKernel {
 public:
  ProbeKernel(size_t id, const ProbeOperator& probes) : id_(id), probes_(probes) {}
  OrtStatusPtr ComputeV2(OrtKernelContext* raw) const noexcept;

 private:
  void pass(const Ort::KernelContext& context) const;

  const size_t id_;
  const ProbeOperator& probes_;
};

class ProbeOperator : public Ort::CustomOpBase<ProbeOperator, ProbeKernel, true> {
 public:
  explicit ProbeOperator(const Watch& watch) : watch(watch) {
    version = api_version;
    // The result may take the memory of the input, and then nothing is copied.
    GetMayInplace = [](int** inputs, int** outputs) -> size_t {
      static int first = 0;
      *inputs = *outputs = &first;
      return 1;
    };
    ReleaseMayInplace = [](int*, int*) {};
  }

  OrtStatusPtr CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* info, void** kernel) const {
    *kernel = new ProbeKernel(Ort::ConstKernelInfo(info).GetAttribute<std::int64_t>(probe_attribute), *this);
    return nullptr;
  }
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

void ProbeKernel::pass(const Ort::KernelContext& context) const {
  const Ort::ConstValue input = context.GetInput(0);
  // A kernel may leave out an optional result that nothing else uses.
  if (input == nullptr || !input.HasValue()) return;
  const auto type = input.GetTensorTypeAndShapeInfo();
  const std::vector<std::int64_t> shape = type.GetShape();
  TensorView tensor{type.GetElementType(), shape};
  Ort::UnownedValue output = context.GetOutput(0, shape);
  if (tensor.dtype == onnx::TensorProto::STRING) {
    for (std::int64_t at = 0; at < tensor.count(); ++at) {
      const std::string text = input.GetStringTensorElement(at);
      text.copy(output.GetResizedStringTensorElementBuffer(at, text.size()), text.size());
    }
  } else if (tensor.count() > 0) {
    tensor.data = {
        static_cast<const char*>(input.GetTensorRawData()),
        static_cast<size_t>(((tensor.count() * bit_width(tensor.dtype)) + CHAR_BIT - 1) / CHAR_BIT)};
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
    pass(Ort::KernelContext(raw));
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

void add_provider(Ort::SessionOptions& options, std::string_view name) {
  if (absl::EqualsIgnoreCase(name, "CPU")) return;
  if (absl::EqualsIgnoreCase(name, "CUDA")) {
    options.AppendExecutionProvider_CUDA_V2(*Ort::CUDAProviderOptions());
  } else if (absl::EqualsIgnoreCase(name, "TensorRT")) {
    options.AppendExecutionProvider_TensorRT_V2(*Ort::TensorRTProviderOptions());
  } else {
    options.AppendExecutionProvider(std::string(name));
  }
}

Ort::Session open_session(Runnable model, Ort::SessionOptions& options) {
  if (!model.data_folder.empty())
    options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                           model.data_folder.string().c_str());
  return {runtime_environment(), model.bytes.data(), model.bytes.size(), options};
}

void run_once(Ort::Session& session, const Feeds& feeds) {
  std::vector<const char*> inputs;
  std::vector<Ort::Value> values;
  for (const auto& [input, tensor] : feeds) {
    inputs.push_back(input->scope->graph->input(input->position).name().c_str());
    values.push_back(value_of(tensor));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> outputs;
  std::ranges::transform(names, std::back_inserter(outputs), &std::string::c_str);
  session.Run(Ort::RunOptions(), inputs.data(), values.data(), values.size(), outputs.data(), outputs.size());
}

}  // namespace

const Ort::Env& runtime_environment() {
  // The environment must outlive every session, and the process ends without destructors.
  static auto* const environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "onnx-lsp");
  environment->DisableTelemetryEvents();
  return *environment;
}

Ort::SessionOptions session_options(const RunRequest& request) {
  // A provider may log as it is added, which needs the environment.
  runtime_environment();
  Ort::SessionOptions options;
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  for (const std::string& name : request.providers) {
    try {
      add_provider(options, short_provider(name));
    } catch (const Ort::Exception& error) {
      throw Error("the provider {} cannot be used: {}", quote(name), printable(error.what()));
    }
  }
  return options;
}

GraphOptimizationLevel optimization_level(const std::string& name) {
  const std::map<std::string, GraphOptimizationLevel> levels{{"none", ORT_DISABLE_ALL},
                                                             {"basic", ORT_ENABLE_BASIC},
                                                             {"extended", ORT_ENABLE_EXTENDED},
                                                             {"all", ORT_ENABLE_ALL}};
  if (!levels.contains(name))
    throw Error("the optimization is none, basic, extended or all, not {}", quote(name));
  return levels.at(name);
}

Ort::Value value_of(const onnx::TensorProto& tensor) {
  const auto dtype = static_cast<ONNXTensorElementDataType>(tensor.data_type());
  if (tensor.data_type() != onnx::TensorProto::STRING) {
    // The runtime does not write to its inputs.
    return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                                    const_cast<char*>(tensor.raw_data().data()), tensor.raw_data().size(),
                                    tensor.dims().data(), tensor.dims_size(), dtype);
  }
  auto value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.dims().data(),
                                        tensor.dims_size(), dtype);
  for (int at = 0; at < tensor.string_data_size(); ++at)
    value.FillStringTensorElement(tensor.string_data(at).c_str(), at);
  return value;
}

std::string load_runtime(const RunRequest& request) {
  const fs::path library = request.library.empty()
                               ? own_executable().parent_path().parent_path() / ONNX_LSP_RUNTIME_PATH
                               : fs::absolute(request.library);
  const OrtApiBase* base = nullptr;
  try {
    base = reinterpret_cast<decltype(&OrtGetApiBase)>(load_symbol(library, "OrtGetApiBase"))();
  } catch (const Error& error) {
    throw Error(
        "cannot load ONNX Runtime: {}; {}", printable(error.what()),
        request.library.empty()
            ? "install onnx-lsp again, or name a library with --runtime or the setting onnx.runtime.path"
            : "name the library itself, such as libonnxruntime.so");
  }
  const OrtApi* api = base->GetApi(api_version);
  if (api == nullptr)
    throw Error("{} is ONNX Runtime {}, and a run needs 1.{} or newer", quote(library.string()),
                base->GetVersionString(), api_version);
  Ort::InitApi(api);
  std::vector<std::string> available = Ort::GetAvailableProviders();
  for (std::string& each : available) each = std::string(short_provider(each));
  for (const std::string& name : request.providers) {
    if (std::ranges::none_of(available, [&](const std::string& each) {
          return absl::EqualsIgnoreCase(each, short_provider(name));
        }))
      throw Error("this ONNX Runtime has no provider {}; it has {}", quote(name), fmt::join(available, ", "));
  }
  return base->GetVersionString();
}

std::optional<std::string> refusal_to_load(const std::string& bytes, const RunRequest& request,
                                           bool off_the_cpu) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return "the model of this node nests too deeply for protobuf";
  for (onnx::TensorProto& each : *model.mutable_graph()->mutable_initializer())
    each.mutable_raw_data()->resize(byte_size(each).value_or(0));
  try {
    Ort::SessionOptions options = session_options(request);
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1).DisableCpuMemArena();
    options.AddConfigEntry("session.disable_prepacking", "1");
    if (off_the_cpu) options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    open_session({model.SerializeAsString()}, options);
    return std::nullopt;
  } catch (const Ort::Exception& error) {
    return error.what();
  }
}

void run_with_probes(Runnable model, const Feeds& feeds, const RunRequest& request, const Watch& watch) {
  const ProbeOperator probes(watch);
  try {
    Ort::CustomOpDomain domain(probe_domain);
    domain.Add(&probes);
    Ort::SessionOptions options = session_options(request);
    options.Add(domain).SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableMemPattern();
    Ort::Session session = open_session(std::move(model), options);
    run_once(session, feeds);
  } catch (const Ort::Exception& error) {
    if (probes.failure) std::rethrow_exception(probes.failure);
    throw RuntimeFailure(error.what());
  }
}

Profile run_for_profile(Runnable model, const Index& index, const Feeds& feeds, const RunRequest& request,
                        const fs::path& folder) {
  try {
    Ort::SessionOptions options = session_options(request);
    options.SetGraphOptimizationLevel(optimization_level(request.optimization))
        .EnableProfiling((folder / "profile").c_str());
    Ort::Session session = open_session(std::move(model), options);
    // The runtime keeps a million events, and each node makes one in each run.
    constexpr size_t most_events = 200'000;
    const int most_runs = std::clamp(static_cast<int>(most_events / (index.nodes().size() + 1)),
                                     least_profiled_runs, most_profiled_runs);
    run_once(session, feeds);
    const auto end = std::chrono::steady_clock::now() + profiling_time;
    for (int runs = 0;
         runs < least_profiled_runs || (runs < most_runs && std::chrono::steady_clock::now() < end); ++runs)
      run_once(session, feeds);
    Profile profile =
        read_profile(session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions()).get(), index);
    profile.optimization = request.optimization;
    return profile;
  } catch (const Ort::Exception& error) {
    throw RuntimeFailure(error.what());
  }
}

}  // namespace onnx_lsp
