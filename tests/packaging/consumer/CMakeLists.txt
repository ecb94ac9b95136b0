# A project that uses actorrt from LANGUAGE (C or CXX), in whichever way the test chooses.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

# Too old for the headers: linking to actorrt must raise it.
set(CMAKE_CXX_STANDARD 11)

if(SUBDIRECTORY)
    get_cmake_property(settings_before CACHE_VARIABLES)
    add_subdirectory("${SUBDIRECTORY}" actorrt)

    get_cmake_property(settings CACHE_VARIABLES)
    list(REMOVE_ITEM settings ${settings_before})
    list(FILTER settings EXCLUDE REGEX "^(ACTORRT|actorrt)_")
    get_directory_property(programs DIRECTORY "${SUBDIRECTORY}" SUBDIRECTORIES)
    if(settings OR programs OR CMAKE_BUILD_TYPE)
        message(FATAL_ERROR "actorrt set or added: ${settings} ${programs} ${CMAKE_BUILD_TYPE}")
    endif()
elseif(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(actorrt GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
    FetchContent_MakeAvailable(actorrt)
else()
    find_package(actorrt ${WANTED_VERSION} CONFIG REQUIRED)
    find_package(actorrt CONFIG REQUIRED) # as when two parts of a project each look for it
endif()

if(LANGUAGE STREQUAL "C")
    set(source counter.c)
else()
    set(source counter.cpp)
endif()

add_executable(counter_shared ${source})
target_link_libraries(counter_shared PRIVATE actorrt::actorrt)

add_executable(counter_static ${source})
target_link_libraries(counter_static PRIVATE actorrt::static)
