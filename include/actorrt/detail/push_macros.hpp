// Each header begins with this, and ends with pop_macros.hpp. Between them, the macros of other
// libraries that are spelled like our names, or the standard library's, are set aside.

#ifndef __cpp_exceptions
// An #error would be followed by one for each throw. A file that is missing ends the compilation.
#include <actorrt needs C++ exceptions: drop -fno-exceptions, or use the C API in actorrt.h>
#endif

// Qt
#pragma push_macro("forever")
#undef forever

// Xlib
#pragma push_macro("Always")
#undef Always
#pragma push_macro("Bool")
#undef Bool
#pragma push_macro("Data")
#undef Data
#pragma push_macro("Status")
#undef Status
#pragma push_macro("index")
#undef index

// Windows
#pragma push_macro("max")
#undef max
#pragma push_macro("min")
#undef min
