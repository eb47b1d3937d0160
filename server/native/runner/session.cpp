#include "runner/session.h"

#include <absl/strings/match.h>

#include <chrono>
#include <cstring>

#include "native/runner/probe_operator.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/runtime/timing.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;

/// This is the version of the C API that ONNX Runtime 1.21 brought, the first to take a folder of external
/// data.
constexpr std::uint32_t api_version = 21;
/// A profile is of as many runs as fit in this time, and of at least one. One more run warms up before them.
constexpr auto profiling_time = 1s;
/// A slow model gets this long, to make enough runs for their noise to show.
constexpr auto longest_profiling_time = 5s;
constexpr int most_profiled_runs = 21;

/// The runtime's plan of memory takes a time that is quadratic in the number of nodes, with the probes. Past
/// this many it costs more than to do without, which keeps one more thread busy.
constexpr int most_planned_nodes = 3000;

constexpr std::string_view provider_suffix = "ExecutionProvider";

/// Gives the wrappers the functions of `api_version` alone. The headers are of a later version, so a call
/// that an older library lacks then fails with every library, and no test passes it.
void use_api(const OrtApi& given) {
  static OrtApi api{};
  std::memcpy(&api, &given, offsetof(OrtApi, SetEpDynamicOptions) + sizeof api.SetEpDynamicOptions);
  // The wrappers read every tensor through this function of 1.23.
  api.GetTensorData = [](const OrtValue* value, const void** data) noexcept {
    return api.GetTensorMutableData(const_cast<OrtValue*>(value), const_cast<void**>(data));
  };
  Ort::InitApi(&api);
}

std::string_view short_provider(std::string_view name) {
  if (absl::EndsWithIgnoreCase(name, provider_suffix)) name.remove_suffix(provider_suffix.size());
  return name;
}

/// Spells a provider as the library lists it, without its suffix. Throws `Error` if the library lacks it.
std::string listed_provider(std::string_view name) {
  std::vector<std::string> available = Ort::GetAvailableProviders();
  for (std::string& each : available) {
    each = std::string(short_provider(each));
    if (absl::EqualsIgnoreCase(each, short_provider(name))) return each;
  }
  throw Error("this ONNX Runtime has no provider {}; it has {}", quote(name), fmt::join(available, ", "));
}

void add_provider(Ort::SessionOptions& options, const std::string& listed) {
  const OrtApi& api = Ort::GetApi();
  if (listed == "CPU") return;
  if (listed == "CUDA") {
    options.AppendExecutionProvider_CUDA_V2(*Ort::CUDAProviderOptions());
  } else if (listed == "Tensorrt") {
    options.AppendExecutionProvider_TensorRT_V2(*Ort::TensorRTProviderOptions());
  } else if (listed == "ROCM") {
    options.AppendExecutionProvider_ROCM({});
  } else if (OrtDnnlProviderOptions* dnnl = nullptr; listed == "Dnnl") {
    Ort::ThrowOnError(api.CreateDnnlProviderOptions(&dnnl));
    const std::unique_ptr<OrtDnnlProviderOptions, decltype(api.ReleaseDnnlProviderOptions)> owner(
        dnnl, api.ReleaseDnnlProviderOptions);
    options.AppendExecutionProvider_Dnnl(*dnnl);
  } else {
    // Version 1.21 takes only these names, which are not spelt as it lists them. Later ones take either.
    constexpr auto short_names = std::to_array<std::string_view>(
        {"AZURE", "CoreML", "DML", "JS", "OpenVINO", "QNN", "SNPE", "VitisAI", "WebGPU", "WEBNN", "XNNPACK"});
    const auto known = std::ranges::find_if(
        short_names, [&](std::string_view each) { return absl::EqualsIgnoreCase(each, listed); });
    options.AppendExecutionProvider(known != short_names.end() ? std::string(*known)
                                                               : listed + std::string(provider_suffix));
  }
}

/// Throws `RuntimeRefusal` if the runtime does not load the model.
Ort::Session open_session(Runnable model, Ort::SessionOptions& options) {
  if (!model.data_folder.empty())
    options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                           model.data_folder.string().c_str());
  try {
    if (!model.file.empty()) return {runtime_environment(), model.file.c_str(), options};
    return {runtime_environment(), model.bytes.data(), model.bytes.size(), options};
  } catch (const Ort::Exception& error) {
    throw RuntimeRefusal(error.what());
  }
}

