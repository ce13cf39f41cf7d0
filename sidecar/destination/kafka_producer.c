#include "destination/kafka_producer.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "config/settings.h"
#include "destination/kafka_properties.h"
#include "destination/redaction.h"

#define CONTENT_TYPE "application/cloudevents+json"

enum {
    SCRAM_MENDED_VERSION = 0x020601ff,
    EXIT_WAIT_MS = 2000,
    FLUSH_MS = 1,
    FATAL_CAUSE_BYTES = 512
};

struct kafka_producer {
    const struct destination_settings *settings;
    enum kafka_packing packing;
    kafka_report_fn *report;
    void *context;
    struct event *wake_up;
    struct redaction secrets;
    struct buffer problem;
    rd_kafka_t *handle; /* These three are NULL while it is closed. */
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *events;
    size_t unreported;
    int32_t highest_partition;
    bool broken;
};

/* rd_kafka_destroy waits for the producer's threads, which may be stuck in a name lookup, so it
 * gets a thread of its own. The process then waits a little for those at its exit, before OpenSSL
 * is torn down beneath them. */
static atomic_int handles_closing;

static void await_closing_handles(void)
{
    for (int waited_ms = 0; handles_closing > 0 && waited_ms < EXIT_WAIT_MS; waited_ms++)
        usleep(1000);
}

static void register_exit_wait(void)
{
    atexit(await_closing_handles);
}

static void *destroy_handle(void *handle)
{
    rd_kafka_destroy(handle);
    handles_closing--;
    return NULL;
}

static void close_producer(struct kafka_producer *producer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!producer->handle)
        return;
    rd_kafka_queue_io_event_enable(producer->events, -1, NULL, 0);
    rd_kafka_queue_destroy(producer->events);
    if (producer->topic)
        rd_kafka_topic_destroy(producer->topic);

    pthread_once(&once, register_exit_wait);
    pthread_t thread;
    handles_closing++;
    if (pthread_create(&thread, NULL, destroy_handle, producer->handle) == 0)
        pthread_detach(thread);
    else
        destroy_handle(producer->handle);
    producer->handle = NULL;
    producer->topic = NULL;
    producer->events = NULL;
    producer->broken = false;
}

static void set_problem(struct kafka_producer *producer, const char *text)
{
    producer->problem.size = 0;
    redaction_quote(&producer->problem, &producer->secrets, bytes_of(text));
}

static void on_error(rd_kafka_t *handle, int code, const char *text, void *context)
{
    struct kafka_producer *producer = context;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && producer->problem.size > 0)
        return; /* The error before it says why. */
    char cause[FATAL_CAUSE_BYTES];
    bool fatal = code == RD_KAFKA_RESP_ERR__FATAL;
    if (fatal && (code = rd_kafka_fatal_error(handle, cause, sizeof cause)))
        text = cause;
    set_problem(producer, text);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && strstr(text, "SCRAM") &&
        rd_kafka_version() < SCRAM_MENDED_VERSION)
        buffer_format(&producer->problem,
                      "; against Kafka 4, SCRAM needs librdkafka 2.6.1 or later, and this is %s",
                      rd_kafka_version_str());
    log_warning("destination %s: %s%s", producer->settings->name,
                fatal ? "replacing the producer after a fatal error: " : "",
                buffer_text(&producer->problem));
    if (fatal) {
        producer->broken = true;
        rd_kafka_purge(producer->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                             RD_KAFKA_PURGE_F_NON_BLOCKING);
    }
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context)
{
    (void)handle;
    struct kafka_producer *producer = context;
    producer->unreported--;
    producer->highest_partition = MAX(producer->highest_partition, message->partition);
    if (!message->err)
        producer->problem.size = 0;
    producer->report(producer->context, message->_private, message->err);
}

static void close_if_spent(struct kafka_producer *producer)
{
    if (producer->broken && producer->unreported == 0)
        close_producer(producer);
}

/* librdkafka signals only when its queue stops being empty, so the queue must be emptied. */
static void on_wake_up(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct kafka_producer *producer = context;
    eventfd_t count;
    eventfd_read(descriptor, &count);
    while (producer->handle && rd_kafka_poll(producer->handle, 0) > 0)
        continue;
    close_if_spent(producer);
}

