// LiteCore's batchers. They take the place of Batcher.hh.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/compat/litecore/actor.hpp>
#include <actorrt/compat/litecore/timer.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace litecore::actor {

/// For pop: whichever batch there is.
inline constexpr int AnyGen = std::numeric_limits<int>::max();

/// Collects items from any thread. Each batch has a number, its generation.
template <class Item>
class Batcher {
public:
    using Items = std::unique_ptr<std::vector<Retained<Item>>>;

    /// `processLater` is called at a batch's first item and, given a latency, `processNow` when it
    /// reaches `capacity`. Both run under the batcher's lock, and are to arrange a pop.
    Batcher(std::function<void(int generation)> processNow,
            std::function<void(int generation)> processLater, Timer::duration latency = {},
            std::size_t capacity = 0)
        : Batcher(latency, capacity, std::move(processNow),
                  [later = std::move(processLater)](int generation) {
                      later(generation);
                      return true;
                  }) {}

    void push(Item* item) {
        const std::lock_guard lock(_mutex);
        _batch.emplace_back(item);
        if (!_isScheduled)
            _isScheduled = _schedule(_generation);
        if (_batch.size() == _fullSize)
            _onFull(_generation);
    }

    /// The items, oldest first. Null if there are none, or that generation has been popped.
    Items pop(int generation = AnyGen) {
        const std::lock_guard lock(_mutex);
        if (_batch.empty() || (generation != AnyGen && generation != _generation))
            return nullptr;
        auto items = std::make_unique<std::vector<Retained<Item>>>();
        items->swap(_batch);
        _isScheduled = false;
        _generation = (_generation + 1) % AnyGen;
        return items;
    }

protected:
    /// `schedule` says whether it has arranged a pop. If not, the next item tries again.
    Batcher(Timer::duration latency, std::size_t capacity, std::function<void(int)> onFull,
            std::function<bool(int)> schedule)
        : _onFull(std::move(onFull)), _schedule(std::move(schedule)),
          _fullSize(latency > Timer::duration::zero() ? capacity : 0) {}

private:
    const std::function<void(int)> _onFull;
    const std::function<bool(int)> _schedule;
    const std::size_t _fullSize;
    std::mutex _mutex;
    std::vector<Retained<Item>> _batch;
    int _generation = 0;
    bool _isScheduled = false;
};

/// A Batcher whose batches a method of an actor pops, as an event.
///
/// That call waits in one of the runtime's batchers, as its only kind of item. Unlike a timer, it
/// is then made by a stop, a shutdown or an exit, and is not made again after a full batch.
template <class Receiver, class Item>
class ActorBatcher : public Batcher<Item> {
public:
    using Processor = void (Receiver::*)(int generation);

    ActorBatcher(Receiver* actor, const char* name, Processor processor,
                 Timer::duration latency = {}, std::size_t capacity = 0)
        : Batcher<Item>(
              latency, capacity, [this](int /*generation*/) { flush(); },
              [this, actor, name, processor](int generation) {
                  return schedule(name, new Call{mailboxOf(*actor).retainOwner(), actor, processor,
                                                 generation});
              }) {
        actorrt_batcher_options options;
        actorrt::detail::check(actorrt_batcher_options_init(&options, sizeof options));
        options.latency_ns = actorrt::Duration(latency).nanoseconds();
        // Not `this`, which is only sure to be alive while a call is waiting.
        auto* calls = new actorrt_batcher*();
        actorrt::detail::check(actorrt_batcher_create(
            mailboxOf(*actor).handle(), &options, process, static_cast<void*>(calls),
            actorrt::detail::deleteContext<actorrt_batcher*>, _calls.out()));
        *calls = _calls.get();
    }

private:
    struct Call {
        void operator()() const {
            try {
                (actor->*processor)(generation);
            } catch (...) {
                // The runtime would tell of a batch's failure only after the event.
                actorrt::detail::withCurrentException([this](const std::exception& exception) {
                    static_cast<Actor*>(actor)->caughtException(exception);
                });
            }
        }

        actorrt::detail::OwnerRef owner;
        Receiver* actor;
        Processor processor;
        int generation;
    };

    static Mailbox& mailboxOf(Actor& actor) noexcept { return actor._mailbox; }

    /// A stop or a shutdown refuses an outsider, and may still take the actor's own.
    bool schedule(actorrt::detail::MethodName name, Call* call) const {
        actorrt_site_announce(&name.site);
        return actorrt_batcher_push(_calls.get(), ACTORRT_DELIVER_WAIT, call,
                                    actorrt::detail::deleteContext<Call>) == ACTORRT_OK;
    }

    void flush() const { actorrt::detail::makeFuture<void>(actorrt_batcher_flush, _calls.get()); }

    static void process(void* calls, void* /*actor*/) noexcept {
        actorrt::detail::Handle<actorrt_batch> batch;
        void* const* items = nullptr;
        std::size_t count = 0;
        if (actorrt_batcher_pop(*static_cast<actorrt_batcher**>(calls), batch.out()) == ACTORRT_OK)
            actorrt_batch_items(batch.get(), &items, &count);
        // Any before the last are for batches that have been popped.
        if (count > 0) {
            Call& call = *static_cast<Call*>(items[count - 1]);
            mailboxOf(*call.actor).run(call);
        }
    }

    actorrt::detail::Handle<actorrt_batcher> _calls;
};

/// A count that any thread adds to, and that is taken all at once.
class CountBatcher {
public:
    /// `process` is called when the count leaves zero, and is to arrange a take.
    explicit CountBatcher(std::function<void()> process) : _onFirst(std::move(process)) {}

    void add(unsigned amount = 1) {
        const bool isFirst = _total.fetch_add(amount) == 0;
        if (isFirst)
            _onFirst();
    }

    unsigned take() noexcept { return _total.exchange(0); }

private:
    const std::function<void()> _onFirst;
    std::atomic<unsigned> _total{0};
};

/// A CountBatcher whose count a method of an actor takes, as an event.
template <class Receiver>
class ActorCountBatcher : public CountBatcher {
public:
    using Processor = void (Receiver::*)();

    ActorCountBatcher(Receiver* actor, const char* name, Processor processor)
        : CountBatcher([=] { static_cast<Actor*>(actor)->enqueue(name, processor); }) {}
};

} // namespace litecore::actor

#include <actorrt/detail/pop_macros.hpp>
