# A library for a Python process, built against the runtime in the Python package.
cmake_minimum_required(VERSION 3.22)
project(extension LANGUAGES CXX)

find_package(actorrt CONFIG REQUIRED)
if(TARGET actorrt::static)
    message(FATAL_ERROR "The Python package offers a static library, which is a second runtime")
endif()

add_library(doubler MODULE doubler.cpp)
target_link_libraries(doubler PRIVATE actorrt::actorrt)
