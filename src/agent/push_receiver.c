#include "agent/push_receiver.h"

#include "base/log.h"
#include "base/text.h"

enum {
    MAX_REASON_SIZE = 300,
    MIN_SECRET_SIZE = 4, /* to hide a shorter one would garble the message, and give it away */
};

struct error *receiver_open(struct receiver *receiver, const char *url, const char *ca_file)
{
    const struct http_target target = {url, receiver->protocol->path, ca_file};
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
    buffer_free(&receiver->response.body);
    buffer_free(&receiver->reason);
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
static size_t secret_size(const struct receiver *receiver, const char *text)
{
    if (text_starts_with(text, "Basic "))
        return strlen("Basic ") + strcspn(text + strlen("Basic "), " \"\n");
    size_t of_headers = longest_match(text, &receiver->headers.secrets);
    size_t of_url = longest_match(text, http_client_secrets(receiver->client));
    return MAX(of_headers, of_url);
}

/* A receiver may quote the request back. */
static void add_to_reason(struct receiver *receiver, char *text)
{
    struct buffer *reason = &receiver->reason;
    text = text_trim(text);
    if (*text && reason->size)
        buffer_put_text(reason, ": ");
    while (*text && reason->size < MAX_REASON_SIZE) {
        size_t hidden = secret_size(receiver, text);
        if (hidden)
            buffer_put_text(reason, "[hidden]");
        else
            buffer_put_char(reason, strchr("\r\n", *text) ? ' ' : *text);
        text += hidden ?: 1;
    }
}

static enum verdict judge(struct receiver *receiver)
{
    struct http_response *response = &receiver->response;
    long status = response->status;
    receiver->reason.size = 0;
    if (!status) {
        add_to_reason(receiver, buffer_text(&response->body));
        return VERDICT_TRY_AGAIN;
    }
    if (status >= 300)
        buffer_printf(&receiver->reason, "HTTP %ld", status);
    if (status / 100 == 3) {
        buffer_put_text(&receiver->reason, ": redirects are not followed; give the final URL");
        return VERDICT_REFUSED;
    }
    struct push_answer answer = {0};
    receiver->protocol->read_answer(response, &answer);
    add_to_reason(receiver, buffer_text(&answer.message));
    buffer_free(&answer.message);
    if (status < 300)
        return answer.partly_refused ? VERDICT_PARTLY_REFUSED : VERDICT_ACCEPTED;
    if (status == 413)
        return VERDICT_TOO_LARGE;
    return receiver->protocol->is_temporary(status) ? VERDICT_TRY_AGAIN : VERDICT_REFUSED;
}

enum verdict receiver_send(struct receiver *receiver, const struct export_part *part,
                           const struct buffer *body)
{
    const struct push_protocol *protocol = receiver->protocol;
    CLEANUP(vector_free) text_vector headers = {0};
    vector_push(&headers, protocol->content_type);
    vector_for_each(line, &receiver->headers.lines)
        vector_push(&headers, *line);
    CLEANUP(buffer_free) struct buffer query = {0};
    if (protocol->put_query)
        protocol->put_query(receiver->client, part, &query);

    const struct http_request request = {
        .query = query.size ? buffer_text(&query) : NULL,
        .headers = &headers,
        .body = body,
        .is_cancelled = receiver->is_cancelled,
        .context = receiver->context,
    };
    http_post(receiver->client, &request, &receiver->response);
    return judge(receiver);
}
