# Settings for this project's own programs: the tests, the examples and the benchmarks.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE Release)
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# As system headers, ours would be exempt from warnings and from clang-tidy.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)

# A program loads the library when it starts, so a new library is no reason to link it again.
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# CMake would mark precompiled headers as system headers too.
set(CMAKE_PCH_PROLOGUE "")

find_package(Threads REQUIRED)

function(actorrt_configure_target name)
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Werror)
    target_link_libraries(${name} PRIVATE actorrt::actorrt Threads::Threads)
endfunction()

function(actorrt_add_program name)
    add_executable(${name} ${ARGN})
    actorrt_configure_target(${name})
endfunction()
