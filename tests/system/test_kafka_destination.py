"""Kafka records, and a broker's errors, against librdkafka's mock cluster."""

import json

import pytest

from harness import kafka_mock
from harness.delivering import HOSTILE_TEXTS, config_for, numbered_keys, wait_for_dead
from harness.ports import free_port
from harness.timers import fire
from harness.waiting import wait_for


@pytest.fixture
def broker(cleanup):
    broker = cleanup.enter_context(kafka_mock.MockKafka())
    broker.create_topic("due")
    return broker


@pytest.fixture
def topic(broker, cleanup):
    return cleanup.enter_context(broker.reader("due"))


def kafka_config(address, kafka=None, **destination):
    return config_for(kafka={"brokers": address, "topic": "due", **(kafka or {})}, **destination)


@pytest.mark.parametrize("key", [None, "{{name}}"])
def test_a_record_has_the_key_the_event_and_its_content_type(broker, topic, start_knell, key):
    options = {"key": key, "properties": {"compression.type": "lz4"}} if key else {}
    knell = start_knell(kafka_config(broker.address, options))
    for text in HOSTILE_TEXTS:
        fire(knell, f"{text}--T", value=text)
    for text, record in zip(HOSTILE_TEXTS, topic.wait_for_records(len(HOSTILE_TEXTS)), strict=True):
        assert record.key() == (text if key else f"{text}--T").encode()
        assert record.headers() == [("content-type", b"application/cloudevents+json")]
        assert json.loads(record.value())["data"]["value"] == text


@pytest.mark.parametrize("error", ["NOT_LEADER", "NOT_AUTHORIZED", "OUT_OF_SEQUENCE"])
def test_after_an_error_even_a_fatal_one_the_record_arrives_once(broker, topic, start_knell, error):
    knell = start_knell(kafka_config(broker.address))
    fire(knell, "before--T")
    topic.wait_for_records(1)
    knell.wait_until_drained()
    broker.fail_next_produces(getattr(kafka_mock, error))
    fire(knell, "hit--T")
    topic.wait_for_records(2)
    fire(knell, "after--T")
    topic.wait_for_records(3)
    assert [each["subject"] for each in topic.events()] == ["before--T", "hit--T", "after--T"]
    assert ("replacing the producer" in knell.log) == (error == "OUT_OF_SEQUENCE")


def test_a_refusal_is_final_only_for_a_record_that_went_alone(broker, topic, start_knell):
    knell = start_knell(kafka_config(broker.address))
    broker.fail_next_produces(kafka_mock.MESSAGE_TOO_LARGE)
    fire(knell, *numbered_keys(5))
    topic.wait_for_records(5)
    knell.wait_until_drained()
    assert knell.dead() == []

    broker.fail_next_produces(kafka_mock.MESSAGE_TOO_LARGE, kafka_mock.MESSAGE_TOO_LARGE)
    fire(knell, "large--T")
    [letter] = wait_for_dead(knell)
    assert (letter["reason"], letter["attempts"]) == ("rejected", 1)
    assert "max.message.bytes" in letter["last_error"]


def test_an_error_says_why_the_broker_was_not_reached(start_knell):
    address = f"127.0.0.1:{free_port()}"
    knell = start_knell(kafka_config(address, {"timeout": "100ms"}, retry={"give_up": "0s"}))
    fire(knell, "a--T")
    error = wait_for_dead(knell)[0]["last_error"]
    assert all(words in error for words in ("timed out", address, "Connection refused"))


def test_reloads_and_a_stop_leave_no_producer_behind(broker, topic, start_knell):
    config = kafka_config(broker.address) | {"shutdown_timeout": "50ms"}
    knell = start_knell(config)
    fire(knell, "first--T")
    topic.wait_for_records(1)
    threads = knell.proc_status("Threads")
    for _ in range(5):
        knell.output("reload")
    fire(knell, "second--T")
    topic.wait_for_records(2)
    wait_for(lambda: knell.proc_status("Threads") <= threads, "the old producers to end")

    broker.stop()
    fire(knell, "cut off--T")
    wait_for(lambda: knell.status()["pending"] == 1)
    knell.restart()
    broker.start()
    assert topic.wait_for_records(3)[2].key() == b"cut off--T"


@pytest.mark.parametrize("properties", [{}, {"linger.ms": "20"}])
def test_a_burst_of_several_waves_arrives_in_order(broker, topic, start_knell, properties):
    knell = start_knell(kafka_config(broker.address, {"properties": properties}, batch=100))
    keys = numbered_keys(2000)
    fire(knell, *keys, value="v" * 1000)
    assert [record.key().decode() for record in topic.wait_for_records(len(keys))] == keys
