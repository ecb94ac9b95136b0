// qb's plain file and console, which programs for its event loop also use.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <limits>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>

namespace qb::io {

namespace sys {

/// Owns a descriptor. Each call is the system's own: a failure is -1, with errno set.
class file {
public:
    file() noexcept = default;
    explicit file(int descriptor) noexcept : _descriptor(descriptor) {}
    explicit file(const std::string& path, int flags = O_RDWR) noexcept { open(path, flags); }
    file(file&& other) noexcept : _descriptor(std::exchange(other._descriptor, -1)) {}
    file(const file&) = delete;
    ~file() { close(); }

    file& operator=(file&& other) noexcept {
        open(std::exchange(other._descriptor, -1));
        return *this;
    }
    file& operator=(const file&) = delete;

    /// Returns the descriptor.
    int open(const std::string& path, int flags = O_RDWR, int mode = 0644) noexcept {
        close();
        return _descriptor = ::open(path.c_str(), flags, mode);
    }

    void open(int descriptor) noexcept {
        close();
        _descriptor = descriptor;
    }

    void close() noexcept {
        if (is_open())
            ::close(std::exchange(_descriptor, -1));
    }

    int read(char* data, std::size_t size) const noexcept {
        return static_cast<int>(::read(_descriptor, data, std::min(size, largest)));
    }

    int write(const char* data, std::size_t size) const noexcept {
        return static_cast<int>(::write(_descriptor, data, std::min(size, largest)));
    }

    void set_non_blocking(bool isOn) const noexcept {
        const auto flags = static_cast<unsigned>(::fcntl(_descriptor, F_GETFL));
        ::fcntl(_descriptor, F_SETFL,
                isOn ? flags | unsigned{O_NONBLOCK} : flags & ~unsigned{O_NONBLOCK});
    }

    bool is_open() const noexcept { return _descriptor >= 0; }
    int native_handle() const noexcept { return _descriptor; }

private:
    static constexpr std::size_t largest = std::numeric_limits<int>::max();

    int _descriptor = -1;
};

} // namespace sys

namespace detail {

/// Writes all that it was given when it is destroyed, so that threads' lines do not mix.
template <std::ostream& target>
class Console {
public:
    Console() = default;
    Console(const Console&) = delete;
    Console& operator=(const Console&) = delete;

    ~Console() {
        static std::mutex mutex;
        const std::lock_guard lock(mutex);
        target << _text.str() << std::flush;
    }

    template <class T>
    std::ostream& operator<<(const T& value) {
        return _text << value;
    }
    std::ostream& operator<<(std::ostream& (*manipulator)(std::ostream&)) {
        return _text << manipulator;
    }

private:
    std::ostringstream _text;
};

} // namespace detail

using cout = detail::Console<std::cout>;
using cerr = detail::Console<std::cerr>;

} // namespace qb::io

#include <actorrt/detail/pop_macros.hpp>
