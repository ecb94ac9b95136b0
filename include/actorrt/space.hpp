// Tuple spaces: what is put in is found again by its contents.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/future.hpp>
#include <actorrt/tuple.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

/// A shared reference to a space of any strategy. A tuple or a template is a call's arguments, or
/// else one Tuple. A wait that ends in any other way than with its tuple has taken nothing.
class Space {
public:
    explicit Space(detail::Handle<actorrt_space> handle) noexcept : _handle(std::move(handle)) {}

    /// Waits if the space is full or, where it cannot block, goes past the bound. A refusal, as by
    /// a closed space, is also logged.
    template <class... Args>
    Status put(const Args&... fields) const {
        const Status status = putFor(Duration::forever(), fields...);
        if (status != Status::Ok)
            logRefusal();
        return status;
    }

    /// Like put, up to Timeout.
    template <class... Args>
    Status putFor(Duration timeout, const Args&... fields) const {
        const auto tuple = tupleOf(fields...);
        return static_cast<Status>(
            actorrt_space_put(handle(), tuple.data(), tuple.size(), timeout.nanoseconds()));
    }

    /// Like put, as a future. Cancelling that withdraws the put, and dropping it does not.
    template <class... Args>
    Future<void> putAsync(const Args&... fields) const {
        return putAsyncFor(Duration::forever(), fields...);
    }

    template <class... Args>
    Future<void> putAsyncFor(Duration timeout, const Args&... fields) const {
        const auto tuple = tupleOf(fields...);
        return detail::makeFuture<void>(actorrt_space_put_async, handle(), tuple.data(),
                                        tuple.size(), timeout.nanoseconds());
    }

    /// Waits for a match, and takes it. It throws Closed if the space is closed and has none.
    template <class... Args>
    Tuple get(const Args&... fields) const {
        return wait(actorrt_space_get, fields...);
    }

    /// Empty if `timeout` came first.
    template <class... Args>
    std::optional<Tuple> getFor(Duration timeout, const Args&... fields) const {
        return waitFor(actorrt_space_get, timeout, fields...);
    }

    /// Never waits.
    template <class... Args>
    std::optional<Tuple> getp(const Args&... fields) const {
        return ifFound(poll(actorrt_space_getp, fields...));
    }

    /// Never waits. In a queue or a stack it ends at the first tuple that does not match.
    template <class... Args>
    std::vector<Tuple> getAll(const Args&... fields) const {
        const Value taken = poll(actorrt_space_get_all, fields...);
        try {
            return taken.as<std::vector<Tuple>>();
        } catch (...) {
            actorrt_space_give_back(handle(), taken.handle());
            throw;
        }
    }

    /// A future that is dropped unread returns its tuple to the space.
    template <class... Args>
    Future<Tuple> getAsync(const Args&... fields) const {
        return getAsyncFor(Duration::forever(), fields...);
    }

    template <class... Args>
    Future<Tuple> getAsyncFor(Duration timeout, const Args&... fields) const {
        return request(actorrt_space_get_async, timeout, fields...);
    }

    // Each query is like its get, but leaves the tuple in the space.

    template <class... Args>
    Tuple query(const Args&... fields) const {
        return wait(actorrt_space_query, fields...);
    }

    template <class... Args>
    std::optional<Tuple> queryFor(Duration timeout, const Args&... fields) const {
        return waitFor(actorrt_space_query, timeout, fields...);
    }

    template <class... Args>
    std::optional<Tuple> queryp(const Args&... fields) const {
        return ifFound(poll(actorrt_space_queryp, fields...));
    }

    template <class... Args>
    std::vector<Tuple> queryAll(const Args&... fields) const {
        return poll(actorrt_space_query_all, fields...).template as<std::vector<Tuple>>();
    }

    template <class... Args>
    Future<Tuple> queryAsync(const Args&... fields) const {
        return queryAsyncFor(Duration::forever(), fields...);
    }

    template <class... Args>
    Future<Tuple> queryAsyncFor(Duration timeout, const Args&... fields) const {
        return request(actorrt_space_query_async, timeout, fields...);
    }

    std::size_t size() const {
        std::size_t count = 0;
        detail::check(actorrt_space_size(handle(), &count));
        return count;
    }

    /// Fails every put from now on, and every wait, with Closed. What it holds can still be taken.
    void close() const { detail::check(actorrt_space_close(handle())); }

    friend bool operator==(const Space& a, const Space& b) { return a.handle() == b.handle(); }
    friend bool operator!=(const Space& a, const Space& b) { return !(a == b); }

    /// For the C API. It is borrowed.
    actorrt_space* handle() const noexcept { return _handle.get(); }

protected:
    Space(actorrt_retrieval retrieval, std::size_t capacity,
          std::optional<std::uint64_t> seed = std::nullopt) {
        actorrt_space_options options;
        detail::check(actorrt_space_options_init(&options, sizeof options));
        options.retrieval = retrieval;
        options.capacity = capacity;
        options.is_seeded = seed.has_value();
        options.seed = seed.value_or(0);
        detail::check(actorrt_space_create(&options, _handle.out()));
    }

private:
    using Found = detail::Handle<actorrt_value>;

