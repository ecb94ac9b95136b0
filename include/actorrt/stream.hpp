// An event loop's sockets and pipes.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handler.hpp>
#include <actorrt/tls.hpp>
#include <actorrt/watcher.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace actorrt {

struct Address {
    /// A numeric address, or a Unix socket's path. An abstract socket's begins with a NUL.
    std::string host;
    std::uint16_t port = 0;
};

/// What is left unset has the default that actorrt_stream_options gives.
struct StreamOptions {
    /// A larger frame disconnects it. 1 MiB.
    std::optional<std::size_t> maxFrame{};
    /// How many bytes may wait to be sent. 16 MiB.
    std::optional<std::size_t> maxOutput{};
    /// For the lookup, the connection and a TLS handshake together. 30 s.
    std::optional<Duration> connectTimeout{};
    /// How long output may wait without the peer taking any. For ever.
    std::optional<Duration> sendTimeout{};
    /// How long a close may take to send what is left. 30 s.
    std::optional<Duration> closeTimeout{};
    /// Whether it stays open for writing after the peer has finished sending.
    bool halfOpen = false;
    /// Whether a TCP listener shares its port with others that ask for that.
    bool reusePort = false;
    /// A server's for a listener, a client's for a connect, and either for an adopted descriptor.
    std::optional<Tls> tls{};
    /// What a TLS client expects in the server's certificate. The host of the connect.
    std::optional<std::string> serverName{};
    /// How long a TLS handshake may take. 10 s.
    std::optional<Duration> handshakeTimeout{};
};

/// How a stream ended.
struct Disconnect {
    /// See actorrt_disconnect for each meaning. Later releases may add values.
    enum Reason : int {
        Closed = ACTORRT_DISCONNECT_CLOSED,
        PeerClosed = ACTORRT_DISCONNECT_PEER_CLOSED,
        ConnectFailed = ACTORRT_DISCONNECT_CONNECT_FAILED,
        Lost = ACTORRT_DISCONNECT_LOST,
        TimedOut = ACTORRT_DISCONNECT_TIMED_OUT,
        FrameTooLarge = ACTORRT_DISCONNECT_FRAME_TOO_LARGE,
        BadFrame = ACTORRT_DISCONNECT_BAD_FRAME,
        TlsFailed = ACTORRT_DISCONNECT_TLS_FAILED,
    };

    Reason reason;
    std::string message;
    /// The system's, or 0.
    int errorNumber;
    /// How many written bytes were never sent.
    std::size_t unsent;
};

/// Where one frame ends and the next begins.
class Framing {
public:
    /// A frame is whatever has arrived.
    static Framing raw() { return Framing(actorrt_stream_frame_raw); }

    /// Each frame is followed by these 1 to 256 bytes.
    static Framing delimiter(std::string bytes) {
        return Framing([bytes = std::move(bytes)](actorrt_stream* stream) {
            return actorrt_stream_frame_by_delimiter(stream, bytes.data(), bytes.size());
        });
    }

    /// Each frame follows its size, which takes 1 to 8 bytes and does not count them.
    static Framing lengthPrefix(std::size_t width = 4, bool littleEndian = false) {
        return Framing([=](actorrt_stream* stream) {
            return actorrt_stream_frame_by_length(stream, width, littleEndian);
        });
    }

    /// `measure` gives the size of the frame that the bytes begin with, which may be more than
    /// there are, or 0 if it cannot tell yet. To refuse them it throws, or gives a negative number.
    static Framing custom(std::function<std::int64_t(std::string_view)> measure) {
        using Measure = decltype(measure);
        const auto call = [](void* function, const char* bytes, std::size_t size) noexcept {
            std::int64_t found = -1;
            detail::logExceptions("a framing function", [&] {
                found = (*static_cast<Measure*>(function))({bytes, size});
            });
            return found;
        };
        return Framing([call, measure = std::move(measure)](actorrt_stream* stream) {
            return actorrt_stream_frame_by_function(stream, call, new Measure(measure),
                                                    detail::deleteContext<Measure>);
        });
    }

private:
    friend class Stream;
    explicit Framing(std::function<actorrt_status(actorrt_stream*)> apply)
        : _apply(std::move(apply)) {}

    std::function<actorrt_status(actorrt_stream*)> _apply;
};

