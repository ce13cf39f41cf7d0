"""Retries, outages, the backlog on disk and dead letters, through a real webhook."""

import threading
import time
from collections import Counter

import pytest

from harness.knell import QUICK_RETRY, SANITIZED, webhook_config
from harness.timers import fire, fire_many
from harness.waiting import now_ms, wait_for, wait_until_ms

SCALE = 10 if SANITIZED else 1


def wait_until_down(knell):
    wait_for(lambda: "destination hook is down" in knell.log, "the outage to be noticed")


def test_a_backlog_waits_on_disk_and_arrives_whole_and_in_order(start_knell, receiver):
    receiver.stop()
    knell = start_knell(webhook_config(receiver.url, batch=500, concurrency=1))
    client, value, keys, resident_kib = knell.client(), "v" * 1000, [], []
    for wave in range(5):
        keys.extend(fire_many(client, f"{wave}", 10_000 // SCALE, value))
        wait_for(lambda: knell.status()["pending"] == len(keys))
        resident_kib.append(knell.proc_status("RssAnon"))
    if not SANITIZED:  # A sanitizer holds on to what is freed.
        assert resident_kib[-1] - resident_kib[0] < 10_000, "40 MB of events were added"

    receiver.start()
    knell.wait_until_drained()
    assert sorted(receiver.keys()) == sorted(keys)
    assert {event["data"]["value"] for event in receiver.events()} == {value}
    # Only those that found it down, as the first batch or as probes, are out of turn.
    assert receiver.keys()[-len(keys) // 2 :] == keys[-len(keys) // 2 :]


def test_a_burst_stays_within_concurrency_threads_and_descriptors(start_knell, receiver):
    count, seen = 100_000 // SCALE, []
    knell = start_knell(webhook_config(receiver.url, concurrency=4, batch=50))
    fire(knell, "warm--T")
    receiver.wait_for_key("warm--T")
    threads, descriptors = knell.proc_status("Threads"), knell.descriptor_count()

    def answer(_):
        seen.append((knell.proc_status("Threads"), knell.descriptor_count()))
        return 200

    receiver.answer = answer
    keys = fire_many(knell.client(), "k", count, at_ms=now_ms() + 1500)
    wait_for(lambda: knell.status()["timers"] == 0)
    knell.wait_until_drained()
    assert sorted(receiver.keys()[1:]) == sorted(keys)
    assert receiver.most_in_flight <= 4
    assert max(each[0] for each in seen) <= threads + 4
    assert max(each[1] for each in seen) <= descriptors + 16


def test_a_failure_is_retried_with_a_doubling_delay_and_the_same_id(start_knell, start_receiver):
    receiver = start_receiver(lambda _: 500 if len(receiver.requests) < 4 else 200)
    knell = start_knell(webhook_config(receiver.url, retry={"first": "100ms", "max": "10s"}))
    fire(knell, "a--T")
    receiver.wait_for_key("a--T")
    times = [request.received_ms for request in receiver.requests]
    gaps = [later - earlier for earlier, later in zip(times, times[1:], strict=False)]
    assert all(gap >= least for gap, least in zip(gaps, [100, 160, 320], strict=True))
    assert len({request.body for request in receiver.requests}) == 1


def test_an_outage_ends_without_waiting_out_each_events_delay(start_knell, start_receiver):
    receiver = start_receiver(lambda _: 503)
    knell = start_knell(webhook_config(receiver.url, retry={"first": "1h", "max": "1h"}))
    keys = fire_many(knell.client(), "k", 200)
    wait_until_down(knell)
    receiver.answer = lambda _: 200
    knell.wait_until_drained()
    assert sorted(receiver.keys()) == sorted(keys)
    assert len(receiver.requests) < 200 + 40, "a destination that is down only gets probes"


def test_a_failure_that_lands_after_the_outage_goes_with_its_backlog(
    start_knell, start_receiver, cleanup
):
    release = threading.Event()
    cleanup.callback(release.set)
    receiver = start_receiver(
        lambda request: (request.keys != ["slow--T"] or release.wait()) and 503
    )
    knell = start_knell(webhook_config(receiver.url, retry={"first": "1h", "max": "1h"}))
    fire(knell, "slow--T")
    receiver.wait_for_requests(1)
    fire(knell, "a--T", "b--T")
    wait_until_down(knell)
    receiver.answer = lambda _: 200
    fire(knell, "c--T")
    receiver.wait_for_events(3)
    release.set()
    receiver.wait_for_key("slow--T")


def test_events_that_keep_failing_do_not_take_the_destination_down(start_knell, start_receiver):
    receiver = start_receiver(lambda request: 503 if "bad" in request.keys[0] else 200)
    knell = start_knell(webhook_config(receiver.url, retry={"first": "1h", "max": "1h"}))
    fire(knell, "bad1--T", "bad2--T")
    wait_until_down(knell)
    for number in range(20):
        fire(knell, f"{number}--T")
        receiver.wait_for_key(f"{number}--T")
    assert knell.log.count("is down") == 1
    assert knell.status()["pending"] == 2


@pytest.mark.parametrize("limit", [{"rate": "20/s"}, {"concurrency": 1}])
def test_retries_leave_a_share_of_the_destination_to_new_events(start_knell, start_receiver, limit):
    receiver = start_receiver(
        lambda each: time.sleep(0.05) or 500 if "bad" in each.keys[0] else 200
    )
    knell = start_knell(webhook_config(receiver.url, retry={"first": "1ms", "max": "1ms"}, **limit))
    fire_many(knell.client(), "bad", 5)
    receiver.wait_for_requests(8)
    fire(knell, "good--T")
    receiver.wait_for_key("good--T")


def test_a_probe_that_outlasts_the_outage_is_retried_at_once(start_knell, start_receiver, cleanup):
    receiver, release = start_receiver(lambda _: 503), threading.Event()
    cleanup.callback(release.set)
    knell = start_knell(webhook_config(receiver.url, retry={"first": "1h", "max": "1h"}))
    fire(knell, "a--T", "b--T")
    wait_until_down(knell)
    receiver.answer = lambda each: release.wait() and 504 if each is receiver.requests[2] else 200
    fire(knell, "probe--T")
    receiver.wait_for_requests(3)
    knell.output("reload")  # It brings the next probe forward.
    receiver.wait_for_events(2)
    release.set()
    receiver.wait_for_key("probe--T")


def test_probes_wait_for_a_short_retry_after(start_knell, start_receiver):
    receiver = start_receiver(lambda _: (429, {"Retry-After": "1"}, b""))
    knell = start_knell(webhook_config(receiver.url, concurrency=1))
    fire_many(knell.client(), "k", 10)
    _, took_it_down, probe = receiver.wait_for_requests(3)[:3]
    assert probe.received_ms - took_it_down.received_ms >= 1000


@pytest.mark.parametrize("order", ["none", "key", "strict"])
@pytest.mark.parametrize("status", [500, 503])
def test_giving_up_makes_dead_letters_that_a_replay_delivers(
    start_knell, start_receiver, status, order
):
    receiver = start_receiver(lambda _: (status, {}, b"out of order"))
    retry = QUICK_RETRY | {"give_up": "100ms"}
    knell = start_knell(webhook_config(receiver.url, retry=retry, order=order))
    keys = fire_many(knell.client(), "k", 2000 if status == 503 else 4)
    wait_for(lambda: len(knell.dead()) == len(keys))  # A list shows only what is durable.
    knell.kill()
    knell.start()

    dead = knell.dead()
    assert [letter["event"]["data"]["key"] for letter in dead] == keys
    assert {(letter["reason"], letter["destination"]) for letter in dead} == {("gave up", "hook")}
    assert all(str(status) in letter["last_error"] for letter in dead)
    receiver.answer = lambda _: 200
    knell.output("dead", "replay", "--all")
    knell.wait_until_drained()
    assert sorted(event["id"] for event in receiver.events()) == sorted(each["id"] for each in dead)
    assert knell.restart().status()["dead"] == 0


@pytest.mark.parametrize("halt", ["stop", "pause"])
def test_time_stopped_or_paused_does_not_count_towards_giving_up(start_knell, start_receiver, halt):
    receiver = start_receiver(lambda _: 500)
    knell = start_knell(webhook_config(receiver.url, retry=QUICK_RETRY | {"give_up": "3s"}))
    fire(knell, "a--T")
    first_ms = receiver.wait_for_requests(2)[0].received_ms
    knell.stop() if halt == "stop" else knell.output("pause", "hook")
    wait_until_ms(first_ms + 3200)
    tried = len(receiver.requests)
    receiver.answer = lambda _: 500 if len(receiver.requests) <= tried + 2 else 200
    knell.start() if halt == "stop" else knell.output("resume", "hook")
    receiver.wait_for_key("a--T")
    assert knell.status()["dead"] == 0


def test_a_pause_and_its_backlog_survive_a_crash(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, batch=100, order="strict"))
    knell.output("pause", "hook")
    keys = fire_many(knell.client(), "k", 5000)
    wait_for(lambda: knell.status()["pending"] == len(keys))
    knell.kill()
    keys += fire_many(knell.start().client(), "later", 10)
    wait_for(lambda: knell.status()["pending"] == len(keys))
    assert receiver.requests == []
    knell.output("resume", "hook")
    knell.wait_until_drained()
    assert receiver.keys() == keys


@pytest.mark.parametrize("status", [410, 500, 502])
def test_one_bad_event_does_not_take_its_batch_with_it(start_knell, start_receiver, status):
    receiver = start_receiver(lambda request: status if "k:37--T" in request.keys else 200)
    knell = start_knell(webhook_config(receiver.url, batch=100))
    knell.output("pause", "hook")
    keys = fire_many(knell.client(), "k", 100)
    wait_for(lambda: knell.status()["pending"] == 100)
    knell.output("resume", "hook")
    receiver.wait_for_events(99)
    assert sorted(receiver.keys()) == sorted(set(keys) - {"k:37--T"})
    wait_for(lambda: knell.status()["dead" if status == 410 else "pending"] == 1)


def test_key_order_holds_back_that_key_alone_across_a_crash(start_knell, start_receiver):
    def answer(request):
        return 500 if request.events[0]["data"]["value"] == "first" else 200

    receiver = start_receiver(answer)
    knell = start_knell(webhook_config(receiver.url, order="key"))
    for value in ["first", "second", "third"]:
        fire(knell, "a--T", value=value)
    receiver.wait_for_requests(2)
    knell.kill()
    fire(knell.start(), "other--T")
    receiver.wait_for_key("other--T")
    assert receiver.keys() == ["other--T"]
    receiver.answer = lambda _: 200
    values = [event["data"]["value"] for event in receiver.wait_for_events(4)]
    assert values[1:] == ["first", "second", "third"]


def test_rate_is_never_exceeded(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, rate="100/s"))
    started_ms = now_ms()
    fire_many(knell.client(), "k", 60)
    receiver.wait_for_events(60)
    for count, request in enumerate(receiver.requests):
        assert request.received_ms - started_ms >= (count - 2) * 10


def test_a_reload_to_a_faster_rate_ends_the_wait_of_the_slower(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, rate="1/h"))
    fire(knell, "a--T", "b--T")
    receiver.wait_for_key("a--T")
    knell.configure(webhook_config(receiver.url, rate="100/s"))
    knell.output("reload")
    receiver.wait_for_key("b--T")


