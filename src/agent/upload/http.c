#include "agent/upload/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 60,
    KEPT_CONNECTIONS = 64,
    LONGEST_POLL_MS = 100,
    MAX_RESPONSE_SIZE = 64 << 10,
    MAX_RETRY_AFTER_SECONDS = 3600,
};

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(free) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_duphandle) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_setopt) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup) X(url) X(url_set) X(url_get) X(url_cleanup)
/* clang-format on */

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
};

struct http_client {
    struct libcurl curl;
    CURL *model; /* has the settings that all transfers share */
    CURLM *connections;
    VECTOR(struct transfer *) transfers;
    const char *url;
    char *origin;
    text_vector secrets;
    struct arena storage;
};

struct transfer {
    struct http_post *post;
    CURL *handle;
    struct curl_slist *headers;
    char failure[CURL_ERROR_SIZE];
};

/* It is never unloaded. */
static struct error *load_libcurl(struct libcurl *curl)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
    bool whole = library;
#define LOAD(name) whole = whole && (curl->name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(LOAD)
    if (!whole)
        return error_cure(error_new("cannot load libcurl: %s", dlerror()),
                          "Install libcurl 7.66 or later (on Debian, libcurl4).");
    return curl->global_init(CURL_GLOBAL_DEFAULT) ? error_new("libcurl cannot start") : NULL;
}

/* NULL if the URL has no such part. */
static const char *part_of(struct http_client *client, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    if (client->curl.url_get(url, part, &text, flags))
        return NULL;
    const char *copy = arena_copy_text(&client->storage, text);
    client->curl.free(text);
    return copy;
}

void http_add_secrets(text_vector *secrets, struct arena *storage, const char *text)
{
    vector_push(secrets, arena_copy_text(storage, text));
    AUTO_FREE char *words = xstrdup(text);
    char *rest = words;
    size_t scheme_size = strcspn(words, " =;,&\""); /* such as "Bearer" */
    if (words[scheme_size] == ' ')
        rest += scheme_size;
    for (const char *word; (word = strsep(&rest, " \t;,&\""));) {
        const char *kept = arena_copy_text(storage, word);
        vector_push(secrets, kept);
        if (strchr(kept, '='))
            vector_push(secrets, strchr(kept, '=') + 1);
    }
}

static void note_secrets(struct http_client *client, CURLU *url)
{
    static const CURLUPart parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        const char *written = part_of(client, url, parts[i], 0);
        if (!written)
            continue;
        http_add_secrets(&client->secrets, &client->storage, written);
        http_add_secrets(&client->secrets, &client->storage,
                         part_of(client, url, parts[i], CURLU_URLDECODE) ?: written);
    }
}

static void complete_path(struct http_client *client, CURLU *url, const struct http_target *target)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_put_text(&path, part_of(client, url, CURLUPART_PATH, 0) ?: "");
    while (path.size && path.data[path.size - 1] == '/')
        path.size--;
    if (text_ends_with(buffer_text(&path), target->last_path))
        path.size -= strlen(target->last_path);
    else if (target->other_path && text_ends_with(buffer_text(&path), target->other_path))
        path.size -= strlen(target->other_path);
    vector_push(&client->secrets, arena_copy_text(&client->storage, buffer_text(&path)));
    buffer_put_text(&path, target->last_path);
    client->curl.url_set(url, CURLUPART_PATH, buffer_text(&path), 0);
}

static struct error *take_url_apart(struct http_client *client, CURLU *url,
                                    const struct http_target *target)
{
    bool valid = !client->curl.url_set(url, CURLUPART_URL, target->url, 0);
    const char *scheme = valid ? part_of(client, url, CURLUPART_SCHEME, 0) : NULL;
    /* A password with a slash in it leaves its @ in the path, and its start as the port. */
    if (!(text_equal(scheme, "http") || text_equal(scheme, "https")) ||
        strchr(part_of(client, url, CURLUPART_PATH, 0) ?: "", '@'))
        return error_cure(error_usage("the URL is not a valid http or https one"),
                          "Write it like https://HOST:PORT, with %%XX for any punctuation in a "
                          "password.");
    client->origin = xasprintf("%s://%s:%s", scheme, part_of(client, url, CURLUPART_HOST, 0),
                               part_of(client, url, CURLUPART_PORT, CURLU_DEFAULT_PORT));
    note_secrets(client, url);
    complete_path(client, url, target);
    client->curl.url_set(url, CURLUPART_FRAGMENT, NULL, 0);
    client->url = part_of(client, url, CURLUPART_URL, 0);
    return NULL;
}

static size_t keep_response(char *bytes, UNUSED size_t one, size_t size, void *context)
{
    struct buffer *body = context;
    buffer_put(body, bytes, MIN(size, MAX_RESPONSE_SIZE - body->size));
    return size;
}

#define SET(client, option, value) (client)->curl.easy_setopt((client)->model, option, value)

