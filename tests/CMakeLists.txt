find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE server GTest::gtest_main)
target_precompile_headers(unit-tests REUSE_FROM server)
compile_in_batches(unit-tests)
add_test(NAME unit COMMAND unit-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

foreach(grammar IN LISTS grammars)
  add_test(NAME grammar-${grammar} COMMAND ${TREE_SITTER} test WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/grammar/${grammar})
  set_tests_properties(grammar-${grammar} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};TREE_SITTER_LIBDIR=${PROJECT_BINARY_DIR}/grammar")
endforeach()

add_library(fuzz-targets OBJECT fuzz/targets.cpp)
target_link_libraries(fuzz-targets PUBLIC server)
target_precompile_headers(fuzz-targets REUSE_FROM server)
if(CMAKE_CXX_FLAGS MATCHES "fsanitize=address")
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz-targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
