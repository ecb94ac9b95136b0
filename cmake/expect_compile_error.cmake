# A test script: SOURCE must fail to compile, and the compiler's output must contain the text that
# follows "// error: " on its first line. CTest alone can check the status or the output, not both.

file(READ "${SOURCE}" code)
if(NOT code MATCHES "^// error: ([^\n]+)")
    message(FATAL_ERROR "${SOURCE} must begin with \"// error: <expected text>\"")
endif()
set(expected "${CMAKE_MATCH_1}")

set(ENV{LC_ALL} C) # English messages and ASCII quotes
execute_process(COMMAND "${COMPILER}" -std=c++17 -fsyntax-only "-I${INCLUDE_DIR}" "${SOURCE}"
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
message("${output}")

string(FIND "${output}" "${expected}" position)
if(status EQUAL 0)
    message(FATAL_ERROR "${SOURCE} compiled, but must not")
elseif(position EQUAL -1)
    message(FATAL_ERROR "The compiler did not say: ${expected}")
endif()
