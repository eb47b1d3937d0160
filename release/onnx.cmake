# Builds ONNX's messages, schemas and inference. The package that has the sources has no CMake files.
set(packaged ${SOURCES}/onnx/lib/python3.11/site-packages)
set(generated ${PROJECT_BINARY_DIR}/libraries/onnx)

set(protos onnx/onnx-ml onnx/onnx-data onnx/onnx-operators-ml)
foreach(proto IN LISTS protos)
  # A lite message has no reflection, which textproto, JSON and our own walks over a model need.
  write_mended(${packaged}/${proto}.proto ${generated}/${proto}.proto "option optimize_for = LITE_RUNTIME;" "")
  add_custom_command(OUTPUT ${generated}/${proto}.pb.cc ${generated}/${proto}.pb.h
    COMMAND ${PROTOC} --cpp_out=. ${proto}.proto WORKING_DIRECTORY ${generated} DEPENDS ${generated}/${proto}.proto)
  list(APPEND message_sources ${generated}/${proto}.pb.cc)
endforeach()
add_plain_library(onnx-messages ${generated} ${message_sources})
target_link_libraries(onnx-messages PUBLIC protobuf::libprotobuf)
# With this target, the headers can be generated before protobuf has been built.
add_custom_target(onnx-generated DEPENDS ${message_sources})
add_dependencies(onnx-messages onnx-generated)

file(GLOB_RECURSE onnx_sources ${packaged}/onnx/*.cc)
list(FILTER onnx_sources EXCLUDE REGEX "/onnx/test/|cpp2py")
add_plain_library(onnx ${packaged} ${onnx_sources})
target_compile_definitions(onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_BUILD_MAIN_LIB)
if(WIN32)
  # Only Microsoft's compiler takes this macro as a template's argument. The type serves ONNX's own opening of
  # external data, which we never call.
  set(header onnx/common/scoped_resource.h)
  write_mended(${packaged}/${header} ${generated}/mended/${header} "<INVALID_HANDLE_VALUE," "<HANDLE{},")
  # The letter case of a header's name matters on the machine that builds.
  file(CONFIGURE OUTPUT ${generated}/mended/Windows.h CONTENT "#include <windows.h>")
  set_source_files_properties(${packaged}/onnx/checker.cc ${packaged}/onnx/shape_inference/implementation.cc
    PROPERTIES INCLUDE_DIRECTORIES ${generated}/mended)
endif()
# Nearly all of this code runs once, to describe the operators. Zig itself takes -O1 for -O2.
target_compile_options(onnx PRIVATE "$<IF:$<PLATFORM_ID:Emscripten>,-Os,SHELL:-Xclang -O1>")
target_precompile_headers(onnx PRIVATE <onnx/defs/schema.h>)
target_link_libraries(onnx PUBLIC onnx-messages)