namespace detail {

/// It borrows from `options`.
inline actorrt_stream_options settingsOf(const StreamOptions& options) {
    actorrt_stream_options settings;
    check(actorrt_stream_options_init(&settings, sizeof settings));
    const auto set = [](std::int64_t& setting, const std::optional<Duration>& time) {
        setting = time ? time->nanoseconds() : setting;
    };
    settings.max_frame = options.maxFrame.value_or(settings.max_frame);
    settings.max_output = options.maxOutput.value_or(settings.max_output);
    set(settings.connect_timeout_ns, options.connectTimeout);
    set(settings.send_timeout_ns, options.sendTimeout);
    set(settings.close_timeout_ns, options.closeTimeout);
    settings.half_open = options.halfOpen;
    settings.bind_flags = options.reusePort ? ACTORRT_REUSE_PORT : 0;
    settings.tls = options.tls ? options.tls->handle() : nullptr;
    settings.server_name = cStringOrNull(options.serverName, "the server name");
    set(settings.handshake_timeout_ns, options.handshakeTimeout);
    return settings;
}

/// Calls a C function whose last parameter is an address.
template <class Get, class... Args>
Address addressFrom(Get get, Args... args) {
    actorrt_address address;
    check(get(args..., &address));
    if (address.host[0] == '\0' && address.port > 0)
        return {std::string(address.host, address.port + 1U), 0};
    return {address.host, address.port};
}

/// Calls a C function that lends text, or NULL, through its last parameter.
template <class Get, class... Args>
std::optional<std::string> textFrom(Get get, Args... args) {
    const char* text = nullptr;
    check(get(args..., &text));
    return text ? std::optional<std::string>(text) : std::nullopt;
}

inline std::tuple<std::size_t> sizeOf(const actorrt_event& event) noexcept {
    return {event.size};
}

inline std::tuple<Disconnect> disconnectOf(const actorrt_event& event) {
    return {
        {static_cast<Disconnect::Reason>(event.reason), event.message, event.number, event.size}};
}

} // namespace detail

/// A connection or a pipe. Copies share it. It lives on without them until it is closed or
/// disconnects, and then drops its handlers, so they may capture it.
///
/// Each `on` function replaces a handler, or with nullptr removes it. The old one is destroyed as
/// soon as no call of it runs.
class Stream {
public:
    /// Refers to nothing, until one is assigned to it.
    Stream() noexcept = default;
    explicit Stream(detail::Handle<actorrt_stream> handle) noexcept : _handle(std::move(handle)) {}

    /// `handler(std::string_view)` gets each frame. Input waits until there is one.
    template <class F>
    const Stream& onFrame(F handler) const {
        return on<detail::bytesOf>(ACTORRT_EVENT_FRAME, std::move(handler));
    }

    template <class F>
    const Stream& onFrame(const Framing& framing, F handler) const {
        return setFraming(framing).onFrame(std::move(handler));
    }

    /// A connect has succeeded. With TLS the handshake has, also on an accepted or adopted stream.
    template <class F>
    const Stream& onConnected(F handler) const {
        return on<detail::nothingOf>(ACTORRT_EVENT_CONNECTED, std::move(handler));
    }

    /// `handler(Disconnect)` runs once, and last.
    template <class F>
    const Stream& onDisconnected(F handler) const {
        return on<detail::disconnectOf>(ACTORRT_EVENT_DISCONNECTED, std::move(handler));
    }

    /// The peer has finished sending. `handler(std::string_view)` gets an unfinished last frame.
    template <class F>
    const Stream& onEof(F handler) const {
        return on<detail::bytesOf>(ACTORRT_EVENT_EOF, std::move(handler));
    }

    /// All output is sent.
    template <class F>
    const Stream& onEos(F handler) const {
        return on<detail::nothingOf>(ACTORRT_EVENT_EOS, std::move(handler));
    }

    /// `handler(size_t)` hears how much of an unfinished frame a read has left in the buffer.
    template <class F>
    const Stream& onPendingRead(F handler) const {
        return on<detail::sizeOf>(ACTORRT_EVENT_PENDING_READ, std::move(handler));
    }

    /// `handler(size_t)` hears how much is unsent, when the system did not take it all.
    template <class F>
    const Stream& onPendingWrite(F handler) const {
        return on<detail::sizeOf>(ACTORRT_EVENT_PENDING_WRITE, std::move(handler));
    }

    /// It applies from the next frame on, so a frame's handler may change it.
    const Stream& setFraming(const Framing& framing) const {
        detail::check(framing._apply(handle()));
        return *this;
    }

    /// From now on its handlers run as messages of `actor`, and any thread may use it. It keeps the
    /// actor alive, and closes when that stops.
    const Stream& deliverTo(const Actor* actor) const {
        detail::check(actorrt_stream_deliver_to(handle(), actor ? actor->actorHandle() : nullptr));
        return *this;
    }

    /// Never blocks, and takes all the bytes or none: Full past the limit on unsent output. The
    /// first refusal of each kind is logged.
    Status write(std::string_view bytes) const noexcept {
        return static_cast<Status>(actorrt_stream_write(handle(), bytes.data(), bytes.size()));
    }

    /// Like write, with the framing's delimiter or prefix.
    Status writeFrame(std::string_view frame) const noexcept {
        return static_cast<Status>(
            actorrt_stream_write_frame(handle(), frame.data(), frame.size()));
    }

