// Flushes of a batcher whose processor has many calls suspended at once.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

/// Each item is a promise, on which the call that pops it suspends.
struct Writer : OpenActor {
    Future<void> process() { return items.pop().at(0).future(); }
    void caughtException(const std::exception& /*exception*/) override {}

    /// Returns the item's flush, once its call has suspended.
    Future<void> write(const Promise<void>& written) {
        CHECK_OK(items.push(written));
        waitTillCaughtUp();
        return items.flush();
    }

    Batcher<Promise<void>> items{this, &Writer::process};
};

} // namespace

TEST(each_of_thousands_of_flushes_waits_for_the_calls_before_it) {
    const auto writer = makeRetained<Writer>();
    const std::vector<Promise<void>> writes(MANY(3000));
    std::vector<Future<void>> flushes;
    flushes.reserve(writes.size());
    for (const auto& written : writes)
        flushes.push_back(writer->write(written));
    for (std::size_t i = 1; i + 1 < writes.size(); ++i)
        writes[i].setValue();
    for (const auto& flush : flushes)
        CHECK(!flush.ready());
    writes.front().setValue();
    CHECK_OUTCOME(flushes[flushes.size() - 2], Status::Ok);
    CHECK(!flushes.back().ready());
    writes.back().setValue();
    whenAll(flushes).get(patience);
}

TEST(neither_a_cancel_nor_an_earlier_failure_reaches_a_later_flush) {
    const Journal log = captureLog();
    const auto writer = makeRetained<Writer>();
    const std::vector<Promise<void>> writes(4);
    writer->write(writes[0]).cancel();
    CHECK(writer->write(writes[1]).cancel());
    const auto before = writer->write(writes[2]);
    writes[0].setException(std::make_exception_ptr(Oops(7)));
    CHECK_EQ(oopsOf(before), 7);
    const auto after = writer->write(writes[3]);
    writes[3].setValue();
    writes[2].setValue();
    CHECK(!after.ready());
    writes[1].setValue();
    CHECK_OUTCOME(after, Status::Ok);
    CHECK_TEXT(log.text(), "");
}
