#pragma once

// The functions that the server's worker gives to this module. host.js imports them, and
// editors/shared/worker implements them. Some suspend the module until a promise is settled, which to the
// caller is as a call that blocks.

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

extern "C" {

/// Waits until a message or a runtime's answer has come, for at most so long.
void host_wait(double milliseconds);
/// Gives the client's next message as JSON, or null if none is waiting.
char* host_take_message();
void host_send_message(const char* json, size_t size);

// Each of the next four returns whether the client has done what was asked.

/// Brings what the module knows of a path up to date with the client's files, and with `lists` also what it
/// knows of the entries of a folder there.
bool host_look_at(const char* path, bool lists);
/// Fetches the contents of an open file, if they are the client's.
bool host_load(int descriptor);
bool host_rename(const char* from, const char* to);
bool host_remove(const char* path);

/// Starts a worker that has ONNX Runtime, and gives a number for it.
int host_start_runtime();
void host_stop_runtime(int runtime);
void host_ask_runtime(int runtime, const char* json);
/// Gives a runtime's answer as JSON, or null if it has not come yet.
char* host_take_answer(int runtime);
}

namespace onnx_lsp {

/// Copies a string that the host has given, if any, and frees it.
inline std::optional<std::string> taken(char* given) {
  const std::unique_ptr<char, decltype(&std::free)> owner(given, std::free);
  return owner ? std::optional<std::string>(given) : std::nullopt;
}

}  // namespace onnx_lsp