    template <class... Args>
    static auto tupleOf(const Args&... fields) {
        detail::requireActual<Args...>();
        return templateOf(fields...);
    }

    template <class... Args>
    static auto templateOf(const Args&... fields) {
        return detail::Fields<sizeof...(Args)>(fields...);
    }

    /// Its fields are borrowed from `whole`.
    static std::vector<actorrt_field> templateOf(const Tuple& whole) {
        actorrt_value* const* items = nullptr;
        std::size_t count = 0;
        detail::check(actorrt_value_get_list(whole.handle(), &items, &count));
        std::vector<actorrt_field> fields(count);
        for (std::size_t i = 0; i < count; ++i)
            fields[i].value = items[i];
        return fields;
    }

    static std::optional<Tuple> ifFound(Value found) {
        return found.isNil() ? std::nullopt : std::optional(Tuple(std::move(found)));
    }

    static void logRefusal() {
        actorrt_log_write(ACTORRT_LOG_WARNING, ("a tuple was refused: " + lastError()).c_str());
    }

    template <class Find, class... Args>
    Value poll(Find find, const Args&... fields) const {
        const auto pattern = templateOf(fields...);
        Found found;
        detail::check(find(handle(), pattern.data(), pattern.size(), found.out()));
        return Value(std::move(found));
    }

    template <class Find, class... Args>
    Tuple wait(Find find, const Args&... fields) const {
        const auto pattern = templateOf(fields...);
        Found found;
        detail::check(find(handle(), pattern.data(), pattern.size(), ACTORRT_FOREVER, found.out()));
        return Tuple(Value(std::move(found)));
    }

    template <class Find, class... Args>
    std::optional<Tuple> waitFor(Find find, Duration timeout, const Args&... fields) const {
        const auto pattern = templateOf(fields...);
        Found found;
        detail::inTime(
            find(handle(), pattern.data(), pattern.size(), timeout.nanoseconds(), found.out()));
        return ifFound(Value(std::move(found)));
    }

    template <class Find, class... Args>
    Future<Tuple> request(Find find, Duration timeout, const Args&... fields) const {
        const auto pattern = templateOf(fields...);
        return detail::makeFuture<Tuple>(find, handle(), pattern.data(), pattern.size(),
                                         timeout.nanoseconds());
    }

    detail::Handle<actorrt_space> _handle;
};

// With `capacity` tuples in a space, a put waits. 0 means no bound.

/// Finds the oldest tuple that matches.
class SequentialSpace : public Space {
public:
    explicit SequentialSpace(std::size_t capacity = 0)
        : Space(ACTORRT_SPACE_SEQUENTIAL, capacity) {}
};

/// Finds the oldest tuple, if it matches.
class QueueSpace : public Space {
public:
    explicit QueueSpace(std::size_t capacity = 0) : Space(ACTORRT_SPACE_QUEUE, capacity) {}
};

/// Finds the newest tuple, if it matches.
class StackSpace : public Space {
public:
    explicit StackSpace(std::size_t capacity = 0) : Space(ACTORRT_SPACE_STACK, capacity) {}
};

/// Finds the newest tuple that matches.
class PileSpace : public Space {
public:
    explicit PileSpace(std::size_t capacity = 0) : Space(ACTORRT_SPACE_PILE, capacity) {}
};

/// Finds any tuple that matches, each as likely.
class RandomSpace : public Space {
public:
    explicit RandomSpace(std::size_t capacity = 0, std::optional<std::uint64_t> seed = std::nullopt)
        : Space(ACTORRT_SPACE_RANDOM, capacity, seed) {}
};

/// Gives `space` a name for the whole process, in place of any space that had it, and keeps it
/// alive.
inline void registerSpace(const std::string& name, const Space& space) {
    detail::check(actorrt_space_register(name.c_str(), space.handle()));
}

/// False if no space had the name.
inline bool unregisterSpace(const std::string& name) {
    return actorrt_space_unregister(name.c_str()) == ACTORRT_OK;
}

/// Throws NotFound if no space has the name.
inline Space lookupSpace(const std::string& name) {
    detail::Handle<actorrt_space> found;
    detail::check(actorrt_space_lookup(name.c_str(), found.out()));
    return Space(std::move(found));
}

template <class T>
struct ValueConverter<T, std::enable_if_t<std::is_convertible_v<T*, const Space*>>> {
    static Value to(const Space& space) {
        return Value::make(actorrt_value_create_handle, space.handle());
    }

    static Space from(const Value& value) {
        static_assert(std::is_same_v<T, Space>, "actorrt: take a space as a Space");
        auto* space = static_cast<actorrt_space*>(value.get<void*>(actorrt_value_get_handle));
        actorrt_retrieval ofASpace{};
        detail::check(actorrt_space_retrieval(space, &ofASpace));
        return Space(detail::Handle<actorrt_space>::share(space));
    }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
