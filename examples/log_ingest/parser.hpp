// Reads one line of the protocol: `<milliseconds> <LEVEL> <message>`.
#pragma once

#include <actorrt/actorrt.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// How many messages may wait for each step.
constexpr std::size_t kCapacity = 64;

/// It travels with its line, and takes the answer. A step that fails drops it, which fails its
/// future.
using Receipt = actorrt::Promise<std::string>;

/// Bad input is an answer, so anything that it throws is a bug, and has it restarted.
class Parser : public actorrt::Actor {
public:
    explicit Parser(actorrt::ActorRef rule)
        : Actor("parser", {.capacity = kCapacity, .onError = actorrt::OnError::Stop}),
          _rule(std::move(rule)) {
        expose("parse", &Parser::_parse);
    }

private:
    static constexpr std::array<std::string_view, 4> kLevels{"DEBUG", "INFO", "WARNING", "ERROR"};

    void _parse(const std::vector<std::uint8_t>& line, const actorrt::Value& receipt) const {
        const actorrt::Value entry = read(line);
        if (entry.kind() == actorrt::Value::Kind::String) {
            receipt.asOpaque<Receipt>().setValue("malformed: " + entry.as<std::string>());
        } else {
            _rule.tell("apply", entry, receipt);
        }
    }

    /// Gives the entry as a map, or a string that says what is wrong.
    static actorrt::Value read(const std::vector<std::uint8_t>& bytes) {
        std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
        if (rest.ends_with('\r'))
            rest.remove_suffix(1);
        const std::string_view digits = takeWord(rest);
        std::int64_t time = 0;
        const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), time);
        if (failure != std::errc() || end != digits.end())
            return "the time is not a whole number";
        std::string level(takeWord(rest));
        std::ranges::transform(level, level.begin(),
                               [](unsigned char it) { return std::toupper(it); });
        if (std::ranges::find(kLevels, level) == kLevels.end())
            return "the level is not DEBUG, INFO, WARNING or ERROR";
        try {
            return std::map<std::string, actorrt::Value>{
                {"time", time}, {"level", level}, {"message", rest}};
        } catch (const actorrt::Error&) {
            return "the message is not UTF-8";
        }
    }

    static std::string_view takeWord(std::string_view& text) {
        const auto skipSpaces = [&] {
            text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
        };
        skipSpaces();
        const std::string_view word = text.substr(0, text.find(' '));
        text.remove_prefix(word.size());
        skipSpaces();
        return word;
    }

    actorrt::ActorRef _rule;
};
