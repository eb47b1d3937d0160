#pragma once

#include <functional>
#include <optional>
#include <reproc++/reproc.hpp>

#include "json.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

/// This executable started again as a runner, as the process that asks sees it. The runner starts at the
/// first request and serves the later ones too. It is killed when this object is destroyed.
class RunnerProcess {
 public:
  /// Why a request was not served to its end.
  struct Interruption {
    bool has_timed_out = false;
    /// Says how the runner has ended, unless it was stopped for time.
    std::string cause;
  };
  using Take = std::function<void(const Json&)>;

  /// Sends a request, and gives `take` each message that comes of it. The runner is stopped once it has found
  /// nothing for `time_limit` seconds, unless that is 0. Throws `Error` if the runner cannot start or cannot
  /// serve the request, and `Cancelled` when `should_stop` says to.
  ///
  /// An earlier model may have harmed the runner. So if a runner that is not new crashes, the request is sent
  /// again, and `take` sees its messages from their start.
  std::optional<Interruption> ask(const Json& request, double time_limit, const ShouldStop& should_stop,
                                  const Take& take);

 private:
  void start();
  /// Appends what the runner has written to a stream. Returns false at the end of that stream.
  bool read(reproc::stream stream, std::string& bytes);
  std::string cause_of_end(std::string& log);

  std::optional<reproc::process> process_;
};

}  // namespace onnx_lsp
