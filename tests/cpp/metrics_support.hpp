// Reading the metrics.
#pragma once

#include "waiting_support.hpp"

/// The value of the series with that one label, or 0 if there is none.
inline long sample(const std::string& metric, const std::string& label, const std::string& value) {
    const std::string text = actorrt::metrics();
    const std::string start = "\n" + metric + "{" + label + "=\"" + value + "\"} ";
    const std::size_t at = text.find(start);
    return at == std::string::npos ? 0 : std::stol(text.substr(at + start.size(), 20));
}
