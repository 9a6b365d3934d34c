#include "agent/upload/push_receiver.h"

#include "base/log.h"
#include "base/text.h"

enum {
    MAX_REASON_SIZE = 300,
    MIN_SECRET_SIZE = 4, /* to hide a shorter one would garble the message, and give it away */
};

struct error *receiver_open(struct receiver *receiver, const char *url, const char *ca_file)
{
    const struct http_target target = {url, receiver->protocol->path,
                                       receiver->protocol->other_path, ca_file};
    TRY(http_client_open(&target, &receiver->client));
    receiver->name =
        xasprintf("%s at %s", receiver->protocol->name, http_client_origin(receiver->client));
    return push_headers_load(&receiver->sources, &receiver->headers);
}

void receiver_close(struct receiver *receiver)
{
    if (receiver->client)
        http_client_close(receiver->client);
    push_headers_free(&receiver->headers);
    free(receiver->name);
}

void receiver_refresh(struct receiver *receiver)
{
    if (!header_sources_can_change(&receiver->sources))
        return;
    AUTO(error) *error = push_headers_load(&receiver->sources, &receiver->headers);
    if (error && !receiver->headers_are_stale)
        log_warning("%s: %s; going on with what it held before", receiver->name, error->message);
    receiver->headers_are_stale = error;
}

static size_t longest_match(const char *text, const text_vector *secrets)
{
    size_t longest = 0;
    vector_for_each(secret, secrets)
        if (strlen(*secret) >= MIN_SECRET_SIZE && text_starts_with(text, *secret))
            longest = MAX(longest, strlen(*secret));
    return longest;
}

/* How many bytes at the start of `text` are a secret. libcurl encodes the URL's as "Basic ..". */
static size_t secret_size(const struct receiver *receiver, const struct push_exchange *exchange,
                          const char *text)
{
    if (text_starts_with(text, "Basic "))
        return strlen("Basic ") + strcspn(text + strlen("Basic "), " \"\n");
    size_t of_headers = longest_match(text, &exchange->secrets);
    size_t of_url = longest_match(text, http_client_secrets(receiver->client));
    return MAX(of_headers, of_url);
}

/* A receiver may quote the request back. */
static void add_to_reason(const struct receiver *receiver, struct push_exchange *exchange,
                          char *text)
{
    struct buffer *reason = &exchange->reason;
    text = text_trim(text);
    if (*text && reason->size)
        buffer_put_text(reason, ": ");
    while (*text && reason->size < MAX_REASON_SIZE) {
        size_t hidden = secret_size(receiver, exchange, text);
        if (hidden)
            buffer_put_text(reason, "[hidden]");
        else
            buffer_put_char(reason, strchr("\r\n", *text) ? ' ' : *text);
        text += hidden ?: 1;
    }
}

static enum verdict verdict_on_failure(long status)
{
    switch (status) {
    case 400:
        return VERDICT_INVALID;
    case 413:
        return VERDICT_TOO_LARGE;
    case 429:
        return VERDICT_LIMITED;
    case 502: /* a proxy passed it on, and got no answer itself */
    case 504:
        return VERDICT_UNANSWERED;
    case 401: /* a token, a route or a setting can be mended */
    case 403:
    case 404:
    case 405:
    case 407:
    case 415:
    case 501:
        return VERDICT_UNAVAILABLE;
    default:
        return VERDICT_FAILED;
    }
}

static enum verdict judge(const struct receiver *receiver, struct push_exchange *exchange)
{
    struct http_response *response = &exchange->post.response;
    struct buffer *reason = &exchange->reason;
    long status = response->status;
    if (!status) {
        add_to_reason(receiver, exchange, buffer_text(&response->body));
        return response->was_sent ? VERDICT_UNANSWERED : VERDICT_UNAVAILABLE;
    }
    if (status >= 300)
        buffer_printf(reason, "HTTP %ld", status);
    if (status / 100 == 3) {
        buffer_put_text(reason, ": redirects are not followed; give the final URL");
        return VERDICT_UNAVAILABLE;
    }
    struct push_answer answer = {0};
    receiver->protocol->read_answer(response, &answer);
    add_to_reason(receiver, exchange, buffer_text(&answer.message));
    buffer_free(&answer.message);
    if (status >= 300)
        return verdict_on_failure(status);
    return answer.partly_refused ? VERDICT_PARTLY_REFUSED : VERDICT_ACCEPTED;
}

void receiver_begin(struct receiver *receiver, struct push_exchange *exchange,
                    const struct buffer *body)
{
    CLEANUP(vector_free) text_vector headers = {0};
    vector_push(&headers, receiver->protocol->content_type);
    vector_for_each(line, &receiver->headers.lines)
        vector_push(&headers, *line);
    vector_for_each(secret, &receiver->headers.secrets)
        vector_push(&exchange->secrets, arena_copy_text(&exchange->storage, *secret));
    exchange->post.body = body;
    http_begin(receiver->client, &exchange->post, &headers);
}

void receiver_advance(struct receiver *receiver)
{
    if (receiver->is_cancelled(receiver->context, http_advance(receiver->client)))
        http_abandon(receiver->client);
}

void receiver_judge(const struct receiver *receiver, struct push_exchange *exchange)
{
    exchange->verdict = judge(receiver, exchange);
    exchange->retry_after = exchange->post.response.retry_after;
}

void push_exchange_free(struct push_exchange *exchange)
{
    buffer_free(&exchange->post.response.body);
    vector_free(&exchange->secrets);
    arena_free(&exchange->storage);
    buffer_free(&exchange->reason);
}
