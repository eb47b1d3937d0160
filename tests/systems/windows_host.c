// Does what an editor or another program would do to onnx-lsp on Windows, which Python cannot do from Linux.
// As a DLL, it is a runtime that crashes.

#include <stdio.h>
#include <string.h>
#include <windows.h>

__declspec(dllexport) void OrtGetApiBase(void) { RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, NULL); }

static PROCESS_INFORMATION start(const char* program, const char* arguments, DWORD flags) {
  char line[2048];
  snprintf(line, sizeof line, "\"%s\" %s", program, arguments);
  STARTUPINFOA startup = {.cb = sizeof startup};
  PROCESS_INFORMATION process;
  if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, flags, NULL, NULL, &startup, &process)) ExitProcess(100);
  return process;
}

static int status_of(PROCESS_INFORMATION process) {
  DWORD status = 101;
  if (WaitForSingleObject(process.hProcess, 60000) == WAIT_OBJECT_0)
    GetExitCodeProcess(process.hProcess, &status);
  return (int)status;
}

// Prints the start of the server's answer on a named pipe, and gives its status after the pipe is closed.
static int talk_on_a_pipe(const char* program) {
  char option[64];
  snprintf(option, sizeof option, "--pipe=\\\\.\\pipe\\onnx-lsp-%lu", GetCurrentProcessId());
  const HANDLE pipe =
      CreateNamedPipeA(strchr(option, '=') + 1, PIPE_ACCESS_DUPLEX, 0, 1, 4096, 4096, 0, NULL);
  const PROCESS_INFORMATION server = start(program, option, 0);
  ConnectNamedPipe(pipe, NULL);
  const char request[] = "Content-Length: 47\r\n\r\n{\"id\": 1, \"method\": \"initialize\", \"params\": {}}";
  char answer[16] = "";
  DWORD count = 0;
  WriteFile(pipe, request, sizeof request - 1, &count, NULL);
  ReadFile(pipe, answer, sizeof answer - 1, &count, NULL);
  fputs(answer, stdout);
  CloseHandle(pipe);
  return status_of(server);
}

// Gives the status of a server whose client has ended, though the server's standard input is still open.
static int outlive_a_client(const char* program) {
  const PROCESS_INFORMATION client = start(program, "--version", CREATE_SUSPENDED);
  char options[64];
  snprintf(options, sizeof options, "--stdio --clientProcessId=%lu", client.dwProcessId);
  const PROCESS_INFORMATION server = start(program, options, 0);
  if (WaitForSingleObject(server.hProcess, 5000) != WAIT_TIMEOUT) return 100;
  TerminateProcess(client.hProcess, 0);
  return status_of(server);
}

// Keeps a file open until standard input ends, as Python does: others may read and write it, but not replace
// it.
static int hold(const char* file) {
  const DWORD shared = FILE_SHARE_READ | FILE_SHARE_WRITE;
  if (CreateFileA(file, GENERIC_READ, shared, NULL, OPEN_EXISTING, 0, NULL) == INVALID_HANDLE_VALUE)
    return 100;
  puts("held");
  fflush(stdout);
  return getchar() != EOF;
}

int main(int count, char** words) {
  if (count != 3) return 100;
  if (strcmp(words[1], "pipe") == 0) return talk_on_a_pipe(words[2]);
  return strcmp(words[1], "client") == 0 ? outlive_a_client(words[2]) : hold(words[2]);
}
