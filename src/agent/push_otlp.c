/* OTLP over HTTP: one request holds many containers, each as a resource. */
#include "agent/push_protocol.h"
#include "base/cursor.h"
#include "view/protobuf.h"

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

static bool is_temporary(long status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

const struct push_protocol otlp_protocol = {
    .name = "otlp",
    .path = "/v1development/profiles",
    .content_type = "Content-Type: application/x-protobuf",
    .token_variable = "CGPERF_OTLP_TOKEN",
    .headers_variable = "CGPERF_OTLP_HEADERS",
    .max_entries = 50000,
    .max_size = 4 << 20, /* far below the 64 MiB that is recommended, to keep the agent small */
    .labels = LABEL_HOST | LABEL_CGROUP | LABEL_COMM,
    .encode = otlp_encode,
    .is_temporary = is_temporary,
    .read_answer = read_answer,
};
