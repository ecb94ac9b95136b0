// Sends a call for each item of a range.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/sending.hpp>

#include <cstddef>
#include <exception>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// A view's iterator tells what it can do by its concept, and any other by its category.
template <class Iterator>
auto categoryOf(int) -> typename Iterator::iterator_concept;
template <class Iterator>
auto categoryOf(long) -> typename std::iterator_traits<Iterator>::iterator_category;
template <class Iterator>
auto categoryOf(...) -> std::input_iterator_tag;

using std::begin;
using std::end;

template <class Range, class Tag, class = void>
inline constexpr bool hasCategory = false;
template <class Range, class Tag>
inline constexpr bool hasCategory<Range, Tag,
                                  std::void_t<decltype(begin(std::declval<Range&>()))>> =
    std::is_convertible_v<decltype(categoryOf<decltype(begin(std::declval<Range&>()))>(0)), Tag>;

template <class Range, class = void>
inline constexpr bool hasSize = false;
template <class Range>
inline constexpr bool hasSize<Range, std::void_t<decltype(std::declval<Range&>().size())>> = true;

/// Whether its items can be counted ahead. A filter has no size, and may change its mind if asked
/// twice.
template <class Range>
inline constexpr bool isCountable =
    hasCategory<Range, std::random_access_iterator_tag> ||
    (hasCategory<Range, std::forward_iterator_tag> && hasSize<Range>);

/// How an item is passed. An rvalue may still be a view of items that its caller goes on to use.
template <class Range, class Reference, class Item = std::remove_reference_t<Reference>>
using PassedItem =
    std::conditional_t<!std::is_lvalue_reference_v<Range> && !std::is_copy_constructible_v<Item>,
                       Item&&, Item&>;

/// Builds the messages for actorrt_actor_enqueue_all, and carries an exception round it.
template <class F, class Range, class Iterator, class Sentinel>
struct BatchBuilder {
    using Item = PassedItem<Range, decltype(*std::declval<Iterator&>())>;
    using Call = CallFor<false, const F&, Item>;

    static bool build(void* state, void* data) noexcept {
        auto& self = *static_cast<BatchBuilder*>(state);
        bool isBuilt = false;
        try {
            // A range of the caller's own may end sooner than when it was counted.
            if (!self.thrown && self.next != self.last) {
                auto&& item = *self.next;
                ::new (data) Call(std::in_place, self.function, static_cast<Item>(item));
                isBuilt = true;
                ++self.next;
            }
        } catch (...) {
            self.thrown = std::current_exception();
        }
        return isBuilt;
    }

    const F& function;
    Iterator next;
    Sentinel last;
    std::exception_ptr thrown;
};

template <class F, class Range>
Status tellInChunks(actorrt_actor* actor, const actorrt_site& site, const F& function,
                    std::remove_reference_t<Range>& range) {
    // The library must know that an item exists before it waits for room. A range may have no end.
    constexpr std::size_t lookAhead = 1024;

    using Builder = BatchBuilder<F, Range, decltype(begin(range)), decltype(end(range))>;
    using Call = typename Builder::Call;
    Builder builder{function, begin(range), end(range), nullptr};
    actorrt_status status = ACTORRT_OK;
    while (status == ACTORRT_OK && !builder.thrown && builder.next != builder.last) {
        auto ahead = builder.next;
        std::size_t count = 1;
        std::exception_ptr thrownAhead;
        try {
            while (++ahead != builder.last && count < lookAhead)
                ++count;
        } catch (...) {
            thrownAhead = std::current_exception();
        }
        status = actorrt_actor_enqueue_all(actor, ACTORRT_DELIVER_WAIT,
                                           &messageType<Call, runCall<Call>>, &site, count,
                                           Builder::build, &builder);
        if (!builder.thrown && status == ACTORRT_OK)
            builder.thrown = thrownAhead;
    }
    if (builder.thrown)
        std::rethrow_exception(builder.thrown);
    return static_cast<Status>(status);
}

template <class F, class Range>
Status tellAll(actorrt_actor* actor, const actorrt_site& site, const F& function, Range&& range) {
    if constexpr (isCountable<Range>) {
        return detail::tellInChunks<F, Range>(actor, site, function, range);
    } else {
        // Reading the next item may take any time, so none is held back meanwhile.
        for (auto&& item : range) {
            const Status status =
                detail::tell(actor, ACTORRT_DELIVER_WAIT, site, function,
                             static_cast<PassedItem<Range, decltype(item)>>(item));
            if (status != Status::Ok)
                return status;
        }
        return Status::Ok;
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