std::vector<Ort::Value> run_once(Ort::Session& session, const Feeds& feeds) {
  std::vector<const char*> inputs;
  std::vector<Ort::Value> values;
  for (const auto& [input, tensor] : feeds) {
    inputs.push_back(input->scope->graph->input(input->position).name().c_str());
    values.push_back(value_of(tensor));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> outputs;
  std::ranges::transform(names, std::back_inserter(outputs), &std::string::c_str);
  return session.Run(Ort::RunOptions(), inputs.data(), values.data(), values.size(), outputs.data(),
                     outputs.size());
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
  options.SetIntraOpNumThreads(request.threads);
  for (const std::string& name : request.providers) {
    try {
      add_provider(options, listed_provider(name));
    } catch (const Ort::Exception& error) {
      throw Error("the provider {} cannot be used: {}", quote(name), printable(error.what()));
    }
  }
  return options;
}

GraphOptimizationLevel optimization_level(Optimization level) {
  return std::array{ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED,
                    ORT_ENABLE_ALL}[static_cast<size_t>(level)];
}

Ort::Value value_of(const TensorProto& tensor) {
  const auto dtype = static_cast<ONNXTensorElementDataType>(tensor.data_type());
  if (tensor.data_type() != TensorProto::STRING) {
    // The runtime does not write to its inputs.
    return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                                    const_cast<char*>(tensor.raw_data().data()), tensor.raw_data().size(),
                                    tensor.dims().data(), tensor.dims_size(), dtype);
  }
  auto value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.dims().data(),
                                        tensor.dims_size(), dtype);
  for (size_t at = 0; const std::string& text : tensor.string_data())
    text.copy(value.GetResizedStringTensorElementBuffer(at++, text.size()), text.size());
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
    throw Error(request.library.empty() ? Remedy::ChooseRuntime : Remedy::None,
                "cannot load ONNX Runtime: {}; {}", printable(error.what()),
                request.library.empty() ? "install onnx-lsp again, or name another library to run with"
                                        : "name the library itself, such as libonnxruntime.so");
  }
  const OrtApi* api = base->GetApi(api_version);
  if (api == nullptr)
    throw Error("{} is ONNX Runtime {}, and a run needs 1.{} or newer", quote(library.string()),
                base->GetVersionString(), api_version);
  use_api(*api);
  for (const std::string& name : request.providers) std::ignore = listed_provider(name);
  return base->GetVersionString();
}

std::optional<std::string> refusal_to_load(const std::string& bytes, const RunRequest& request,
                                           bool off_the_cpu) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return "the model of this node nests too deeply for protobuf";
  for (TensorProto& each : *model.mutable_graph()->mutable_initializer())
    each.mutable_raw_data()->resize(byte_size(each).value_or(0));
  try {
    Ort::SessionOptions options = session_options(request);
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetIntraOpNumThreads(1).DisableCpuMemArena();
    options.AddConfigEntry("session.disable_prepacking", "1");
    if (off_the_cpu) options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    open_session({model.SerializeAsString()}, options);
    return std::nullopt;
  } catch (const RuntimeRefusal& error) {
    return error.what();
  }
}

bool probes_see_inside() { return true; }

void run_with_probes(const RunJob& job, ProbedShapes shapes, const Watch& watch) {
  const auto& [snapshot, feeds, request, sizes, folder] = job;
  Runnable model = make_runnable(snapshot, true, folder);
  const ProbeOperator probes(watch, shapes, api_version);
  try {
    Ort::CustomOpDomain domain(probe_domain);
    domain.Add(&probes);
    Ort::SessionOptions options = session_options(request);
    options.Add(domain).SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableMemPattern();
    // In this mode the runtime does not plan which values share memory. On the CPU alone, the nodes still run
    // one after another.
    if (model.node_count > most_planned_nodes && request.providers.empty())
      options.SetExecutionMode(ORT_PARALLEL).SetInterOpNumThreads(2);
    Ort::Session session = open_session(std::move(model), options);
    run_once(session, feeds);
  } catch (const Ort::Exception& error) {
    if (probes.failure) std::rethrow_exception(probes.failure);
    throw RuntimeFailure(error.what());
  }
}

void run_for_outputs(const RunJob& job, const Watch& watch) {
  const auto& [snapshot, feeds, request, sizes, folder] = job;
  Runnable model = make_runnable(snapshot, false, folder);
  try {
    Ort::SessionOptions options = session_options(request);
    options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    Ort::Session session = open_session(std::move(model), options);
    const std::vector<Ort::Value> outputs = run_once(session, feeds);
    for (size_t at = 0; at < outputs.size(); ++at) {
      if (outputs[at] != nullptr && outputs[at].HasValue() && outputs[at].IsTensor())
        show_tensor(outputs[at].GetConst(), std::bind_front(watch, at));
    }
  } catch (const Ort::Exception& error) {
    throw RuntimeFailure(error.what());
  }
}

Profile run_for_profile(const RunJob& job) {
  const auto& [snapshot, feeds, request, sizes, folder] = job;
  const Index& index = snapshot.index();
  Runnable model = make_runnable(snapshot, false, folder);
  try {
    Ort::SessionOptions options = session_options(request);
    options.SetGraphOptimizationLevel(optimization_level(request.optimization))
        .EnableProfiling((folder / "profile").c_str());
    Ort::Session session = open_session(std::move(model), options);
    // The runtime keeps a million events, and each node makes one in each run.
    constexpr size_t most_events = 200'000;
    const int most_runs =
        std::min(static_cast<int>(most_events / (index.nodes().size() + 1)), most_profiled_runs);
    // The limit on time is for the run with probes too.
    std::chrono::duration<double> longest = longest_profiling_time;
    if (request.time_limit > 0)
      longest = std::min(longest, std::chrono::duration<double>(request.time_limit / 4));
    run_once(session, feeds);
    const auto start = std::chrono::steady_clock::now();
    const auto has_time_for = [&](int runs) {
      const auto spent = std::chrono::steady_clock::now() - start;
      return spent < longest && (runs < least_telling_runs || spent < profiling_time);
    };
    for (int runs = 0; runs == 0 || (runs < most_runs && has_time_for(runs)); ++runs)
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
