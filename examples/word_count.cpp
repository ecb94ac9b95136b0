// Counts the words in UTF-8 text files with a pipeline of actors:
//
//     Reader --lines--> Splitters --words--> Tallies
//
// A word is a run of letters, digits and accents. Case is ignored, but text is not normalised. No
// stage takes a lock: each word belongs to one Tally, chosen by its hash.
#include <actorrt/actorrt.hpp>

#include <algorithm>
#include <chrono>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwctype>
#include <filesystem>
#include <fstream>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;
using actorrt::Actor;
using actorrt::makeRetained;
using actorrt::Retained;

constexpr std::size_t kSplitters = 2;
constexpr std::size_t kTallies = 4;
constexpr std::size_t kLinesAhead = 1024;
constexpr std::size_t kWordsShown = 10;

using Counts = std::unordered_map<std::wstring, std::size_t>;

class Tally : public Actor {
public:
    Tally() : Actor("tally") {}
    void add(std::wstring word) { enqueue(&Tally::_add, std::move(word)); }
    /// Call it only when the words have stopped coming.
    const Counts& result() {
        waitTillCaughtUp();
        return _counts;
    }

private:
    void _add(std::wstring word) { ++_counts[std::move(word)]; }

    Counts _counts;
};

class Splitter : public Actor {
public:
    // The bound holds the reader back, so a file of any size takes little memory.
    explicit Splitter(std::vector<Retained<Tally>> tallies)
        : Actor("splitter", {actorrt::Executor(), kLinesAhead}), _tallies(std::move(tallies)) {}
    void split(std::wstring line) { enqueue(&Splitter::_split, std::move(line)); }

private:
    void _split(const std::wstring& line) {
        std::wstring word;
        for (const wchar_t character : line + L'\n') {
            if (std::iswalnum(character) || (!word.empty() && std::iswctype(character, _accent))) {
                word += static_cast<wchar_t>(std::towlower(character));
            } else if (!word.empty()) {
                Tally& tally = *_tallies[std::hash<std::wstring>()(word) % _tallies.size()];
                tally.add(std::exchange(word, {}));
            }
        }
    }

    std::vector<Retained<Tally>> _tallies;
    const std::wctype_t _accent = std::wctype("combining");
};

class Reader : public Actor {
public:
    struct Totals {
        std::size_t files = 0;
        std::size_t lines = 0;
        std::size_t failures = 0;
    };

    explicit Reader(std::vector<Retained<Splitter>> splitters)
        : Actor("reader"), _splitters(std::move(splitters)) {}
    void read(const fs::path& path) { enqueue(&Reader::_read, path); }
    /// Call it only when the paths have stopped coming.
    Totals result() {
        waitTillCaughtUp();
        return _totals;
    }

private:
    void _read(const fs::path& path) {
        if (!fs::is_directory(path))
            return _readFile(path);
        for (const auto& entry : fs::recursive_directory_iterator(path)) {
            if (entry.is_regular_file())
                _readFile(entry.path());
        }
    }

    void _readFile(const fs::path& path) {
        std::ifstream file(path);
        if (!file) {
            std::perror(path.c_str());
            ++_totals.failures;
            return;
        }
        ++_totals.files;
        std::string bytes;
        for (std::size_t number = 1; std::getline(file, bytes); ++number) {
            std::wstring line(bytes.size(), L'\0');
            const std::size_t length = std::mbstowcs(line.data(), bytes.c_str(), line.size());
            if (length > line.size() || bytes.find('\0') != std::string::npos) {
                std::fprintf(stderr, "%s:%zu: not UTF-8 text; the rest of the file is skipped\n",
                             path.c_str(), number);
                return;
            }
            line.resize(length);
            _splitters[_totals.lines++ % _splitters.size()]->split(std::move(line));
        }
    }

    void caughtException(const std::exception& exception) override {
        std::fprintf(stderr, "%s\n", exception.what());
        ++_totals.failures;
    }

    std::vector<Retained<Splitter>> _splitters;
    Totals _totals;
};

template <class T, class... Args>
std::vector<Retained<T>> makeMany(std::size_t count, const Args&... args) {
    std::vector<Retained<T>> actors(count);
    std::generate(actors.begin(), actors.end(), [&] { return makeRetained<T>(args...); });
    return actors;
}

int countWords(const std::vector<fs::path>& paths) {
    const auto tallies = makeMany<Tally>(kTallies);
    const auto splitters = makeMany<Splitter>(kSplitters, tallies);
    const auto reader = makeRetained<Reader>(splitters);

    const auto start = std::chrono::steady_clock::now();
    for (const auto& path : paths)
        reader->read(path);
    // Once a stage has caught up, all its messages are in the next stage's mailboxes.
    const Reader::Totals totals = reader->result();
    for (const auto& splitter : splitters)
        splitter->waitTillCaughtUp();
    std::vector<std::pair<std::wstring, std::size_t>> ranking;
    for (const auto& tally : tallies) {
        const Counts& counts = tally->result();
        ranking.insert(ranking.end(), counts.begin(), counts.end());
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    std::sort(ranking.begin(), ranking.end(), [](const auto& a, const auto& b) {
        return a.second != b.second ? a.second > b.second : a.first < b.first;
    });
    std::size_t words = 0;
    for (const auto& entry : ranking)
        words += entry.second;
    std::printf("%zu words, %zu distinct, in %zu files\n", words, ranking.size(), totals.files);
    ranking.resize(std::min(ranking.size(), kWordsShown));
    for (const auto& [word, count] : ranking)
        std::printf("%9zu  %ls\n", count, word.c_str());

    const std::size_t messages = paths.size() + totals.lines + words;
    std::printf("%zu messages in %.1f ms: %.0f messages per second\n", messages,
                elapsed.count() * 1e3, static_cast<double>(messages) / elapsed.count());
    return totals.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

} // namespace

int main(int argc, char** argv) try {
    if (argc < 2)
        throw std::invalid_argument("usage: word_count FILE_OR_DIRECTORY...");
    if (!std::setlocale(LC_CTYPE, "C.UTF-8"))
        throw std::runtime_error("no C.UTF-8 locale");
    const int status = countWords({argv + 1, argv + argc});
    actorrt::shutdown(std::chrono::seconds(5));
    return status;
} catch (const std::exception& exception) {
    std::fprintf(stderr, "%s\n", exception.what());
    return EXIT_FAILURE;
}
