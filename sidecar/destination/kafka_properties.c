#include "destination/kafka_properties.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "config/settings.h"
#include "destination/redaction.h"
#include "event/template.h"

enum { TOPIC_MAX_BYTES = 249 };

static const struct pair defaults[] = {
    {"client.id", "knell"},
    {"enable.idempotence", "true"},
    {"acks", "all"},
    {"partitioner", "murmur2_random"}, /* The Java client's. */
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"reconnect.backoff.max.ms", "2000"},
    {"ssl.endpoint.identification.algorithm", "https"},
    /* The topic decides what is too large. This is just under the largest request that a broker
     * reads by default. */
    {"message.max.bytes", "100000000"},
    /* The outbox bounds what is in flight. */
    {"queue.buffering.max.messages", "10000000"},
    {"queue.buffering.max.kbytes", "2147483647"},
};

static const char *const protocols[] = {"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"};

/* Each with the reason why it cannot be set. */
static const struct pair reserved[] = {
    {"bootstrap.servers", "set brokers instead"},
    {"metadata.broker.list", "set brokers instead"},
    {"transactional.id", "knell uses no transactions"},
    {"delivery.report.only.error", "knell needs every confirmation"},
    {"enabled_events", "knell needs every confirmation"},
};

/* Properties that have no default, which librdkafka does not list. */
static const char *const unlisted[] = {
    "sasl.username",    "sasl.password",
    "sasl.mechanism",   "ssl.ca.location",
    "ssl.key.location", "ssl.certificate.location",
    "ssl.key.password", "compression.type",
    "linger.ms",        "acks",
};

/* The name of the first one that starts so, or NULL. */
static const char *find_property(const struct kafka_settings *kafka, const char *start)
{
    for (size_t i = 0; i < kafka->properties.count; i++) {
        if (bytes_start_with(bytes_of(kafka->properties.items[i].name), bytes_of(start)))
            return kafka->properties.items[i].name;
    }
    return NULL;
}

bool kafka_properties_leave_pacing(const struct kafka_settings *kafka)
{
    return !find_property(kafka, "linger.ms") && !find_property(kafka, "queue.buffering.max.ms") &&
           !find_property(kafka, "enable.idempotence");
}

static rd_kafka_conf_res_t set(rd_kafka_conf_t *properties, const char *name, const char *value,
                               struct error *error)
{
    if (!value)
        return RD_KAFKA_CONF_OK;
    return rd_kafka_conf_set(properties, name, value, error->message, sizeof error->message);
}

/* Errors that matter also reach the producer. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *message)
{
    (void)level;
    log_debug("kafka %s %s: %s", handle ? rd_kafka_name(handle) : "", facility, message);
}

static rd_kafka_conf_t *create_defaults(const struct destination_settings *settings)
{
    const struct kafka_settings *kafka = &settings->kafka;
    rd_kafka_conf_t *properties = rd_kafka_conf_new();
    struct error ignored;
    rd_kafka_conf_set_log_cb(properties, on_log);
    for (size_t i = 0; i < ARRAY_COUNT(defaults); i++)
        set(properties, defaults[i].name, defaults[i].value, &ignored);

    /* Nothing is gained by waiting for more records, except until a wave is whole and flushed. */
    set(properties, "linger.ms", kafka_properties_leave_pacing(kafka) ? "2" : "0", &ignored);
    char *timeout =
        memory_format("%" PRId64, kafka->timeout_ms < INT32_MAX ? kafka->timeout_ms : INT32_MAX);
    set(properties, "message.timeout.ms", timeout, &ignored);
    free(timeout);
    /* A record that is too large then travels alone, and takes no earlier one down with it. */
    if (settings->order == ORDER_STRICT)
        set(properties, "batch.size", "16384", &ignored);

    bool sasl = find_property(kafka, "sasl.") != NULL;
    if (kafka->tls.ca || kafka->tls.cert)
        set(properties, "security.protocol", sasl ? "sasl_ssl" : "ssl", &ignored);
    set(properties, "ssl.ca.location", kafka->tls.ca, &ignored);
    set(properties, "ssl.certificate.location", kafka->tls.cert, &ignored);
    set(properties, "ssl.key.location", kafka->tls.key, &ignored);
    return properties;
}

rd_kafka_conf_t *kafka_properties_create(const struct destination_settings *settings,
                                         struct error *error)
{
    rd_kafka_conf_t *properties = create_defaults(settings);
    const struct pair_list *own = &settings->kafka.properties;
    for (size_t i = 0; i < own->count; i++) {
        if (set(properties, own->items[i].name, own->items[i].value, error) != RD_KAFKA_CONF_OK) {
            rd_kafka_conf_destroy(properties);
            return NULL;
        }
    }
    return properties;
}

rd_kafka_t *kafka_properties_open(rd_kafka_conf_t *properties, struct error *error)
{
    rd_kafka_t *handle =
        rd_kafka_new(RD_KAFKA_PRODUCER, properties, error->message, sizeof error->message);
    if (!handle) {
        error_set(error, "librdkafka refuses these settings: %s", error->message);
        rd_kafka_conf_destroy(properties);
    }
    return handle;
}

void kafka_properties_list_secrets(const struct destination_settings *settings,
                                   struct redaction *secrets)
{
    const struct pair_list *own = &settings->kafka.properties;
    for (size_t i = 0; i < own->count; i++) {
        const char *name = own->items[i].name;
        if (strstr(name, "password") || strstr(name, "secret") || strstr(name, ".config") ||
            strstr(name, ".pem"))
            redaction_add(secrets, bytes_of(own->items[i].value));
    }
}

