add_custom_target(examples)

file(GLOB sources CONFIGURE_DEPENDS *.c *.cpp)
foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    actorrt_add_program(${name} "${source}")
    add_dependencies(examples ${name})
endforeach()

add_library(squarer MODULE ruby/squarer.cpp)
actorrt_configure_target(squarer)

add_library(intake MODULE log_ingest/intake.cpp)
actorrt_configure_target(intake)
set_target_properties(intake PROPERTIES CXX_STANDARD 20)

actorrt_add_program(chat_server chat/server.cpp)
set_target_properties(chat_server PROPERTIES CXX_STANDARD 20)

add_dependencies(examples squarer intake chat_server)
