/* OTLP over HTTP: one request holds several containers, each as a resource. */
#include "agent/upload/push_protocol.h"
#include "base/cursor.h"
#include "base/protobuf.h"

enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_SUCCESS_REJECTED = 1,
    MESSAGE_FIELD = 2, /* both of a partial success and of google.rpc.Status */
};

static void read_answer(const struct http_response *response, struct push_answer *answer)
{
    struct cursor body = cursor_over(response->body.data, response->body.size);
    bool succeeded = response->status < 300;
    struct cursor outcome = succeeded ? protobuf_find(body, RESPONSE_PARTIAL_SUCCESS).bytes : body;
    struct cursor message = protobuf_find(outcome, MESSAGE_FIELD).bytes;
    uint64_t rejected = succeeded ? protobuf_find(outcome, PARTIAL_SUCCESS_REJECTED).number : 0;
    answer->partly_refused = rejected;
    if (rejected)
        buffer_printf(&answer->message, "%llu of its profiles: ", (unsigned long long)rejected);
    /* A proxy answers in plain text. */
    if (!succeeded && !cursor_left(&message))
        message = body;
    buffer_put(&answer->message, message.at, cursor_left(&message));
}

const struct push_protocol otlp_protocol = {
    .name = "otlp",
    .path = "/v1development/profiles",
    .content_type = "Content-Type: application/x-protobuf",
    .token_variable = "CGPERF_OTLP_TOKEN",
    .headers_variable = "CGPERF_OTLP_HEADERS",
    .max_pieces = 8,
    .takes_pieces_in_turn = true, /* as Pyroscope does, waiting for a flush after each */
    .labels = LABEL_HOST | LABEL_CGROUP | LABEL_COMM,
    .encode_piece = otlp_encode,
    .encode_request = otlp_encode_parts,
    .read_answer = read_answer,
};
