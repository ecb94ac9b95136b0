// Six ways to coordinate threads through a tuple space. Each checks what it promises.
#include <actorrt/actorrt.hpp>

#include <array>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

using actorrt::formal;

namespace {

void require(bool holds, const char* promise) {
    if (!holds) {
        std::cerr << "broken: " << promise << "\n";
        std::_Exit(EXIT_FAILURE);
    }
}

/// Runs `work(0)` to `work(count - 1)` on a thread each, and waits for them.
void inParallel(int count, const std::function<void(int)>& work) {
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (int id = 0; id < count; ++id)
        threads.emplace_back(work, id);
    for (std::thread& thread : threads)
        thread.join();
}

/// One flatmate writes a list, and two shop. A query leaves the signal there for both to see.
void fridge() {
    const actorrt::SequentialSpace door;
    std::atomic<int> bought{0};
    inParallel(3, [&](int flatmate) {
        if (flatmate == 0) {
            door.put("milk", 2);
            door.put("eggs", 6);
            door.put("lemons", 3);
            door.put("list is ready");
            return;
        }
        door.query("list is ready");
        while (const auto item = door.getp(formal<std::string>, formal<int>))
            bought += (*item)[1].as<int>();
    });
    require(bought == 11, "everything on the list is bought once");
    require(door.size() == 1, "only the signal is left");
}

/// The capacity holds the producers back, and closing the space sends the consumers home.
void producersAndConsumers() {
    constexpr int producers = 3, jobsEach = 200, capacity = 4;
    const actorrt::QueueSpace jobs(capacity);
    std::array<std::atomic<int>, producers * jobsEach> timesDone{};
    std::thread production([&] {
        inParallel(producers, [&](int producer) {
            for (int i = 0; i < jobsEach; ++i)
                jobs.put("job", producer * jobsEach + i);
        });
        jobs.close();
    });
    inParallel(2, [&](int /*consumer*/) {
        try {
            for (;;) {
                ++timesDone.at(jobs.get("job", formal<int>)[1].as<int>());
                require(jobs.size() <= capacity, "the backlog is bounded");
            }
        } catch (const actorrt::Error& error) {
            require(error.status() == actorrt::Status::Closed, "only closing ends a consumer");
        }
    });
    production.join();
    for (const auto& times : timesDone)
        require(times == 1, "each job is done once");
}

/// Whoever has taken the one "lock" tuple holds the lock.
void lock() {
    constexpr int threads = 4, rounds = 200;
    const actorrt::SequentialSpace space;
    int counter = 0;
    space.put("lock");
    inParallel(threads, [&](int /*thread*/) {
        for (int i = 0; i < rounds; ++i) {
            space.get("lock");
            const int seen = counter;
            std::this_thread::yield();
            counter = seen + 1;
            space.put("lock");
        }
    });
    require(counter == threads * rounds, "no update is lost");
}

/// The first reader in takes the lock for all readers, and the last one out returns it. Holding the
/// count keeps other readers from coming or going meanwhile.
void readersAndWriters() {
    const actorrt::SequentialSpace space;
    std::atomic<int> reading{0}, writing{0};
    space.put("lock");
    space.put("readers", 0);

    const auto write = [&] {
        space.get("lock");
        require(++writing == 1 && reading == 0, "a writer is alone");
        std::this_thread::yield();
        --writing;
        space.put("lock");
    };
    const auto read = [&] {
        const int before = space.get("readers", formal<int>)[1].as<int>();
        if (before == 0)
            space.get("lock");
        space.put("readers", before + 1);

        ++reading;
        std::this_thread::yield();
        require(writing == 0, "a reader meets no writer");
        --reading;

        const int after = space.get("readers", formal<int>)[1].as<int>() - 1;
        if (after == 0)
            space.put("lock");
        space.put("readers", after);
    };
    inParallel(6, [&](int id) {
        for (int i = 0; i < 100; ++i)
            id < 2 ? write() : read();
    });
    require(space.queryp("lock") && space.queryp("readers", 0), "the lock ends up free");
}

/// Each thread counts itself off, and then waits to see the count at zero.
void barrier() {
    constexpr int threads = 6;
    const actorrt::SequentialSpace space;
    std::atomic<int> arrived{0};
    space.put("missing", threads);
    inParallel(threads, [&](int /*thread*/) {
        ++arrived;
        space.put("missing", space.get("missing", formal<int>)[1].as<int>() - 1);
        space.query("missing", 0);
        require(arrived == threads, "nobody passes until all have arrived");
    });
}

/// With one ticket fewer than seats, somebody can always pick up a second fork.
void diningPhilosophers() {
    constexpr int seats = 5, meals = 100;
    const actorrt::SequentialSpace table;
    std::array<std::atomic<bool>, seats> isEating{};
    for (int seat = 0; seat < seats; ++seat) {
        table.put("fork", seat);
        if (seat > 0)
            table.put("ticket");
    }
    inParallel(seats, [&](int seat) {
        const int next = (seat + 1) % seats, previous = (seat + seats - 1) % seats;
        for (int meal = 0; meal < meals; ++meal) {
            table.get("ticket");
            table.get("fork", seat);
            table.get("fork", next);

            isEating[seat] = true;
            std::this_thread::yield();
            require(!isEating[next] && !isEating[previous], "neighbours never eat together");
            isEating[seat] = false;

            table.put("fork", seat);
            table.put("fork", next);
            table.put("ticket");
        }
    });
    require(table.queryAll("fork", formal<int>).size() == seats, "every fork is returned");
}

} // namespace

int main() {
    fridge();
    producersAndConsumers();
    lock();
    readersAndWriters();
    barrier();
    diningPhilosophers();
    std::cout << "every pattern kept its promise\n";
}
