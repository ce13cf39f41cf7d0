#include "destination/http_sender.h"

#include <ctype.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/task.h"
#include "destination/http_answer.h"
#include "destination/http_request.h"
#include "destination/http_sockets.h"
#include "destination/worker.h"
#include "event/template.h"

enum {
    HEAD_MAX_BYTES = 512 << 10, /* libcurl gives up on one of 1 MiB. */
    ANSWER_KEPT_BYTES = 300,
    ANSWER_READ_BYTES = 1 << 20, /* A longer one costs its connection. */
    BATCH_UPLOAD_BYTES = 256 << 10,
};

/* A libcurl handle with its buffers, reused from request to request. */
struct transfer {
    LIST_ENTRY(transfer) link;
    CURL *easy;
    struct batch *batch;
    struct http_request request;
    size_t answer_bytes;
    char answer[ANSWER_KEPT_BYTES];
    char failure[CURL_ERROR_SIZE];
};

LIST_HEAD(transfers, transfer);

struct http_sender {
    const struct destination_settings *settings;
    char *method;
    bool url_is_fixed;
    CURLU *parsed_url; /* If it is fixed: parsing is a sixth of libcurl's work for a request. */
    struct http_composer *composer;
    struct redaction secrets;
    struct worker *worker;
    atomic_int_least64_t in_flight;
    CURLM *multi;
    struct http_sockets *sockets;
    struct task *timer;
    struct task *collect;
    struct transfers busy;
    struct transfers spare;
};

static size_t on_answer(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    if (transfer->answer_bytes < ANSWER_KEPT_BYTES) {
        size_t room = ANSWER_KEPT_BYTES - transfer->answer_bytes;
        memcpy(transfer->answer + transfer->answer_bytes, data, size < room ? size : room);
    }
    transfer->answer_bytes += size;
    return transfer->answer_bytes <= ANSWER_READ_BYTES ? size : 0;
}

/* A timeout ends only an HTTP/2 stream. Without this, later requests would go down a connection
 * whose far end has vanished until the kernel gave it up, a quarter of an hour later. */
static int limit_silence(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)purpose;
    const struct http_settings *settings = context;
    unsigned timeout_ms = (unsigned)settings->timeout_ms;
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
    return CURL_SOCKOPT_OK;
}

static void set_tls_options(CURL *easy, const struct http_settings *settings)
{
    const struct tls_settings *tls = &settings->tls;
    /* With a folder of CAs, libcurl parses the whole bundle for each connection. It would also
     * trust that folder beside a private CA. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (tls->ca)
        curl_easy_setopt(easy, CURLOPT_CAINFO, tls->ca);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, tls->cert);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, tls->key);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* Or OpenSSL would ask at the terminal. */
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* No CURLOPT_PIPEWAIT: with it, libcurl 8.14 sends to an HTTP/1.1 server one request at a time.
     * So a burst from cold opens several connections even where HTTP/2 needs only one. */
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, limit_silence);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, settings);
}

static struct transfer *transfer_create(const struct http_sender *sender)
{
    const struct http_settings *settings = &sender->settings->http;
    CURL *easy = curl_easy_init();
    if (!easy)
        return NULL;
    struct transfer *transfer = memory_zeroed(1, sizeof *transfer);
    transfer->easy = easy;
    http_sockets_serve(sender->sockets, easy);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_answer);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, sender->method);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)settings->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_PROXY, ""); /* Ignores http_proxy and its like. */
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* A timeout or a stop leaves a slow name lookup to end by itself, and does not wait for it. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    if (sender->settings->batch > 1)
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)BATCH_UPLOAD_BYTES);
    if (http_uses_tls(settings))
        set_tls_options(easy, settings);
    return transfer;
}