static void report_unknown(rd_kafka_conf_t *properties, const char *name, struct problems *problems)
{
    size_t size;
    const char **dump = rd_kafka_conf_dump(properties, &size);
    size_t count = ARRAY_COUNT(unlisted);
    const char **names = memory_zeroed(count + size / 2, sizeof *names);
    memcpy(names, unlisted, sizeof unlisted);
    for (size_t i = 0; i < size; i += 2)
        names[count++] = dump[i];

    const char *nearest = settings_nearest_word(name, names, count);
    if (nearest)
        problems_add(problems, name, "unknown Kafka property \"%s\"; did you mean \"%s\"?", name,
                     nearest);
    else
        problems_add(problems, name, "unknown Kafka property \"%s\"; the names are librdkafka's",
                     name);
    free(names);
    rd_kafka_conf_dump_free(dump, size);
}

static const char *why_reserved(const struct pair *property)
{
    const char *name = property->name;
    if (bytes_start_with(bytes_of(name), BYTES("topic.")))
        name += strlen("topic."); /* librdkafka allows that before any property of a topic. */
    for (size_t i = 0; i < ARRAY_COUNT(reserved); i++) {
        if (strcmp(name, reserved[i].name) == 0)
            return reserved[i].value;
    }
    bool acks = strcmp(name, "acks") == 0 || strcmp(name, "request.required.acks") == 0;
    if (acks && strcmp(property->value, "all") != 0 && strcmp(property->value, "-1") != 0)
        return "an event is delivered only once all replicas have it, so acks stays all";
    return NULL;
}

static bool check_property(rd_kafka_conf_t *properties, const struct pair *property,
                           struct problems *problems)
{
    if (!property->value)
        return false;
    const char *why = why_reserved(property);
    if (why) {
        problems_add(problems, property->name, "%s cannot be set: %s", property->name, why);
        return false;
    }
    struct error error;
    rd_kafka_conf_res_t result = set(properties, property->name, property->value, &error);
    if (result == RD_KAFKA_CONF_UNKNOWN) {
        report_unknown(properties, property->name, problems);
    } else if (result != RD_KAFKA_CONF_OK) {
        /* librdkafka quotes the value, which may be a secret under the wrong name. */
        struct redaction value = {0};
        struct buffer message = {0};
        redaction_add(&value, bytes_of(property->value));
        redaction_quote(&message, &value, bytes_of(error.message));
        problems_add(problems, property->value, "%s", buffer_text(&message));
        buffer_free(&message);
        redaction_free(&value);
    }
    return result == RD_KAFKA_CONF_OK;
}

/* Conflicts and bad certificates show only when a producer is made. This one has no brokers, and
 * fetches no ticket or token. Takes properties. */
static void check_together(rd_kafka_conf_t *properties, const char *place,
                           struct problems *problems)
{
    struct error error;
    set(properties, "sasl.kerberos.min.time.before.relogin", "0", &error);
    set(properties, "sasl.oauthbearer.method", "default", &error);
    rd_kafka_t *handle = kafka_properties_open(properties, &error);
    if (handle)
        rd_kafka_destroy(handle);
    else
        problems_add(problems, place, "%s", error.message);
}

static void check_topic(const char *topic, struct problems *problems)
{
    size_t size =
        strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (topic[size] != '\0' || size == 0 || size > TOPIC_MAX_BYTES || strcmp(topic, ".") == 0 ||
        strcmp(topic, "..") == 0)
        problems_add(problems, topic,
                     "a topic's name is up to %d letters, digits, dots, hyphens and underscores",
                     TOPIC_MAX_BYTES);
}

/* librdkafka would pass over such an address, and wait for ever with no broker. */
static void check_brokers(const char *list, struct problems *problems)
{
    for (const char *next = list; *next; next += strspn(next, ", ")) {
        struct bytes address = {next, strcspn(next, ", ")};
        const char *scheme_end = memmem(address.data, address.size, "://", strlen("://"));
        struct bytes scheme = {next, scheme_end ? (size_t)(scheme_end - next) : 0};
        bool known = !scheme_end;
        for (size_t i = 0; i < ARRAY_COUNT(protocols); i++)
            known |= bytes_equal_ignoring_case(scheme, bytes_of(protocols[i]));
        if (!known || memchr(address.data, '@', address.size))
            problems_add(problems, list, "a broker is host:port; a login goes under properties");
        next += address.size;
    }
}

/* librdkafka would ignore them, and talk in plain text without logging in. */
static void check_unused_security(const struct kafka_settings *kafka, struct problems *problems)
{
    const char *sasl = find_property(kafka, "sasl.");
    const char *name = sasl ? sasl : find_property(kafka, "ssl.");
    if (name && !kafka->tls.ca && !kafka->tls.cert && !find_property(kafka, "security.protocol"))
        problems_add(problems, name,
                     "%s has no effect without tls or the property security.protocol", name);
}

void kafka_properties_check(const struct destination_settings *settings, struct problems *problems)
{
    const struct kafka_settings *kafka = &settings->kafka;
    if (kafka->topic)
        check_topic(kafka->topic, problems);
    for (size_t i = 0; i < kafka->brokers.count; i++)
        check_brokers(kafka->brokers.items[i], problems);
    template_check(kafka->key, problems);

    rd_kafka_conf_t *properties = create_defaults(settings);
    bool valid = true;
    for (size_t i = 0; i < kafka->properties.count; i++)
        valid &= check_property(properties, &kafka->properties.items[i], problems);
    if (valid)
        check_unused_security(kafka, problems);
    const char *place = kafka->properties.count > 0 ? kafka->properties.items[0].name
                        : kafka->tls.ca             ? kafka->tls.ca
                                                    : kafka->tls.cert;
    if (valid && place)
        check_together(properties, place, problems);
    else
        rd_kafka_conf_destroy(properties);
}
