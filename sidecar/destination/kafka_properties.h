/* kafka_properties: a kafka destination's settings as librdkafka's configuration. Any thread. */
#ifndef KNELL_DESTINATION_KAFKA_PROPERTIES_H
#define KNELL_DESTINATION_KAFKA_PROPERTIES_H
#include <librdkafka/rdkafka.h>
#include <stdbool.h>

struct destination_settings;
struct error;
struct kafka_settings;
struct problems;
struct redaction;

void kafka_properties_check(const struct destination_settings *settings, struct problems *problems);
/* True unless the user's properties say when records are to leave. They then need a flush. */
bool kafka_properties_leave_pacing(const struct kafka_settings *kafka);
/* All but the brokers. The caller owns the result. */
rd_kafka_conf_t *kafka_properties_create(const struct destination_settings *settings,
                                         struct error *error);
/* Takes properties, whether or not it succeeds. */
rd_kafka_t *kafka_properties_open(rd_kafka_conf_t *properties, struct error *error);
void kafka_properties_list_secrets(const struct destination_settings *settings,
                                   struct redaction *secrets);
#endif