static void destroy_transfers(struct http_sender *sender, struct transfers *list)
{
    for (struct transfer *transfer = LIST_FIRST(list), *next; transfer; transfer = next) {
        next = LIST_NEXT(transfer, link);
        curl_multi_remove_handle(sender->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
        http_request_free(&transfer->request);
        free(transfer);
    }
}

static void hand_back(struct http_sender *sender, struct batch *batch)
{
    sender->in_flight--;
    worker_finish(sender->worker, batch);
}

static void finish(struct http_sender *sender, struct transfer *transfer)
{
    batch_buffer_reset(&transfer->request.head);
    batch_buffer_reset(&transfer->request.body);
    LIST_REMOVE(transfer, link);
    LIST_INSERT_HEAD(&sender->spare, transfer, link);
    hand_back(sender, transfer->batch);
}

static void set_url(struct http_sender *sender, CURL *easy, const char *url)
{
    if (sender->url_is_fixed && !sender->parsed_url) {
        sender->parsed_url = curl_url();
        curl_url_set(sender->parsed_url, CURLUPART_URL, url, CURLU_PATH_AS_IS);
    }
    if (sender->parsed_url)
        curl_easy_setopt(easy, CURLOPT_CURLU, sender->parsed_url);
    else
        curl_easy_setopt(easy, CURLOPT_URL, url);
}

static bool send_request(struct http_sender *sender, struct transfer *transfer)
{
    struct http_request *request = &transfer->request;
    struct outcome *outcome = &transfer->batch->outcome;
    if (request->head.size > HEAD_MAX_BYTES) {
        outcome_set(outcome, OUTCOME_DEAD,
                    "the URL and headers would take %zu bytes, and the limit is %d",
                    request->head.size, HEAD_MAX_BYTES);
        return false;
    }
    set_url(sender, transfer->easy, request->head.data);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, request->headers);
    if (request->body.size > 0) {
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE_LARGE,
                         (curl_off_t)request->body.size);
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDS, request->body.data);
    }
    CURLMcode code = curl_multi_add_handle(sender->multi, transfer->easy);
    if (code != CURLM_OK)
        outcome_set(outcome, OUTCOME_DOWN, "libcurl: %s", curl_multi_strerror(code));
    return code == CURLM_OK;
}

static void begin(void *context, struct batch *batch)
{
    struct http_sender *sender = context;
    struct transfer *transfer = LIST_FIRST(&sender->spare);
    if (transfer) {
        LIST_REMOVE(transfer, link);
    } else if (!(transfer = transfer_create(sender))) {
        outcome_set(&batch->outcome, OUTCOME_DOWN, "libcurl cannot create a handle");
        hand_back(sender, batch);
        return;
    }
    LIST_INSERT_HEAD(&sender->busy, transfer, link);
    transfer->batch = batch;
    transfer->answer_bytes = 0;
    http_compose(sender->composer, batch, clock_wall_ms() / 1000, &transfer->request);
    if (send_request(sender, transfer))
        task_run_soon(sender->timer);
    else
        finish(sender, transfer);
}

static const char *header_of(CURL *easy, const char *name)
{
    struct curl_header *header;
    CURLHcode code = curl_easy_header(easy, name, 0, CURLH_HEADER, -1, &header);
    return code == CURLHE_OK ? header->value : NULL;
}

static void report_failure(const struct http_sender *sender, struct transfer *transfer,
                           CURLcode result)
{
    /* So libcurl puts it when the time ran out while waiting for another request's handshake. */
    if (result == CURLE_OPERATION_TIMEDOUT && strstr(transfer->failure, "Failed to resolve host")) {
        outcome_set(&transfer->batch->outcome, OUTCOME_DOWN, "timeout: no connection after %lld ms",
                    (long long)sender->settings->http.timeout_ms);
        return;
    }
    long cause = 0;
    if (result == CURLE_COULDNT_CONNECT)
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &cause);
    struct buffer text = {0};
    redaction_quote(
        &text, &sender->secrets,
        bytes_of(transfer->failure[0] ? transfer->failure : curl_easy_strerror(result)));
    if (cause != 0)
        buffer_format(&text, " (%s)", strerror((int)cause));
    outcome_set(&transfer->batch->outcome, OUTCOME_DOWN, "%s%s",
                result == CURLE_OPERATION_TIMEDOUT ? "timeout: " : "", buffer_text(&text));
    buffer_free(&text);
}

