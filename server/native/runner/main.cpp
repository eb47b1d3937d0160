// The runner's own process.

#include "runner/runner.h"

#include <chrono>
#include <condition_variable>
#include <future>
#include <thread>

#include "native/runner/runtime_api.h"
#include "onnx_lsp/support/platform.h"
#include "runner/plain.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;

/// The runner says where it is this often.
constexpr auto report_period = 50ms;

void send(const Json& message) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  write_standard_output(packed(message));
}

/// Waits for the next request. The process that asks keeps our input open for as long as it lives, however it
/// ends. So at the end of the input this ends the process, and removes the scratch folder of the last
/// request.
Json next_request(const fs::path& folder) {
  std::string bytes;
  std::vector<char> piece(size_t{1} << 16);
  while (const size_t size = read_standard_input(piece)) {
    if (auto request = take_message(bytes.append(piece.data(), size))) return std::move(*request);
  }
  remove_tree(folder);
  exit_process(1);
}

/// Gives the runtime's version, and its reason if it refuses to load the request's model.
Json answer_as_target(const Json& request) {
  const RunRequest settings = request_from(request.at("target"));
  Json answer{{"version", load_runtime(settings)}};
  if (!request.contains("load")) return answer;
  if (const auto refusal = refusal_to_load(request["load"], settings, request.at("off_the_cpu")))
    answer["refusal"] = *refusal;
  return answer;
}

void serve_request(Json request) {
  if (request.contains("target")) return send(answer_as_target(request));
  if (request.contains("plain")) return serve_plain_run(request, send);
  RunPlace place;
  const std::jthread reporter([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, report_period,
                                                   [&] { return stop.stop_requested(); }))
      send({{"share", place.share.load()}, {"node", place.last_node.load()}});
  });
  serve_probed_run(std::move(request), send, place);
}

}  // namespace

int serve_runs() {
  volunteer_for_memory();
  reserve_standard_output();
  for (Json request = next_request({});;) {
    auto next = std::async(std::launch::async, next_request, fs::path(request.value("folder", "")));
    try {
      serve_request(std::move(request));
    } catch (const std::bad_alloc&) {
      send({{"failure", "the runner ran out of memory"}});
    } catch (const Error& error) {
      send({{"error", error.what()}, {"remedy", error.remedy}});
    } catch (const std::exception& error) {
      send({{"error", error.what()}});
    }
    send({{"done", true}});
    return_free_memory();
    request = next.get();
  }
}

}  // namespace onnx_lsp
