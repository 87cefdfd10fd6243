# Each NAME.cpp here is the program build/benchmarks/NAME_benchmark. docs/benchmarks.md says how to run it.
find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name}_benchmark ${source})
  target_link_libraries(${name}_benchmark PRIVATE test_support benchmark::benchmark)
  target_precompile_headers(${name}_benchmark REUSE_FROM prelude)
  add_dependencies(${name}_benchmark headroom)
endforeach()
