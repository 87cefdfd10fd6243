find_package(GTest REQUIRED GLOBAL)
find_package(rapidcheck REQUIRED)

# Tests spend their time in the program and in engines, so they are compiled for a short build.
add_compile_options(-O0)
add_prelude(test_prelude <gmock/gmock.h>)
target_link_libraries(test_prelude PRIVATE GTest::gmock)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC headroom_library GTest::gmock
                                   PRIVATE PkgConfig::archive OpenSSL::Crypto SQLite::SQLite3)
target_precompile_headers(test_support REUSE_FROM test_prelude)
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
set_source_files_properties(support/program.cpp PROPERTIES COMPILE_DEFINITIONS
                            HEADROOM_SOURCE_DIR="${source_from_build}")

function(add_tests name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support rapidcheck)
  target_precompile_headers(${name} REUSE_FROM test_prelude)
  add_dependencies(${name} headroom)
endfunction()

# Whatever needs root, a loop filesystem or a real engine is under lab/.
file(GLOB_RECURSE lab_sources CONFIGURE_DEPENDS lab/*_test.cpp)
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM unit_sources ${lab_sources})

# scripts/fuzz builds the fuzz targets for libFuzzer. Here they run on mutations of their seeds.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
list(REMOVE_ITEM fuzz_sources ${unit_sources})

add_tests(unit_tests ${unit_sources} ${fuzz_sources})
target_link_libraries(unit_tests PRIVATE GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)

# Lab tests mostly wait for engines, so they run side by side, each share in a lab of its own.
add_tests(lab_tests lab/main.cpp ${lab_sources})
foreach(shard RANGE 2)
  add_test(NAME lab_tests_${shard} COMMAND lab_tests)
  set_tests_properties(lab_tests_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=3;GTEST_SHARD_INDEX=${shard}")
  if(HEADROOM_ALLOW_SKIPS)
    set_tests_properties(lab_tests_${shard} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endforeach()

# The packages are made from the release build.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME install_tests COMMAND ${PROJECT_SOURCE_DIR}/scripts/test-install)
  set_tests_properties(install_tests PROPERTIES SKIP_RETURN_CODE $<IF:$<BOOL:${HEADROOM_ALLOW_SKIPS}>,77,255>)
endif()

if(NOT HEADROOM_ALLOW_SKIPS)
  get_property(tests DIRECTORY PROPERTY TESTS)
  set_tests_properties(${tests} PROPERTIES FAIL_REGULAR_EXPRESSION " SKIPPED ")
endif()
