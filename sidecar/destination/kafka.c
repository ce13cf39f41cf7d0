/* kafka: the destination that produces Kafka records. This file turns batches into records and
 * their reports into outcomes, on a worker's thread.
 *
 * A broker refuses all the records that librdkafka packed together for the sake of one, or of their
 * sum. Those go once more through a producer that packs nothing, and only its refusal is final. */
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/task.h"
#include "destination/driver.h"
#include "destination/kafka_producer.h"
#include "destination/kafka_properties.h"
#include "destination/worker.h"
#include "event/cloudevent.h"
#include "event/template.h"

/* With five records of a partition in flight, librdkafka's idempotent producer sends no more, and
 * spins for as long as others wait in its queue. So records wait here, and go to it in waves of
 * about one request a partition, each once the last is confirmed. A stuck partition delays them
 * only a little. */
enum { UNSPUN_RECORDS = 5, WAVE_BYTES_A_PARTITION = 600 * 1000, LONGEST_HOLD_MS = 100 };

/* One for each event of a batch, in its order. */
struct record {
    struct shipment *shipment;
    uint32_t value_bytes;
    enum kafka_packing packing;
};

struct shipment {
    TAILQ_ENTRY(shipment) link;
    struct batch *batch;
    size_t unsettled;
    struct record records[];
};

struct kafka {
    const struct kafka_settings *settings;
    struct worker *worker;
    struct kafka_producer *producers[KAFKA_SINGLY + 1];
    struct text_template key_template;
    struct template_values values;
    struct buffer key;
    struct buffer value;
    TAILQ_HEAD(, shipment) shipments;
    struct shipment *first_held; /* All after it are held too. */
    size_t unsettled;
    bool paces;
    struct task *next_wave;
};

static bool must_hold(const struct kafka *kafka)
{
    return kafka->paces && kafka->unsettled >= UNSPUN_RECORDS;
}

static size_t index_of(const struct record *record)
{
    return (size_t)(record - record->shipment->records);
}

