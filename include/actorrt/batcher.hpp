// Processing items in batches.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

/// Collects items from any thread, so that its actor can process many at once. Make it a member of
/// that actor.
template <class T>
class Batcher {
    static_assert(!detail::isTextView<T> && !detail::isSpan<T>,
                  "actorrt: a batcher's items outlive the push, so they cannot be views: use a "
                  "std::string or another type that owns its data");

public:
    /// `processor` is a method of `actor` or another callable, and should call pop(). It runs as a
    /// message, `latency` after the first item of a batch, or as soon as there are `capacity` or
    /// `limit` items. At `limit` items, pushers wait for a pop. For both counts, 0 means never.
    template <class F>
    Batcher(Actor* actor, F&& processor, Duration latency = {}, std::size_t capacity = 0,
            std::size_t limit = 0) {
        static_assert(std::is_same_v<detail::ParamsOf<std::decay_t<F>>, detail::List<>>,
                      "actorrt: a batcher's processor takes no arguments: it calls pop()");
        using Call = detail::CallFor<true, F>;
        actorrt_batcher_options options;
        detail::check(actorrt_batcher_options_init(&options, sizeof options));
        options.latency_ns = latency.nanoseconds();
        options.capacity = capacity;
        options.limit = limit;
        using Shared = std::shared_ptr<Call>;
        const auto run = [](void* data, void* receiver) noexcept {
            const auto& call = *static_cast<Shared*>(data);
            // A coroutine may outlive the batcher, and needs its captures.
            if constexpr (detail::isFuture<detail::ResultOf<Call>>)
                actorrt_call_attach(new Shared(call), detail::deleteContext<Shared>);
            detail::runCall<Call>(call.get(), receiver);
        };
        detail::check(actorrt_batcher_create(
            actor ? actor->actorHandle() : nullptr, &options, run,
            new Shared(std::make_shared<Call>(std::in_place, std::forward<F>(processor))),
            detail::deleteContext<Shared>, _handle.out()));
    }

    Batcher(const Batcher&) = delete;
    Batcher& operator=(const Batcher&) = delete;
    ~Batcher() { actorrt_batcher_close(_handle.get()); }

    /// At the limit it holds the pusher back as enqueue does, unless that is the actor itself. A
    /// refusal is also logged.
    template <class U = T>
    Status push(U&& item) {
        return draft(ACTORRT_DELIVER_WAIT, std::forward<U>(item)).commit();
    }

    /// Returns Full instead of waiting, and then leaves `item` as it was.
    template <class U = T>
    [[nodiscard]] Status tryPush(U&& item) {
        return draft(ACTORRT_DELIVER_TRY, std::forward<U>(item)).commit();
    }

    /// Blocks for room, from an actor too, and returns Timeout if there is none in time. It then
    /// leaves `item` as it was.
    template <class U = T>
    [[nodiscard]] Status tryPushFor(Duration timeout, U&& item) {
        const detail::WaitLimit limit(timeout);
        return push(std::forward<U>(item));
    }

    /// Never blocks. The future is ready when the item is within the limit, and cancelling it takes
    /// the item back.
    template <class U = T>
    Future<void> pushAsync(U&& item) {
        return draft(ACTORRT_DELIVER_QUEUE, std::forward<U>(item)).commitAsync();
    }

    /// Has the processor called now. The future is ready when it has dealt with every item that was
    /// pushed before, and throws what it threw.
    Future<void> flush() { return detail::makeFuture<void>(actorrt_batcher_flush, _handle.get()); }

    /// Takes all the items, oldest first.
    std::vector<T> pop() {
        detail::Handle<actorrt_batch> batch;
        detail::check(actorrt_batcher_pop(_handle.get(), batch.out()));
        void* const* items = nullptr;
        std::size_t count = 0;
        detail::check(actorrt_batch_items(batch.get(), &items, &count));

        std::vector<T> popped;
        popped.reserve(count);
        for (std::size_t i = 0; i < count; ++i) {
            popped.push_back(std::move(*static_cast<T*>(items[i])));
        }
        return popped;
    }

private:
    template <class U>
    detail::Draft draft(actorrt_delivery delivery, U&& item) {
        static_assert(std::is_convertible_v<U, T>,
                      "actorrt: the item is not of the batcher's type");
        detail::Reserved reserved;
        const actorrt_status status =
            actorrt_batcher_reserve(_handle.get(), delivery, &detail::messageType<T, nullptr>,
                                    &reserved.message, &reserved.data);
        return {status, status == ACTORRT_OK ? reserved.build<T>(std::forward<U>(item)) : nullptr};
    }

    detail::Handle<actorrt_batcher> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