static struct error *set_up(struct http_client *client, const struct http_target *target)
{
    TRY(load_libcurl(&client->curl));
    CURLU *url = client->curl.url();
    struct error *error = take_url_apart(client, url, target);
    client->curl.url_cleanup(url);
    TRY(error);

    client->model = client->curl.easy_init();
    client->connections = client->curl.multi_init();
    if (!client->model || !client->connections)
        return error_new("libcurl cannot start");
    client->curl.multi_setopt(client->connections, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    SET(client, CURLOPT_NOSIGNAL, 1L);
    SET(client, CURLOPT_USERAGENT, "cgperf/" CGPERF_VERSION);
    SET(client, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(client, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    SET(client, CURLOPT_URL, client->url);
    SET(client, CURLOPT_WRITEFUNCTION, keep_response);
    if (target->ca_file) {
        SET(client, CURLOPT_CAINFO, target->ca_file);
        SET(client, CURLOPT_CAPATH, (char *)NULL);
    }
    return NULL;
}

struct error *http_client_open(const struct http_target *target, struct http_client **client)
{
    *client = NEW(struct http_client);
    struct error *error = set_up(*client, target);
    if (error)
        http_client_close(TAKE(*client));
    return error;
}

void http_client_close(struct http_client *client)
{
    if (client->model)
        client->curl.easy_cleanup(client->model);
    if (client->connections)
        client->curl.multi_cleanup(client->connections);
    vector_free(&client->transfers);
    free(client->origin);
    vector_free(&client->secrets);
    arena_free(&client->storage);
    free(client);
}

const char *http_client_origin(const struct http_client *client)
{
    return client->origin;
}

const text_vector *http_client_secrets(const struct http_client *client)
{
    return &client->secrets;
}

static bool was_sent(const struct libcurl *curl, const struct transfer *transfer)
{
    curl_off_t size = 0;
    curl->easy_getinfo(transfer->handle, CURLINFO_SIZE_UPLOAD_T, &size);
    return size >= (curl_off_t)transfer->post->body->size;
}

void http_begin(struct http_client *client, struct http_post *post, const text_vector *headers)
{
    const struct libcurl *curl = &client->curl;
    CURL *handle = curl->easy_duphandle(client->model);
    if (!handle) {
        buffer_put_text(&post->response.body, curl->easy_strerror(CURLE_OUT_OF_MEMORY));
        post->has_ended = true;
        return;
    }
    struct transfer *transfer = NEW(struct transfer);
    /* Without "Expect", a round trip is saved. */
    *transfer = (struct transfer){post, handle, curl->slist_append(NULL, "Expect:")};
    vector_for_each(header, headers)
        transfer->headers = curl->slist_append(transfer->headers, *header);
    vector_push(&client->transfers, transfer);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl->easy_setopt(handle, CURLOPT_POSTFIELDS, post->body->data);
    curl->easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->body->size);
    curl->easy_setopt(handle, CURLOPT_WRITEDATA, &post->response.body);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->failure);
    curl->multi_add_handle(client->connections, handle);
}

/* A status counts even if the body after it broke off: the receiver has made up its mind. */
static void end_transfer(struct http_client *client, size_t at, CURLcode result)
{
    AUTO_FREE struct transfer *transfer = client->transfers.items[at];
    vector_remove(&client->transfers, at);
    const struct libcurl *curl = &client->curl;
    struct http_response *response = &transfer->post->response;
    curl_off_t seconds = 0;
    curl->easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &response->status);
    curl->easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
    response->retry_after = (uint64_t)MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
    response->was_sent = was_sent(curl, transfer);
    if (response->status < 200) {
        response->status = 0;
        response->body.size = 0;
        buffer_put_text(&response->body,
                        *transfer->failure ? transfer->failure : curl->easy_strerror(result));
    }
    curl->multi_remove_handle(client->connections, transfer->handle);
    curl->easy_cleanup(transfer->handle);
    curl->slist_free_all(transfer->headers);
    transfer->post->has_ended = true;
}

static void end_finished(struct http_client *client)
{
    int left;
    for (const CURLMsg *news; (news = client->curl.multi_info_read(client->connections, &left));) {
        const CURLMsg done = *news;
        for (size_t at = client->transfers.count; at--;)
            if (client->transfers.items[at]->handle == done.easy_handle)
                end_transfer(client, at, done.data.result);
    }
}

static void end_all(struct http_client *client, CURLcode result)
{
    while (client->transfers.count)
        end_transfer(client, client->transfers.count - 1, result);
}

bool http_advance(struct http_client *client)
{
    const struct libcurl *curl = &client->curl;
    curl->multi_poll(client->connections, NULL, 0, LONGEST_POLL_MS, NULL);
    if (curl->multi_perform(client->connections, &(int){0}))
        end_all(client, CURLE_OUT_OF_MEMORY);
    end_finished(client);
    bool any_sent = false;
    vector_for_each(transfer, &client->transfers)
        any_sent |= was_sent(curl, *transfer);
    return any_sent;
}

void http_abandon(struct http_client *client)
{
    end_all(client, CURLE_ABORTED_BY_CALLBACK);
}