def test_a_destination_that_hangs_delays_no_other(start_knell, start_receiver, receiver, cleanup):
    release = threading.Event()
    slow = start_receiver(lambda _: release.wait() and 200)
    config = webhook_config(receiver.url, batch=100)
    config["destinations"]["slow"] = {"http": {"url": slow.url, "timeout": "5m"}, "batch": 100}
    config["routes"][0]["to"] = ["slow", "hook"]
    knell = start_knell(config)
    cleanup.callback(release.set)
    keys = fire_many(knell.client(), "k", 3000)
    receiver.wait_for_events(len(keys))
    assert slow.events() == []
    release.set()
    ids = [
        Counter(event["id"] for event in each.wait_for_events(3000)) for each in (slow, receiver)
    ]
    assert ids[0] == ids[1]


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_events_for_a_removed_destination_become_dead_letters(start_knell, receiver, how):
    receiver.stop()
    config = webhook_config(receiver.url, batch=100)
    knell = start_knell(config)
    keys = fire_many(knell.client(), "k", 3000)
    wait_for(lambda: knell.status()["pending"] == len(keys))
    renamed = {"new": config["destinations"]["hook"]}
    knell.configure({"routes": [{"tag": "T", "to": "new"}], "destinations": renamed})
    knell.output("reload") if how == "reload" else knell.restart()
    wait_for(lambda: knell.status()["dead"] == len(keys))
    assert knell.status()["pending"] == 0
    assert {letter["reason"] for letter in knell.dead()} == {"destination removed"}

    receiver.start()
    knell.output("dead", "replay", "--all")
    receiver.wait_for_events(len(keys))
    assert sorted(receiver.keys()) == sorted(keys)