    /// Like write, but a refusal is not logged.
    [[nodiscard]] Status tryWrite(std::string_view bytes) const noexcept {
        return static_cast<Status>(actorrt_stream_try_write(handle(), bytes.data(), bytes.size()));
    }

    [[nodiscard]] Status tryWriteFrame(std::string_view frame) const noexcept {
        return static_cast<Status>(
            actorrt_stream_try_write_frame(handle(), frame.data(), frame.size()));
    }

    std::size_t unsent() const {
        std::size_t size = 0;
        detail::check(actorrt_stream_unsent(handle(), &size));
        return size;
    }

    void pauseReads() const { detail::check(actorrt_stream_set_paused(handle(), true)); }
    void resumeReads() const { detail::check(actorrt_stream_set_paused(handle(), false)); }

    /// A half-close: tells the peer, after what is unsent, that no more will come.
    void closeWrite() const { detail::check(actorrt_stream_close_write(handle())); }
    /// Delivers no more frames, sends what is unsent, and then disconnects.
    void close() const { detail::check(actorrt_stream_close(handle())); }
    /// Delivers no more frames, and closes once the coroutines that handle earlier ones are done.
    void closeAfterHandlers() const {
        detail::check(actorrt_stream_close_after_handlers(handle()));
    }
    /// Disconnects at once, whatever is unsent. Only TCP can show that to the peer as a reset.
    void abort() const { detail::check(actorrt_stream_abort(handle())); }

    Address localAddress() const {
        return detail::addressFrom(actorrt_stream_address, handle(), false);
    }

    Address peerAddress() const {
        return detail::addressFrom(actorrt_stream_address, handle(), true);
    }

    /// The peer's verified certificate, in DER. Like the three below, it is empty if there is none,
    /// as before the TLS handshake has succeeded.
    std::string peerCertificate() const {
        const std::uint8_t* der = nullptr;
        std::size_t size = 0;
        detail::check(actorrt_stream_peer_certificate(handle(), &der, &size));
        return {der, der + size};
    }

    /// The common name of that certificate's subject.
    std::string peerCommonName() const {
        return detail::textFrom(actorrt_stream_peer_common_name, handle()).value_or("");
    }

    /// Its alternative names: DNS names, IP addresses, e-mail addresses and URIs.
    std::vector<std::string> peerNames() const {
        std::vector<std::string> names;
        while (auto name = detail::textFrom(actorrt_stream_peer_name, handle(), names.size()))
            names.push_back(std::move(*name));
        return names;
    }

    /// The application protocol that the handshake has agreed on.
    std::string alpn() const {
        return detail::textFrom(actorrt_stream_alpn, handle()).value_or("");
    }

    /// For the C API. It is borrowed.
    actorrt_stream* handle() const noexcept { return _handle.get(); }

private:
    template <auto decode, class F>
    const Stream& on(actorrt_event_kind kind, F handler) const {
        detail::check(actorrt_stream_set_handler(handle(), kind, detail::runEventHandler<F, decode>,
                                                 static_cast<void*>(new F(std::move(handler))),
                                                 detail::deleteContext<F>));
        return *this;
    }

    template <auto decode>
    const Stream& on(actorrt_event_kind kind, std::nullptr_t) const {
        detail::check(actorrt_stream_set_handler(handle(), kind, nullptr, nullptr, nullptr));
        return *this;
    }

    detail::Handle<actorrt_stream> _handle;
};

/// Accepts connections, until it is closed or dropped.
class [[nodiscard]] Listener : public detail::Sole<actorrt_listener> {
public:
    using Sole::Sole;

    Address address() const { return detail::addressFrom(actorrt_listener_address, handle()); }
    std::uint16_t port() const { return address().port; }

    /// Its streams go on.
    void close() const { end(actorrt_listener_close); }
};

/// Sends and receives datagrams, until it is closed or dropped.
class [[nodiscard]] UdpSocket : public detail::Sole<actorrt_udp> {
public:
    using Sole::Sole;

    /// To a numeric address or "localhost". It never blocks: Full if the system has no room.
    Status sendTo(const Address& to, std::string_view bytes) const {
        const char* host = detail::cString(to.host, "the host");
        return static_cast<Status>(
            actorrt_udp_send(handle(), host, to.port, bytes.data(), bytes.size()));
    }

    /// Like sendTo, but a refusal is not logged.
    [[nodiscard]] Status trySendTo(const Address& to, std::string_view bytes) const {
        const char* host = detail::cString(to.host, "the host");
        return static_cast<Status>(
            actorrt_udp_try_send(handle(), host, to.port, bytes.data(), bytes.size()));
    }

    Address address() const { return detail::addressFrom(actorrt_udp_address, handle()); }
    std::uint16_t port() const { return address().port; }

    void close() const { end(actorrt_udp_close); }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
