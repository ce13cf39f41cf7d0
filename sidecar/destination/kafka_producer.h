/* kafka_producer: one librdkafka producer for one topic, whose reports arrive on an event loop.
 * After a fatal error it replaces the producer. Only on that loop's thread, or while it rests. */
#ifndef KNELL_DESTINATION_KAFKA_PRODUCER_H
#define KNELL_DESTINATION_KAFKA_PRODUCER_H
#include <librdkafka/rdkafka.h>

#include "base/bytes.h"

struct destination_settings;
struct error;
struct event_base;
struct kafka_producer;

enum kafka_packing {
    KAFKA_TOGETHER,
    KAFKA_SINGLY, /* One record a request, so that a refusal is about that record. */
};

typedef void kafka_report_fn(void *context, void *record, rd_kafka_resp_err_t result);

/* It connects at kafka_producer_open or at the first send. settings must outlive the result. */
struct kafka_producer *kafka_producer_create(struct event_base *loop,
                                             const struct destination_settings *settings,
                                             enum kafka_packing packing, kafka_report_fn *report,
                                             void *context, struct error *error);
bool kafka_producer_open(struct kafka_producer *producer, struct error *error);
/* Accepts NULL. Does not block. Records on their way get no report. */
void kafka_producer_destroy(struct kafka_producer *producer);

/* Copies key and value. Unless it fails at once, record is reported later. */
rd_kafka_resp_err_t kafka_producer_send(struct kafka_producer *producer, struct bytes key,
                                        struct bytes value, void *record);
/* Has what was sent so far leave now. Waits up to a millisecond for it, and may report. */
void kafka_producer_flush(struct kafka_producer *producer);
size_t
kafka_producer_partitions(const struct kafka_producer *producer); /* As far as it has seen. */
/* What last went wrong with the brokers since a record was confirmed, free of secrets, or "". */
const char *kafka_producer_problem(struct kafka_producer *producer);
#endif
