# A script that turns cargo's static library, ARCHIVE, into OUTPUT: one object whose only global
# symbols are those that the shared library SHARED exports. It runs NM, LD, OBJCOPY and AR.
#
# Cargo's also exports Rust's standard library, which clashes with any other Rust library's copy,
# and its own `sqrt`, `fmod` and the like, which a program would get in place of libm's.

cmake_minimum_required(VERSION 3.22)

cmake_path(GET OUTPUT PARENT_PATH work_dir)
cmake_path(REPLACE_FILENAME work_dir static)

# Not only whether it is newer: another profile's archive may be older than the output.
file(TIMESTAMP "${ARCHIVE}" archive_time "%s" UTC)
file(TIMESTAMP "${CMAKE_CURRENT_LIST_FILE}" script_time "%s" UTC)
file(SIZE "${ARCHIVE}" size)
string(SHA1 inputs "${ARCHIVE} ${archive_time} ${size} ${script_time}")
set(stamp "${work_dir}/${inputs}.stamp")
if(EXISTS "${OUTPUT}" AND EXISTS "${stamp}")
    return()
endif()
file(REMOVE_RECURSE "${work_dir}")
file(MAKE_DIRECTORY "${work_dir}")

macro(run)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${work_dir}"
        OUTPUT_VARIABLE printed RESULT_VARIABLE result)
    if(NOT result EQUAL 0)
        message(FATAL_ERROR "${ARGV0} failed (${result}). actorrt makes its static library with "
            "GNU binutils: ACTORRT_NM, ACTORRT_LD, ACTORRT_OBJCOPY and ACTORRT_AR name them.")
    endif()
endmacro()

run("${NM}" --dynamic --defined-only "${SHARED}")
string(REGEX MATCHALL "actorrt_[a-z0-9_]+" exports "${printed}")
list(TRANSFORM exports PREPEND --require-defined= OUTPUT_VARIABLE roots)
list(TRANSFORM exports PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)

# The groups are dissolved, or a program's linker would drop ours for another library's of that name.
# With --gc-sections here, ld would make the unused weak references strong.
run("${LD}" --relocatable --force-group-allocation ${roots} "${ARCHIVE}" -o actorrt.o)
# With Rust's bitcode in it, a linker's LLVM plug-in would take the object for its own.
run("${OBJCOPY}" ${kept} --remove-section=.llvmbc --remove-section=.llvmcmd actorrt.o)
run("${AR}" rcsD libactorrt.a actorrt.o)

file(RENAME "${work_dir}/libactorrt.a" "${OUTPUT}")
file(REMOVE "${work_dir}/actorrt.o")
file(TOUCH "${stamp}")
