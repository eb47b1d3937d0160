# Builds the server as WebAssembly, with Emscripten. NativeHost.cmake is its counterpart.

file(GLOB host_sources CONFIGURE_DEPENDS server/browser/*.cpp)
target_sources(server PRIVATE ${host_sources})
compile_in_batches(server)

# These libraries have many small sources, most of whose time goes to the standard library's headers.
target_precompile_headers(abseil PRIVATE <algorithm> <ostream> <string> <vector>)
target_precompile_headers(libprotobuf PRIVATE <google/protobuf/message.h> <set> <sstream> <unordered_map>)

set(imports ${PROJECT_SOURCE_DIR}/server/browser/host.js)
add_executable(onnx-lsp $<TARGET_OBJECTS:server>)
target_link_libraries(onnx-lsp PRIVATE engine)
set_target_properties(onnx-lsp PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${imports})
# Past -O1, the link runs Binaryen's optimiser, which takes minutes.
target_link_options(onnx-lsp PRIVATE -O1 -sASSERTIONS=0 --js-library=${imports} -sJSPI -sENVIRONMENT=worker
  -sMODULARIZE -sINVOKE_RUN=0 -sEXPORTED_RUNTIME_METHODS=FS,MEMFS,PATH,callMain -sSTACK_SIZE=8MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
  LINKER:--stack-first)
# server/browser/files.cpp has these calls ask the client first.
foreach(call
    __syscall_faccessat __syscall_lstat64 __syscall_newfstatat __syscall_openat __syscall_renameat __syscall_stat64
    __syscall_unlinkat __wasi_fd_pread __wasi_fd_read)
  target_link_options(onnx-lsp PRIVATE LINKER:--wrap=${call})
endforeach()
