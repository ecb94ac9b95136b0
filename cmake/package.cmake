include_guard()
include(CMakePackageConfigHelpers)

# Writes to `output` the CMake package for a prefix with these directories, to be installed in
# <lib_dir>/cmake/actorrt. Further arguments go to _actorrt_import_targets.
function(actorrt_write_package output include_dir lib_dir)
    list(JOIN ARGN " " import_options)
    configure_package_config_file(cmake/actorrtConfig.cmake.in "${output}/actorrtConfig.cmake"
        INSTALL_DESTINATION "${lib_dir}/cmake/actorrt"
        PATH_VARS include_dir lib_dir
        NO_SET_AND_CHECK_MACRO)
    write_basic_package_version_file("${output}/actorrtConfigVersion.cmake"
        VERSION "${actorrt_VERSION}"
        COMPATIBILITY SameMajorVersion)
    configure_file(cmake/actorrtTargets.cmake "${output}/actorrtTargets.cmake" COPYONLY)
endfunction()
