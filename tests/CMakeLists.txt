find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests spend their time in the program and in engines, so they are compiled for a short build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC headroom_agent GTest::gmock PRIVATE PkgConfig::archive OpenSSL::Crypto)
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
set_source_files_properties(support/program.cpp PROPERTIES COMPILE_DEFINITIONS
                            HEADROOM_SOURCE_DIR="${source_from_build}")

function(add_tests name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main rapidcheck)
  add_dependencies(${name} headroom)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Whatever needs root, a loop filesystem or a real engine is under lab/.
file(GLOB_RECURSE lab_sources CONFIGURE_DEPENDS lab/*_test.cpp)
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM unit_sources ${lab_sources})
add_tests(unit_tests ${unit_sources})
if(lab_sources)
  add_tests(lab_tests ${lab_sources})
endif()
