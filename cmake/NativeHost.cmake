# Builds and installs the executable, which has the commands and the server. BrowserHost.cmake is its counterpart.

# The runner loads ONNX Runtime when it runs a model. It looks at this path, from the folder above its own.
if(NOT WIN32)
  set(runtime_prefix lib)
endif()
set(runtime_path lib/onnx-lsp/${runtime_prefix}onnxruntime${CMAKE_SHARED_LIBRARY_SUFFIX})
configure_file(${ONNXRUNTIME_LIBRARY} ${PROJECT_BINARY_DIR}/${runtime_path} COPYONLY)
install(FILES ${PROJECT_BINARY_DIR}/${runtime_path} DESTINATION lib/onnx-lsp)

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS server/cli/*.cpp server/native/*.cpp)
target_sources(server PRIVATE ${host_sources})
target_compile_definitions(server PUBLIC ONNX_LSP_RUNTIME_PATH="${runtime_path}")
compile_in_batches(server)

add_executable(onnx-lsp server/main.cpp)
target_link_libraries(onnx-lsp PRIVATE server)
target_precompile_headers(onnx-lsp REUSE_FROM server)
if(WIN32)
  target_sources(onnx-lsp PRIVATE release/windows.rc)
  # Each thread gets as much stack as on Linux.
  target_link_options(onnx-lsp PRIVATE LINKER:--stack,8388608)
endif()
install(TARGETS onnx-lsp)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(editor_data ${CMAKE_INSTALL_DATADIR}/onnx-lsp)
install(DIRECTORY src/rules/builtin/ DESTINATION ${editor_data}/rules)
install(DIRECTORY src/deploy/targets/ DESTINATION ${editor_data}/targets)
install(DIRECTORY editors/nvim editors/helix editors/zed DESTINATION ${editor_data})
foreach(grammar IN LISTS grammars)
  install(TARGETS ${grammar}-module DESTINATION ${editor_data}/nvim/parser)
  install(TARGETS ${grammar}-module DESTINATION ${editor_data}/helix/runtime/grammars)
  install(DIRECTORY grammar/${grammar}/queries/ DESTINATION ${editor_data}/nvim/queries/${grammar})
  install(DIRECTORY grammar/${grammar}/queries/ DESTINATION ${editor_data}/helix/runtime/queries/${grammar})
  add_dependencies(onnx-lsp ${grammar}-module)
endforeach()
