find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE engine GTest::gtest_main)
add_test(NAME unit COMMAND unit-tests)

foreach(grammar onnxir onnxtxt)
  add_test(NAME grammar-${grammar} COMMAND ${TREE_SITTER} test WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/grammar/${grammar})
  set_tests_properties(grammar-${grammar} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};TREE_SITTER_LIBDIR=${PROJECT_BINARY_DIR}/grammar")
endforeach()