static bool is_about_records(rd_kafka_resp_err_t result)
{
    return result == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           result == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
           result == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

static struct outcome *outcome_of(const struct record *record)
{
    return batch_outcome_of(record->shipment->batch, index_of(record));
}

static void note_refusal(const struct kafka *kafka, const struct record *record,
                         rd_kafka_resp_err_t result, const char *size_limit)
{
    if (result == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        outcome_set(outcome_of(record), OUTCOME_DEAD,
                    "topic %s: a record of %u bytes is too large for %s", kafka->settings->topic,
                    record->value_bytes, size_limit);
    else
        outcome_set(outcome_of(record), OUTCOME_DEAD, "topic %s: %s", kafka->settings->topic,
                    rd_kafka_err2str(result));
}

static void note_outage(const struct kafka *kafka, const struct record *record,
                        rd_kafka_resp_err_t result)
{
    const char *problem = kafka_producer_problem(kafka->producers[record->packing]);
    outcome_set(outcome_of(record), OUTCOME_DOWN, "topic %s: %s%s%s", kafka->settings->topic,
                rd_kafka_err2str(result), *problem ? "; " : "", problem);
}

/* False when the record's outcome is known at once. */
static bool send_record(struct kafka *kafka, struct record *record)
{
    batch_buffer_reset(&kafka->key);
    batch_buffer_reset(&kafka->value);
    template_values_read(&kafka->values, record->shipment->batch->events[index_of(record)]);
    template_render(&kafka->key, &kafka->key_template, &kafka->values);
    cloudevent_encode_fields(&kafka->value, &kafka->values.fields);
    record->value_bytes = (uint32_t)kafka->value.size;

    rd_kafka_resp_err_t result =
        kafka_producer_send(kafka->producers[record->packing], buffer_bytes(&kafka->key),
                            buffer_bytes(&kafka->value), record);
    if (is_about_records(result))
        note_refusal(kafka, record, result, "the producer's message.max.bytes");
    else if (result)
        note_outage(kafka, record, result);
    return !result;
}

static void finish_if_settled(struct kafka *kafka, struct shipment *shipment)
{
    if (shipment->unsettled > 0)
        return;
    batch_buffer_reset(&kafka->value);
    worker_finish(kafka->worker, shipment->batch);
    TAILQ_REMOVE(&kafka->shipments, shipment, link);
    free(shipment);
}

static void on_report(void *context, void *reported, rd_kafka_resp_err_t result)
{
    struct kafka *kafka = context;
    struct record *record = reported;
    if (is_about_records(result) && record->packing == KAFKA_TOGETHER) {
        record->packing = KAFKA_SINGLY;
        if (send_record(kafka, record))
            return;
    } else if (is_about_records(result)) {
        note_refusal(kafka, record, result,
                     "the topic's max.message.bytes (by default the broker's message.max.bytes)");
    } else if (result) {
        note_outage(kafka, record, result);
    }
    record->shipment->unsettled--;
    finish_if_settled(kafka, record->shipment);
    kafka->unsettled--;
    if (kafka->first_held && !must_hold(kafka))
        task_run_soon(kafka->next_wave);
}

/* Returns the bytes of its records. */
static size_t send_shipment(struct kafka *kafka, struct shipment *shipment)
{
    size_t bytes = 0;
    for (size_t i = 0; i < shipment->batch->count; i++) {
        shipment->records[i] = (struct record){.shipment = shipment, .packing = KAFKA_TOGETHER};
        shipment->unsettled += send_record(kafka, &shipment->records[i]);
        bytes += shipment->records[i].value_bytes;
    }
    kafka->unsettled += shipment->unsettled;
    finish_if_settled(kafka, shipment);
    return bytes;
}

static void send_wave(void *context)
{
    struct kafka *kafka = context;
    struct kafka_producer *producer = kafka->producers[KAFKA_TOGETHER];
    size_t most_bytes = kafka->paces && !must_hold(kafka)
                            ? kafka_producer_partitions(producer) * WAVE_BYTES_A_PARTITION
                            : SIZE_MAX;
    for (size_t bytes = 0; kafka->first_held && bytes < most_bytes;) {
        struct shipment *shipment = kafka->first_held;
        kafka->first_held = TAILQ_NEXT(shipment, link);
        bytes += send_shipment(kafka, shipment);
    }
    if (kafka->paces)
        kafka_producer_flush(producer);
    if (kafka->first_held)
        task_run_after(kafka->next_wave, must_hold(kafka) ? LONGEST_HOLD_MS : 0);
}

static void begin(void *context, struct batch *batch)
{
    struct kafka *kafka = context;
    struct shipment *shipment =
        memory_allocate(sizeof *shipment + batch->count * sizeof shipment->records[0]);
    *shipment = (struct shipment){.batch = batch};
    TAILQ_INSERT_TAIL(&kafka->shipments, shipment, link);
    if (kafka->first_held)
        return;
    kafka->first_held = shipment;
    if (must_hold(kafka))
        task_run_after(kafka->next_wave, LONGEST_HOLD_MS);
    else
        task_run_soon(kafka->next_wave);
}

static void destroy(void *self)
{
    struct kafka *kafka = self;
    worker_stop(kafka->worker);
    kafka_producer_destroy(kafka->producers[KAFKA_TOGETHER]);
    kafka_producer_destroy(kafka->producers[KAFKA_SINGLY]);
    task_destroy(kafka->next_wave);
    worker_destroy(kafka->worker);
    for (struct shipment *each = TAILQ_FIRST(&kafka->shipments), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    template_free(&kafka->key_template);
    template_values_free(&kafka->values);
    buffer_free(&kafka->key);
    buffer_free(&kafka->value);
    free(kafka);
}

static bool add_producer(struct kafka *kafka, const struct destination_settings *settings,
                         enum kafka_packing packing, struct error *error)
{
    kafka->producers[packing] = kafka_producer_create(worker_loop(kafka->worker), settings, packing,
                                                      on_report, kafka, error);
    return kafka->producers[packing] != NULL;
}

static void *create(struct event_base *loop, const struct destination_settings *settings,
                    struct error *error)
{
    struct kafka *kafka = memory_zeroed(1, sizeof *kafka);
    kafka->settings = &settings->kafka;
    kafka->paces = kafka_properties_leave_pacing(&settings->kafka);
    TAILQ_INIT(&kafka->shipments);
    template_add(&kafka->key_template,
                 settings->kafka.key ? bytes_of(settings->kafka.key) : BYTES("{{key}}"),
                 TEMPLATE_RAW);
    /* Connecting now spares the first event the wait for metadata and a producer id. */
    if ((kafka->worker = worker_create(loop, settings, begin, kafka, error)) &&
        (kafka->next_wave = task_create(worker_loop(kafka->worker), send_wave, kafka)) &&
        add_producer(kafka, settings, KAFKA_TOGETHER, error) &&
        add_producer(kafka, settings, KAFKA_SINGLY, error) &&
        kafka_producer_open(kafka->producers[KAFKA_TOGETHER], error) &&
        worker_start(kafka->worker, error))
        return kafka;
    destroy(kafka);
    return NULL;
}

static void submit(void *self, struct batch *batch)
{
    struct kafka *kafka = self;
    worker_submit(kafka->worker, batch);
}

const struct driver kafka_driver = {"kafka", kafka_properties_check, create, submit, destroy};
