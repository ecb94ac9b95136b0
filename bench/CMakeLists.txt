# One program per C++ runtime. run.py builds the others, and reports any that is missing.

# Builds cpp/<runtime>.cpp as bench_<runtime>, linked to the remaining arguments.
function(actorrt_add_benchmark runtime)
    add_executable(bench_${runtime} cpp/${runtime}.cpp)
    target_compile_options(bench_${runtime} PRIVATE -Wall -Wextra -Wpedantic)
    target_compile_definitions(bench_${runtime} PRIVATE
        BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} $<CONFIG>")
    target_link_libraries(bench_${runtime} PRIVATE Threads::Threads ${ARGN})
    set_target_properties(bench_${runtime} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

actorrt_add_benchmark(actorrt actorrt::actorrt)
target_compile_features(bench_actorrt PRIVATE cxx_std_20)
actorrt_add_benchmark(loop actorrt::actorrt)
actorrt_add_benchmark(growth actorrt::actorrt)
actorrt_add_benchmark(scan)

# The C++ side of py-from-cpp, which python/on_actorrt.py loads.
add_library(bench_caller MODULE python/caller.cpp)
target_compile_options(bench_caller PRIVATE -Wall -Wextra -Wpedantic)
target_link_libraries(bench_caller PRIVATE Threads::Threads actorrt::actorrt)
set_target_properties(bench_caller PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# The program is written for CAF 0.17, so look for a header that later versions dropped.
find_path(CAF_INCLUDE_DIR caf/atom.hpp)
find_library(CAF_CORE_LIBRARY caf_core)
if(CAF_INCLUDE_DIR AND CAF_CORE_LIBRARY)
    actorrt_add_benchmark(caf "${CAF_CORE_LIBRARY}")
    target_include_directories(bench_caf SYSTEM PRIVATE "${CAF_INCLUDE_DIR}")
else()
    message(STATUS "Benchmark: CAF 0.17 not found (Debian: libcaf-dev)")
endif()

find_path(ASIO_INCLUDE_DIR asio.hpp)
if(ASIO_INCLUDE_DIR)
    actorrt_add_benchmark(asio)
    target_include_directories(bench_asio SYSTEM PRIVATE "${ASIO_INCLUDE_DIR}")
else()
    message(STATUS "Benchmark: asio not found (Debian: libasio-dev)")
endif()

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
    actorrt_add_benchmark(tbb TBB::tbb)
else()
    message(STATUS "Benchmark: oneTBB not found (Debian: libtbb-dev)")
endif()

foreach(name IN ITEMS ev uv)
    find_path(${name}_INCLUDE_DIR ${name}.h)
    find_library(${name}_LIBRARY ${name})
    if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
        actorrt_add_benchmark(lib${name} "${${name}_LIBRARY}")
        target_include_directories(bench_lib${name} SYSTEM PRIVATE "${${name}_INCLUDE_DIR}")
    else()
        message(STATUS "Benchmark: lib${name} not found (Debian: libev-dev, libuv1-dev)")
    endif()
endforeach()