/* A final status decides, even if the body after it was cut off or never ended. */
static void judge(const struct http_sender *sender, struct transfer *transfer, CURLcode result)
{
    struct http_answer answer = {.body = {transfer->answer, transfer->answer_bytes}};
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &answer.status);
    if (answer.status < 200) {
        report_failure(sender, transfer, result == CURLE_OK ? CURLE_WEIRD_SERVER_REPLY : result);
        return;
    }
    if (answer.body.size > ANSWER_KEPT_BYTES)
        answer.body.size = ANSWER_KEPT_BYTES;
    if (answer.status >= 300) {
        answer.location = header_of(transfer->easy, "Location");
        answer.retry_after = header_of(transfer->easy, "Retry-After");
    }
    http_answer_judge(&answer, &sender->secrets, &transfer->batch->outcome);
}

/* Once per turn, so that answers that came together wake the main loop once. */
static void collect(void *context)
{
    struct http_sender *sender = context;
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(sender->multi, &left));) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct transfer *transfer = (struct transfer *)private;
        judge(sender, transfer, message->data.result);
        if (message->data.result == CURLE_OK)
            http_sockets_keep(sender->sockets, transfer->easy);
        curl_multi_remove_handle(sender->multi, transfer->easy);
        finish(sender, transfer);
    }
}

static void advance(void *context, curl_socket_t socket, int ready)
{
    struct http_sender *sender = context;
    int running;
    curl_multi_socket_action(sender->multi, socket, ready, &running);
    task_run_soon(sender->collect);
}

static void on_timer(void *context)
{
    advance(context, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi, long delay_ms, void *context)
{
    (void)multi;
    struct http_sender *sender = context;
    if (delay_ms < 0)
        task_cancel(sender->timer);
    else
        task_run_after(sender->timer, delay_ms);
    return 0;
}

static bool create_multi(struct http_sender *sender, struct error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(sender->multi = curl_multi_init()))
        return error_set(error, "cannot set up libcurl");
    sender->timer = task_create(worker_loop(sender->worker), on_timer, sender);
    sender->collect = task_create(worker_loop(sender->worker), collect, sender);
    sender->sockets =
        http_sockets_create(worker_loop(sender->worker), sender->multi, advance, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(sender->multi, CURLMOPT_TIMERDATA, sender);
    /* By default the cache shrinks whenever the load drops. One more is for `knell send`. */
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, (long)sender->settings->concurrency + 1);
    return true;
}

void http_sender_destroy(struct http_sender *sender)
{
    worker_stop(sender->worker);
    destroy_transfers(sender, &sender->busy);
    destroy_transfers(sender, &sender->spare);
    curl_multi_cleanup(sender->multi);
    http_sockets_destroy(sender->sockets);
    curl_url_cleanup(sender->parsed_url);
    task_destroy(sender->timer);
    task_destroy(sender->collect);
    worker_destroy(sender->worker);
    http_composer_destroy(sender->composer);
    redaction_free(&sender->secrets);
    free(sender->method);
    free(sender);
}

struct http_sender *http_sender_create(struct event_base *loop,
                                       const struct destination_settings *settings,
                                       struct error *error)
{
    struct http_sender *sender = memory_zeroed(1, sizeof *sender);
    sender->settings = settings;
    sender->url_is_fixed = !template_find_placeholder(settings->http.url);
    sender->method = memory_copy_text(settings->http.method);
    for (char *letter = sender->method; *letter; letter++)
        *letter = (char)toupper((uint8_t)*letter);
    http_list_secrets(&settings->http, &sender->secrets);
    if ((sender->composer = http_composer_create(settings, error)) &&
        (sender->worker = worker_create(loop, settings, begin, sender, error)) &&
        create_multi(sender, error) && worker_start(sender->worker, error))
        return sender;
    http_sender_destroy(sender);
    return NULL;
}

void http_sender_submit(struct http_sender *sender, struct batch *batch)
{
    sender->in_flight++;
    worker_submit(sender->worker, batch);
}

int64_t http_sender_in_flight(const struct http_sender *sender)
{
    return sender->in_flight;
}
