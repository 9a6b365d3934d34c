/* OTLP over HTTP: one request holds many containers, each as a resource. */
#include "agent/push_protocol.h"
#include "base/cursor.h"

enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_SUCCESS_REJECTED = 1,
    MESSAGE_FIELD = 2, /* both of a partial success and of google.rpc.Status */
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct field {
    uint64_t number;
    struct cursor bytes;
};

/* It is zero and empty if the message lacks it. */
static struct field find_field(struct cursor message, uint64_t wanted)
{
    const struct field none = {0, cursor_over(NULL, 0)};
    while (cursor_left(&message)) {
        uint64_t key = cursor_uleb128(&message);
        struct field field = none;
        switch (key & 7) {
        case WIRE_VARINT:
            field.number = cursor_uleb128(&message);
            break;
        case WIRE_BYTES:
            field.bytes = cursor_split(&message, cursor_uleb128(&message));
            break;
        case WIRE_FIXED64:
            cursor_u64(&message);
            break;
        case WIRE_FIXED32:
            cursor_u32(&message);
            break;
        default:
            return none;
        }
        if (key >> 3 == wanted && !message.failed)
            return field;
    }
    return none;
}

static void read_answer(const struct http_response *response, struct push_answer *answer)
{
    struct cursor body = cursor_over(response->body.data, response->body.size);
    bool succeeded = response->status < 300;
    struct cursor outcome = succeeded ? find_field(body, RESPONSE_PARTIAL_SUCCESS).bytes : body;
    struct cursor message = find_field(outcome, MESSAGE_FIELD).bytes;
    uint64_t rejected = succeeded ? find_field(outcome, PARTIAL_SUCCESS_REJECTED).number : 0;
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