def test_the_newest_ten_thousand_unrouted_keys_are_kept(knell, receiver):
    receiver.answer = lambda _: 410
    fire(knell, "refused--T")
    wait_for(lambda: knell.status()["dead"] == 1)
    keys = fire_many(knell.client(), "k", 10_500, tag="TYPO")
    wait_for(lambda: knell.status()["timers"] == 0 and knell.status()["dead"] == 10_001)
    kept = [letter["event"]["data"]["key"] for letter in knell.dead()]
    assert kept == ["refused--T", *keys[500:]]


def test_a_stop_finishes_what_is_in_flight_and_repeats_nothing(start_knell, start_receiver):
    receiver = start_receiver(lambda _: time.sleep(0.02) or 200)
    knell = start_knell(webhook_config(receiver.url))
    keys = fire_many(knell.client(), "k", 400)
    for count in (20, 100, 200):
        receiver.wait_for_requests(count)
        knell.restart()
    knell.wait_until_drained()
    assert sorted(receiver.keys()) == sorted(keys)


def test_a_stop_cuts_off_a_request_that_outlasts_the_timeout(start_knell, start_receiver, cleanup):
    release = threading.Event()
    cleanup.callback(release.set)
    receiver = start_receiver(lambda _: (len(receiver.requests) > 1 or release.wait()) and 200)
    config = webhook_config(receiver.url, http={"timeout": "5m"}) | {"shutdown_timeout": "100ms"}
    knell = start_knell(config)
    fire(knell, "a--T")
    receiver.wait_for_requests(1)
    knell.restart()
    first, second = receiver.wait_for_requests(2)
    assert first.body == second.body
