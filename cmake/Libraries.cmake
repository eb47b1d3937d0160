# Prints the shared libraries that PROGRAM needs, as a list. PREFIX is its environment.
cmake_minimum_required(VERSION 4.0)
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
file(GLOB CMAKE_OBJDUMP ${PREFIX}/bin/*-linux-gnu-objdump)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAM}
  RESOLVED_DEPENDENCIES_VAR found UNRESOLVED_DEPENDENCIES_VAR of_the_system CONFLICTING_DEPENDENCIES_PREFIX twice)
execute_process(COMMAND ${CMAKE_COMMAND} -E echo "${found}")
