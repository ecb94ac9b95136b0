// Restores what push_macros.hpp has set aside.

#pragma pop_macro("forever")
#pragma pop_macro("Always")
#pragma pop_macro("Bool")
#pragma pop_macro("Data")
#pragma pop_macro("Status")
#pragma pop_macro("index")
#pragma pop_macro("max")
#pragma pop_macro("min")
