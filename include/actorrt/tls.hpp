// TLS settings for streams.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handler.hpp>

#include <optional>
#include <string>
#include <vector>

namespace actorrt {

struct TlsServerOptions {
    /// With these, each client must show a certificate that leads to one of them.
    std::optional<std::string> clientRoots{};
    /// Whether a client may then still come with none.
    bool clientOptional = false;
    /// The application protocols, best first.
    std::vector<std::string> alpn{};
};

struct TlsClientOptions {
    /// With its key, for a server that asks for a certificate.
    std::optional<std::string> chain{};
    std::optional<std::string> key{};
    /// The application protocols, best first.
    std::vector<std::string> alpn{};
};

/// The settings of one side, for StreamOptions::tls. Any number of streams may share them.
///
/// A chain, a key or roots are PEM text if they hold "-----BEGIN", and otherwise the path of a PEM
/// file, which is read at once.
class Tls {
public:
    /// `chain` is the server's certificate, and then those that lead from it to a root.
    static Tls server(const std::string& chain, const std::string& key,
                      const TlsServerOptions& options = {}) {
        auto settings = defaults();
        settings.chain = detail::cString(chain, "the TLS chain");
        settings.key = detail::cString(key, "the TLS key");
        settings.roots = detail::cStringOrNull(options.clientRoots, "the TLS roots");
        settings.client_optional = options.clientOptional;
        return {actorrt_tls_server, settings, options.alpn};
    }

    /// It verifies the server's name, and that its certificate leads to one of `roots`, which are
    /// by default the system's.
    static Tls client(const std::optional<std::string>& roots = {},
                      const TlsClientOptions& options = {}) {
        auto settings = defaults();
        settings.chain = detail::cStringOrNull(options.chain, "the TLS chain");
        settings.key = detail::cStringOrNull(options.key, "the TLS key");
        settings.roots = detail::cStringOrNull(roots, "the TLS roots");
        return {actorrt_tls_client, settings, options.alpn};
    }

    // A move copies too, since one that was left empty would make a stream plain.
    Tls(const Tls&) = default;
    Tls& operator=(const Tls&) = default;

    /// For the C API. It is borrowed.
    actorrt_tls* handle() const noexcept { return _handle.get(); }

private:
    Tls(decltype(actorrt_tls_server)* create, actorrt_tls_options settings,
        const std::vector<std::string>& alpn) {
        std::vector<const char*> protocols;
        protocols.reserve(alpn.size());
        for (const std::string& protocol : alpn)
            protocols.push_back(detail::cString(protocol, "an ALPN protocol"));
        settings.alpn = protocols.data();
        settings.alpn_count = protocols.size();
        detail::check(create(&settings, _handle.out()));
    }

    static actorrt_tls_options defaults() {
        actorrt_tls_options settings;
        detail::check(actorrt_tls_options_init(&settings, sizeof settings));
        return settings;
    }

    detail::Handle<actorrt_tls> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
