// TLS from C.
#include "check.h"

static actorrt_stream* accepted;
static actorrt_disconnect reasons[2];

static void keep_reason(void* reason, void* actor_context, const actorrt_event* event) {
    (void)actor_context;
    *(actorrt_disconnect*)reason = event->reason;
}

static void keep_frame(void* text, void* actor_context, const actorrt_event* event) {
    (void)actor_context;
    strncat(text, event->bytes, event->size);
}

static void serve(void* text, void* actor_context, const actorrt_event* event) {
    (void)actor_context;
    accepted = actorrt_retain(event->stream);
    CHECK_OK(actorrt_stream_set_handler(accepted, ACTORRT_EVENT_FRAME, keep_frame, text, NULL));
    CHECK_OK(actorrt_stream_set_handler(accepted, ACTORRT_EVENT_DISCONNECTED, keep_reason,
                                        &reasons[0], NULL));
}

static bool has_none(void* stream) {
    return !*(actorrt_stream**)stream;
}

/// Has a client with a certificate say "hello" to `server_name`. It leaves `accepted` to the
/// caller.
static void converse(const char* server_name, char* received) {
    const char* protocols[] = {"chat"};
    actorrt_tls_options tls;
    actorrt_stream_options options;
    actorrt_loop* loop;
    actorrt_listener* listener;
    actorrt_stream* client;
    actorrt_address address;
    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(actorrt_stream_options_init(&options, sizeof options));
    CHECK_OK(actorrt_tls_options_init(&tls, sizeof tls));
    tls.roots = "certificates/ca.pem";
    tls.alpn = protocols;
    tls.alpn_count = 1;

    tls.chain = "certificates/server.pem";
    tls.key = "certificates/server.key";
    CHECK_OK(actorrt_tls_server(&tls, &options.tls));
    CHECK_OK(actorrt_loop_listen(loop, "localhost", 0, &options, serve, received, NULL, &listener));
    CHECK_OK(actorrt_listener_address(listener, &address));
    actorrt_release(options.tls);

    tls.chain = "certificates/client.pem";
    tls.key = "certificates/client.key";
    CHECK_OK(actorrt_tls_client(&tls, &options.tls));
    options.server_name = server_name;
    CHECK_OK(actorrt_loop_connect(loop, address.host, address.port, &options, &client));
    actorrt_release(options.tls);

    CHECK_OK(actorrt_stream_set_handler(client, ACTORRT_EVENT_DISCONNECTED, keep_reason,
                                        &reasons[1], NULL));
    CHECK_OK(actorrt_stream_write(client, "hello", 5));
    CHECK_OK(actorrt_stream_close(client));
    CHECK_OK(actorrt_loop_run_while(loop, has_none, (void*)&accepted));
    actorrt_release(listener);
    CHECK_OK(actorrt_loop_run(loop));
    actorrt_release(client);
    actorrt_release(loop);
}

TEST(a_stream_outlives_its_settings_and_lends_what_the_handshake_established) {
    char received[16] = "";
    const char* text;
    const uint8_t* der;
    size_t size;
    converse(NULL, received);
    CHECK_TEXT(received, "hello");
    CHECK_EQ(reasons[0], ACTORRT_DISCONNECT_PEER_CLOSED);
    CHECK_EQ(reasons[1], ACTORRT_DISCONNECT_CLOSED);
    CHECK_OK(actorrt_stream_peer_certificate(accepted, &der, &size));
    CHECK_EQ(size, 4 + (der[2] << 8 | der[3]));
    CHECK_OK(actorrt_stream_peer_common_name(accepted, &text));
    CHECK_TEXT(text, "alice");
    CHECK_OK(actorrt_stream_peer_name(accepted, 1, &text));
    CHECK_TEXT(text, "alice.test");
    CHECK_OK(actorrt_stream_peer_name(accepted, 2, &text));
    CHECK(!text);
    CHECK_OK(actorrt_stream_alpn(accepted, &text));
    CHECK_TEXT(text, "chat");
    actorrt_release(accepted);
}

TEST(a_wrong_name_sends_nothing) {
    char received[16] = "";
    const uint8_t* der;
    size_t size;
    converse("elsewhere.test", received);
    CHECK_TEXT(received, "");
    CHECK_EQ(reasons[0], ACTORRT_DISCONNECT_TLS_FAILED);
    CHECK_EQ(reasons[1], ACTORRT_DISCONNECT_TLS_FAILED);
    CHECK_OK(actorrt_stream_peer_certificate(accepted, &der, &size));
    CHECK(!der && size == 0);
    actorrt_release(accepted);
}

TEST(bad_options_are_refused) {
    const char* protocols[] = {NULL};
    actorrt_tls_options tls;
    actorrt_stream_options options;
    actorrt_tls* made = NULL;
    actorrt_stream* stream;
    actorrt_loop* loop;
    CHECK_STATUS(actorrt_tls_server(NULL, &made), ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "needs a chain and a key");
    CHECK_OK(actorrt_tls_options_init(&tls, sizeof tls));
    tls.client_optional = true;
    CHECK_STATUS(actorrt_tls_client(&tls, &made), ACTORRT_INVALID_ARGUMENT);
    tls.alpn = protocols;
    tls.alpn_count = 1;
    CHECK_STATUS(actorrt_tls_client(&tls, &made), ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "`alpn` is NULL");
    CHECK(!made);

    CHECK_OK(actorrt_loop_current(&loop));
    CHECK_OK(actorrt_stream_options_init(&options, sizeof options));
    options.tls = (actorrt_tls*)loop;
    CHECK_STATUS(actorrt_loop_connect(loop, "127.0.0.1", 1, &options, &stream),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "`tls`");
    actorrt_release(loop);
}
