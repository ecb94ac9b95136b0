// RefCounted and Retained.
#include "support.hpp"

#include <set>
#include <unordered_set>

using namespace actorrt;

namespace {

struct Object : RefCounted {
    explicit Object(Token token = {}) : token(std::move(token)) {}
    Token token;
    Retained<Object> next;
};

struct Derived : Object {
    using Object::Object;
};

static_assert(sizeof(Retained<Object>) == sizeof(void*));
static_assert(std::is_nothrow_move_constructible_v<Retained<Object>>);
static_assert(!std::is_convertible_v<Retained<Object>, Retained<Derived>>);

template <class T>
void checkCountStartsAtZero() {
    T* object = new T;
    CHECK_EQ(object->refCount(), 0);
    CHECK(retain(object) == object);
    CHECK_EQ(object->refCount(), 1);
    retain(object);
    CHECK_EQ(object->refCount(), 2);
    release(object);
    release(object);
    CHECK_EQ(makeRetained<T>()->refCount(), 1);
}

template <class T>
void checkCountingFromThreads() {
    const auto object = makeRetained<T>();
    const auto churn = [&] {
        for (int i = 0; i < 100000; ++i)
            release(retain(object.get()));
    };
    std::thread other(churn);
    churn();
    other.join();
    CHECK_EQ(object->refCount(), 1);
}

} // namespace

TEST(the_count_starts_at_zero) {
    checkCountStartsAtZero<Object>();
    checkCountStartsAtZero<OpenActor>();
}

TEST(counting_is_thread_safe) {
    checkCountingFromThreads<Object>();
    checkCountingFromThreads<OpenActor>();
}

TEST(the_last_release_deletes) {
    const Token token = makeToken();
    Retained<const Object> first = new Derived(token);
    Retained<const RefCounted> second = first;
    first = nullptr;
    CHECK(!isReturned(token));
    second = nullptr;
    CHECK(isReturned(token));
}

TEST(null_is_harmless) {
    Object* none = nullptr;
    CHECK(!retain(none));
    release(none);
    const Retained<Object> empty, fromNull = none;
    CHECK(!empty);
    CHECK(empty == nullptr);
    CHECK(empty == fromNull);
}

TEST(a_copy_adds_a_reference_and_a_move_does_not) {
    auto derived = makeRetained<Derived>();
    Retained<Object> copy = derived;
    CHECK_EQ(copy->refCount(), 2);
    Retained<Object> moved = std::move(derived);
    CHECK_EQ(copy->refCount(), 2);
    copy = std::move(moved);
    CHECK_EQ(copy->refCount(), 1);
}

TEST(assignment_retains_the_new_object_before_it_releases_the_old) {
    auto head = makeRetained<Object>();
    head = head.get();
    CHECK_EQ(head->refCount(), 1);
    head->next = new Object;
    head = head->next;
    CHECK_EQ(head->refCount(), 1);
}

TEST(a_reference_can_be_detached_and_adopted) {
    auto object = makeRetained<Object>();
    Object* raw = object.detach();
    CHECK(!object);
    CHECK_EQ(Retained<Object>::adopt(raw)->refCount(), 1);
}

TEST(a_copy_of_an_object_has_a_count_of_its_own) {
    const auto original = makeRetained<Object>();
    const Retained<const Object> second = original;
    const auto copy = makeRetained<Object>(*second);
    CHECK_EQ(copy->refCount(), 1);
    *copy = *original;
    CHECK_EQ(copy->refCount(), 1);
}

TEST(retained_compares_and_hashes_as_its_pointer) {
    const auto first = makeRetained<Object>(), second = makeRetained<Object>();
    Object* raw = first;
    CHECK(first == raw && raw == first && first != second && &*first == raw);
    CHECK_EQ((std::set<Retained<Object>>{first, second, raw}.size()), 2);
    CHECK_EQ((std::unordered_set<Retained<Object>>{first, second, raw}.size()), 2);
}

TEST(an_actor_can_be_held_as_a_plain_ref_counted) {
    const Retained<RefCounted> held = spawn("held");
    CHECK_EQ(held->refCount(), 1);
    CHECK_TEXT(dynamic_cast<Actor&>(*held).actorName(), "held");
}

TEST(a_delayed_call_is_a_reference_and_a_queued_one_is_not) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    actor->enqueue(doNothing);
    CHECK_EQ(actor->refCount(), 1);
    const Timer timer = actor->enqueueAfter(1h, mustNotRun);
    CHECK_EQ(actor->refCount(), 2);
    timer.cancel();
    gate.open();
}
