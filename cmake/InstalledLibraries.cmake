# Finds the libraries of environment.yml, for a build that runs on this machine. release/libraries.cmake is its
# counterpart. Each defines the targets `engine-libraries` and `server-libraries`, and ONNXRUNTIME_LIBRARY.

# Left in the cache, this would add -pthread from the second configuration on, and so rebuild everything.
unset(THREADS_HAVE_PTHREAD_ARG CACHE)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(reproc++ REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(tree_sitter REQUIRED IMPORTED_TARGET tree-sitter)
find_library(LIBZIP_LIBRARY zip REQUIRED)
find_library(PNG_LIBRARY png16 REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8/core.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime/core/session REQUIRED)
# The library in the Python package needs nothing but the C and C++ libraries, so it is the one to ship.
file(GLOB ONNXRUNTIME_LIBRARY ${CMAKE_PREFIX_PATH}/lib/python3.??/site-packages/onnxruntime/capi/libonnxruntime.*)

add_library(engine-libraries INTERFACE)
target_include_directories(engine-libraries SYSTEM INTERFACE
  ${ONNXRUNTIME_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(engine-libraries INTERFACE
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf absl::flat_hash_map absl::flat_hash_set absl::strings
  fmt::fmt PkgConfig::tree_sitter ${LIBZIP_LIBRARY} ${PNG_LIBRARY} ${TURBOJPEG_LIBRARY} Threads::Threads
  ${CMAKE_DL_LIBS})
# Protobuf's package names all of Abseil, and each library that is loaded adds to the time to start.
target_link_options(engine-libraries INTERFACE LINKER:--as-needed)

add_library(server-libraries INTERFACE)
target_include_directories(server-libraries SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})
target_link_libraries(server-libraries INTERFACE CLI11::CLI11 nlohmann_json::nlohmann_json reproc++)
