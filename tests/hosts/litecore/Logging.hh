// A host's own log, with the names that compat/litecore/actor.hpp expects of one.
#pragma once

#include "support.hpp"

#include <array>
#include <cstdio>
#include <string>

namespace litecore {

enum class LogLevel { Verbose, Warning };

struct LogDomain {
    bool willLog(LogLevel level) const { return level >= least; }

    template <class... Args>
    void log(LogLevel /*level*/, const char* format, Args... args) const {
        std::array<char, 200> line{};
        std::snprintf(line.data(), line.size(), format, args...);
        lines.add(line.data());
    }

    LogLevel least = LogLevel::Verbose;
    Journal lines;
};

inline LogDomain kC4Cpp_DefaultLog, ActorLog;

class Logging {
public:
    void say(const char* text) const {
        _domain.log(LogLevel::Verbose, "%s: %s", loggingIdentifier().c_str(), text);
    }

protected:
    explicit Logging(LogDomain& domain) : _domain(domain) {}
    virtual ~Logging() = default;

    virtual std::string loggingIdentifier() const = 0;

private:
    LogDomain& _domain;
};

} // namespace litecore