static rd_kafka_t *open_handle(struct kafka_producer *producer, struct error *error)
{
    rd_kafka_conf_t *properties = kafka_properties_create(producer->settings, error);
    if (!properties)
        return NULL;
    const struct text_list *brokers = &producer->settings->kafka.brokers;
    struct buffer list = {0};
    for (size_t i = 0; i < brokers->count; i++)
        buffer_format(&list, "%s%s", i > 0 ? "," : "", brokers->items[i]);
    rd_kafka_conf_set(properties, "bootstrap.servers", buffer_text(&list), NULL, 0);
    buffer_free(&list);
    if (producer->packing == KAFKA_SINGLY)
        rd_kafka_conf_set(properties, "batch.num.messages", "1", NULL, 0);
    rd_kafka_conf_set_opaque(properties, producer);
    rd_kafka_conf_set_dr_msg_cb(properties, on_report);
    rd_kafka_conf_set_error_cb(properties, on_error);
    return kafka_properties_open(properties, error);
}

bool kafka_producer_open(struct kafka_producer *producer, struct error *error)
{
    if (!(producer->handle = open_handle(producer, error)))
        return false;
    const eventfd_t one = 1;
    int descriptor = event_get_fd(producer->wake_up);
    producer->events = rd_kafka_queue_get_main(producer->handle);
    rd_kafka_queue_io_event_enable(producer->events, descriptor, &one, sizeof one);
    eventfd_write(descriptor, one); /* For what was queued before that. */

    const char *name = producer->settings->kafka.topic;
    if ((producer->topic = rd_kafka_topic_new(producer->handle, name, NULL)))
        return true;
    error_set(error, "cannot use the topic %s: %s", name, rd_kafka_err2str(rd_kafka_last_error()));
    close_producer(producer);
    return false;
}

struct kafka_producer *kafka_producer_create(struct event_base *loop,
                                             const struct destination_settings *settings,
                                             enum kafka_packing packing, kafka_report_fn *report,
                                             void *context, struct error *error)
{
    int descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, "cannot create an eventfd: %s", strerror(errno));
        return NULL;
    }
    struct kafka_producer *producer = memory_allocate(sizeof *producer);
    *producer = (struct kafka_producer){
        .settings = settings,
        .packing = packing,
        .report = report,
        .context = context,
        .wake_up = event_new(loop, descriptor, EV_READ | EV_PERSIST, on_wake_up, producer),
    };
    event_add(producer->wake_up, NULL);
    kafka_properties_list_secrets(settings, &producer->secrets);
    return producer;
}

void kafka_producer_destroy(struct kafka_producer *producer)
{
    if (!producer)
        return;
    close_producer(producer);
    int descriptor = event_get_fd(producer->wake_up);
    event_free(producer->wake_up);
    close(descriptor);
    redaction_free(&producer->secrets);
    buffer_free(&producer->problem);
    free(producer);
}

rd_kafka_resp_err_t kafka_producer_send(struct kafka_producer *producer, struct bytes key,
                                        struct bytes value, void *record)
{
    struct error error;
    if (!producer->handle && !kafka_producer_open(producer, &error)) {
        set_problem(producer, error.message);
        return RD_KAFKA_RESP_ERR__FAIL;
    }
    rd_kafka_resp_err_t result = rd_kafka_producev(
        producer->handle, RD_KAFKA_V_RKT(producer->topic), RD_KAFKA_V_KEY(key.data, key.size),
        RD_KAFKA_V_VALUE((void *)value.data, value.size), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_HEADER("content-type", CONTENT_TYPE, strlen(CONTENT_TYPE)),
        RD_KAFKA_V_OPAQUE(record), RD_KAFKA_V_END);
    if (!result)
        producer->unreported++;
    return result;
}

/* librdkafka ignores linger.ms only while the call lasts, so it has to last a moment. */
void kafka_producer_flush(struct kafka_producer *producer)
{
    if (producer->handle)
        rd_kafka_flush(producer->handle, FLUSH_MS);
    close_if_spent(producer);
}

size_t kafka_producer_partitions(const struct kafka_producer *producer)
{
    return (size_t)producer->highest_partition + 1;
}

const char *kafka_producer_problem(struct kafka_producer *producer)
{
    return buffer_text(&producer->problem);
}
