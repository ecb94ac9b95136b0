# The CMake package and the pkg-config file hold only relative paths, so the prefix can be moved.

include(GNUInstallDirs)
include(cmake/package.cmake)

install(DIRECTORY include/ TYPE INCLUDE)
install(PROGRAMS "${actorrt_lib_dir}/libactorrt.so.1" TYPE LIB)
install(FILES "${actorrt_lib_dir}/libactorrt.so" "${actorrt_lib_dir}/libactorrt.a" TYPE LIB)

set(generated "${PROJECT_BINARY_DIR}/package")
actorrt_write_package("${generated}/cmake" "${CMAKE_INSTALL_INCLUDEDIR}" "${CMAKE_INSTALL_LIBDIR}")
install(DIRECTORY "${generated}/cmake/" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/actorrt")

file(RELATIVE_PATH pc_to_include_dir
    "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
get_target_property(system_libraries actorrt::static INTERFACE_LINK_LIBRARIES)
list(JOIN system_libraries " " system_libraries)
configure_file(cmake/actorrt.pc.in "${generated}/actorrt.pc" @ONLY)
install(FILES "${generated}/actorrt.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
