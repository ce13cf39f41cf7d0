"""knell against Apache Kafka itself."""

import json
import subprocess

import pytest

from harness.certificates import Authority
from harness.delivering import config_for, numbered_keys, wait_for_dead
from harness.kafka import PASSWORD, POM, USER, Kafka, java
from harness.timers import fire
from harness.waiting import wait_for


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broker")
    with Kafka(folder, tls=Authority(folder)) as kafka:
        yield kafka


def kafka_config(kafka, topic, options=None, **destination):
    settings = {"brokers": kafka.address, "topic": topic, **(options or {})}
    return config_for(kafka=settings, **destination)


def partitions_chosen_by_java(kafka, keys, partitions):
    topic = kafka.create_topic("from-java", partitions)
    command = java(POM.parent / "Partitions.java", kafka.address, topic)
    output = subprocess.run(command, input="\n".join(keys).encode(), stdout=subprocess.PIPE)
    assert output.returncode == 0
    return dict(zip(keys, map(int, output.stdout.split()), strict=True))


@pytest.mark.parametrize("order", ["none", "strict"])
def test_a_record_over_the_topics_limit_dies_alone(kafka, start_knell, cleanup, order):
    """The small ones are also more than the limit when librdkafka packs them together."""
    topic = kafka.create_topic(f"small-{order}", config={"max.message.bytes": 20_000})
    knell = start_knell(kafka_config(kafka, topic, order=order))
    keys = numbered_keys(300)
    knell.output("pause", "out")
    for start in range(0, len(keys), 100):
        fire(knell, *keys[start : start + 50])
        fire(knell, f"large{start}--T", value="x" * 30_000)
        fire(knell, *keys[start + 50 : start + 100])
    knell.output("resume", "out")
    letters = wait_for_dead(knell, 3)
    knell.wait_until_drained()

    assert sorted(each["event"]["subject"] for each in letters) == [
        f"large{start}--T" for start in (0, 100, 200)
    ]
    assert all("max.message.bytes" in each["last_error"] for each in letters)
    records = cleanup.enter_context(kafka.reader(topic)).wait_for_records(len(keys))
    arrived = [record.key().decode() for record in records]
    assert arrived == keys if order == "strict" else sorted(arrived) == sorted(keys)


def test_the_topic_alone_decides_what_is_too_large(kafka, start_knell, cleanup):
    topic = kafka.create_topic("roomy", config={"max.message.bytes": 5_000_000})
    fire(start_knell(kafka_config(kafka, topic)), "a--T", value="x" * 3_000_000)
    [record] = cleanup.enter_context(kafka.reader(topic)).wait_for_records(1)
    assert len(json.loads(record.value())["data"]["value"]) == 3_000_000


def test_events_wait_for_a_topic_that_does_not_exist_yet(kafka, start_knell, cleanup):
    options = {"properties": {"topic.metadata.propagation.max.ms": 100}}
    knell = start_knell(kafka_config(kafka, "late", options))
    fire(knell, "a--T", "b--T")
    wait_for(lambda: "Unknown topic" in knell.log)
    cleanup.enter_context(kafka.reader(kafka.create_topic("late"))).wait_for_records(2)
    assert knell.dead() == []


def test_tls_client_certificates_and_sasl(kafka, start_knell, cleanup, tmp_path):
    cert, key = kafka.tls.issue("client")
    trust = {"ca": kafka.tls.ca}

    def sasl(mechanism, password):
        login = {"sasl.mechanism": mechanism, "sasl.username": USER, "sasl.password": password}
        return {"brokers": kafka.sasl_address, "tls": trust, "properties": login}

    cases = {
        "certificate": {"brokers": kafka.tls_address, "tls": trust | {"cert": cert, "key": key}},
        "plain": sasl("PLAIN", PASSWORD),
        "scram": sasl("SCRAM-SHA-256", PASSWORD) | {"timeout": "5s"},
        "wrong": sasl("PLAIN", "a-wrong-password") | {"timeout": "5s"},
        "untrusted": sasl("PLAIN", PASSWORD)
        | {"tls": {"ca": Authority(tmp_path).ca}, "timeout": "5s"},
    }
    topic = kafka.create_topic("guarded")
    destinations = {
        name: {"kafka": {"topic": topic, "key": name, **options}, "retry": {"give_up": "0s"}}
        for name, options in cases.items()
    }
    knell = start_knell({"routes": [{"tag": "T", "to": [*cases]}], "destinations": destinations})
    fire(knell, "a--T")
    wait_for_dead(knell, 2)
    knell.wait_until_drained()

    errors = {each["destination"]: each["last_error"] for each in knell.dead()}
    assert "Authentication failed" in errors["wrong"]
    assert "certificate verify failed" in errors["untrusted"]
    if "scram" in errors:
        assert "SCRAM needs librdkafka 2.6.1" in errors["scram"]
    delivered = {"certificate", "plain"} | ({"scram"} - errors.keys())
    records = cleanup.enter_context(kafka.reader(topic)).wait_for_records(len(delivered))
    assert {record.key().decode() for record in records} == delivered
    for password in (PASSWORD, "a-wrong-password"):
        assert password not in knell.log + json.dumps(errors)


def test_a_broker_restart_loses_nothing_and_partitions_are_javas(kafka, start_knell, cleanup):
    topic = kafka.create_topic("restarted", 7)
    keys = [f"заказ:{number}--T" for number in range(100_000)]
    # The rate keeps events flowing while the broker stops; the timeout ends within the outage.
    knell = start_knell(kafka_config(kafka, topic, {"timeout": "2s"}, rate="20000/s"))
    knell.output("pause", "out")
    fire(knell, *keys)
    wait_for(lambda: knell.status()["pending"] == len(keys))
    knell.output("resume", "out")
    wait_for(lambda: knell.status()["pending"] < 90_000, "the first to arrive")
    kafka.stop()
    wait_for(lambda: "is down" in knell.log, "knell to notice")
    assert knell.status()["pending"] > 0
    kafka.start()
    knell.wait_until_drained()

    reader = cleanup.enter_context(kafka.reader(topic, 7))
    wait_for(lambda: len({each.key() for each in reader.records()}) == len(keys), "every key")
    assert len({event["id"] for event in reader.events()}) == len(keys)
    expected = partitions_chosen_by_java(kafka, keys, 7)
    assert all(each.partition() == expected[each.key().decode()] for each in reader.records())
    assert knell.dead() == []
