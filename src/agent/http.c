#include "agent/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 60,
    CANCEL_CHECK_MS = 100,
    MAX_RESPONSE_SIZE = 64 << 10,
    MAX_RETRY_AFTER_SECONDS = 3600,
};

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(free) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_escape) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup) X(url) X(url_set) X(url_get) X(url_cleanup)
/* clang-format on */

struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
};

struct http_client {
    struct libcurl curl;
    CURL *transfer;
    CURLM *connections;
    const char *url;   /* without its query */
    const char *query; /* may be NULL */
    char *origin;
    text_vector secrets;
    struct arena storage;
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

static void complete_path(struct http_client *client, CURLU *url, const char *last_path)
{
    CLEANUP(buffer_free) struct buffer path = {0};
    buffer_put_text(&path, part_of(client, url, CURLUPART_PATH, 0) ?: "");
    while (path.size && path.data[path.size - 1] == '/')
        path.size--;
    if (text_ends_with(buffer_text(&path), last_path))
        path.size -= strlen(last_path);
    vector_push(&client->secrets, arena_copy_text(&client->storage, buffer_text(&path)));
    buffer_put_text(&path, last_path);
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
    complete_path(client, url, target->last_path);
    client->query = part_of(client, url, CURLUPART_QUERY, 0);
    client->curl.url_set(url, CURLUPART_QUERY, NULL, 0);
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

#define SET(client, option, value) (client)->curl.easy_setopt((client)->transfer, option, value)

static struct error *set_up(struct http_client *client, const struct http_target *target)
{
    TRY(load_libcurl(&client->curl));
    CURLU *url = client->curl.url();
    struct error *error = take_url_apart(client, url, target);
    client->curl.url_cleanup(url);
    TRY(error);

    client->transfer = client->curl.easy_init();
    client->connections = client->curl.multi_init();
    if (!client->transfer || !client->connections)
        return error_new("libcurl cannot start");
    SET(client, CURLOPT_NOSIGNAL, 1L);
    SET(client, CURLOPT_USERAGENT, "cgperf/" CGPERF_VERSION);
    SET(client, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(client, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    SET(client, CURLOPT_ERRORBUFFER, client->failure);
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
    if (client->transfer)
        client->curl.easy_cleanup(client->transfer);
    if (client->connections)
        client->curl.multi_cleanup(client->connections);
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

void http_escape(const struct http_client *client, struct buffer *out, const char *text)
{
    char *escaped = client->curl.easy_escape(client->transfer, text, 0);
    buffer_put_text(out, escaped ?: "");
    client->curl.free(escaped);
}

static void set_url(struct http_client *client, const char *query)
{
    CLEANUP(buffer_free) struct buffer url = {0};
    buffer_put_text(&url, client->url);
    if (client->query)
        buffer_printf(&url, "?%s", client->query);
    if (query)
        buffer_printf(&url, "%c%s", client->query ? '&' : '?', query);
    SET(client, CURLOPT_URL, buffer_text(&url));
}

static CURLcode run_transfer(struct http_client *client, const struct http_request *request)
{
    const struct libcurl *curl = &client->curl;
    for (int running; !curl->multi_perform(client->connections, &running);) {
        const CURLMsg *done = curl->multi_info_read(client->connections, &running);
        if (done)
            return done->data.result;
        if (request->is_cancelled(request->context))
            return CURLE_ABORTED_BY_CALLBACK;
        curl->multi_poll(client->connections, NULL, 0, CANCEL_CHECK_MS, NULL);
    }
    return CURLE_OUT_OF_MEMORY;
}

/* A status counts even if the body after it broke off: the receiver has made up its mind. */
static void read_response(struct http_client *client, CURLcode result,
                          struct http_response *response)
{
    curl_off_t seconds = 0;
    client->curl.easy_getinfo(client->transfer, CURLINFO_RESPONSE_CODE, &response->status);
    client->curl.easy_getinfo(client->transfer, CURLINFO_RETRY_AFTER, &seconds);
    response->retry_after = (uint64_t)MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
    if (response->status >= 200)
        return;
    response->status = 0;
    response->body.size = 0;
    buffer_put_text(&response->body,
                    *client->failure ? client->failure : client->curl.easy_strerror(result));
}

void http_post(struct http_client *client, const struct http_request *request,
               struct http_response *response)
{
    const struct libcurl *curl = &client->curl;
    struct curl_slist *headers = curl->slist_append(NULL, "Expect:"); /* saves a round trip */
    vector_for_each(header, request->headers)
        headers = curl->slist_append(headers, *header);
    set_url(client, request->query);
    SET(client, CURLOPT_HTTPHEADER, headers);
    SET(client, CURLOPT_POSTFIELDS, request->body->data);
    SET(client, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
    SET(client, CURLOPT_WRITEDATA, &response->body);
    response->body.size = 0;
    *client->failure = '\0';

    curl->multi_add_handle(client->connections, client->transfer);
    read_response(client, run_transfer(client, request), response);
    curl->multi_remove_handle(client->connections, client->transfer);
    curl->slist_free_all(headers);
}
