"""Webhooks: what is sent, and what each answer means."""

import base64
import email.utils
import json
import socket
import threading
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.delivering import HOSTILE_TEXTS, numbered_keys, wait_for_dead
from harness.knell import SECRET, webhook_config
from harness.timers import fire
from harness.waiting import PATIENCE_S, now_ms, wait_for

OTHER_SECRET = "whsec_" + base64.b64encode(b"the secret that comes next....").decode()
ONE_TRY = {"give_up": "0s"}


def answers(*first):
    """Gives these answers in turn, and then 200."""
    rest = iter(first)
    return lambda request: next(rest, 200)


def test_a_webhook_is_a_signed_cloudevent_on_a_connection_that_stays(knell, receiver):
    for count, key in enumerate(numbered_keys(3), 1):
        fire(knell, key, value='{"sku":7}')
        receiver.wait_for_events(count)
        knell.wait_until_drained()
    for request in receiver.requests:
        event = Webhook(SECRET).verify(request.body, request.headers)
        assert (request.method, request.path) == ("POST", "/hook")
        assert request.headers["content-type"] == "application/cloudevents+json"
        assert request.headers["webhook-id"] == event["id"]
        assert event["data"]["value"] == '{"sku":7}'
    assert len({request.connection for request in receiver.requests}) == 1


def test_during_rotation_either_secret_verifies(start_knell, receiver):
    fire(start_knell(webhook_config(receiver.url, {"secret": [OTHER_SECRET, SECRET]})), "a--T")
    [request] = receiver.wait_for_requests(1)
    for secret in (SECRET, OTHER_SECRET):
        Webhook(secret).verify(request.body, request.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook("whsec_" + "A" * 32).verify(request.body, request.headers)


def test_without_a_secret_the_id_and_time_are_still_sent(start_knell, receiver):
    config = webhook_config(receiver.url)
    del config["destinations"]["hook"]["http"]["secret"]
    before_s = now_ms() // 1000
    fire(start_knell(config), "a--T")
    [request] = receiver.wait_for_requests(1)
    assert request.headers["webhook-id"] == request.events[0]["id"]
    assert before_s <= int(request.headers["webhook-timestamp"]) <= request.received_ms // 1000
    assert "webhook-signature" not in request.headers


def test_a_batch_is_always_an_array_and_its_id_names_its_events(start_knell, start_receiver):
    receiver = start_receiver(answers((503, {"Retry-After": "1"}, b"")))
    knell = start_knell(webhook_config(receiver.url, batch=10))
    knell.output("pause", "hook")
    fire(knell, *numbered_keys(3))
    wait_for(lambda: knell.status()["pending"] == 3)
    knell.output("resume", "hook")
    receiver.wait_for_events(3)
    fire(knell, "alone--T")
    receiver.wait_for_key("alone--T")

    ids = {}
    for request in receiver.requests:
        assert isinstance(Webhook(SECRET).verify(request.body, request.headers), list)
        assert request.headers["content-type"] == "application/cloudevents-batch+json"
        ids.setdefault(frozenset(request.keys), set()).add(request.headers["webhook-id"])
    assert receiver.requests[0].keys == numbered_keys(3)
    assert all(len(each) == 1 for each in ids.values())
    assert len(set.union(*ids.values())) == len(ids) > 1


def test_retry_after_is_honoured_in_seconds_and_as_a_date(start_knell, start_receiver):
    date_s = now_ms() // 1000 + 3
    asked = {
        "seconds--T": "3",
        "date--T": email.utils.formatdate(date_s, usegmt=True),
        "forever--T": "999999999",
        "rubbish--T": "90 apples",
    }
    tries = {key: [] for key in asked}

    def answer(request):
        [key] = request.keys
        tries[key].append(request.received_ms)
        return (429, {"Retry-After": asked[key]}, b"") if len(tries[key]) == 1 else 200

    receiver = start_receiver(answer)
    config = webhook_config(receiver.url)
    # A destination each, as a 429 for several events would take a shared one down.
    config["routes"] = [{"match": key, "to": key} for key in asked]
    config["destinations"] = {key: dict(config["destinations"]["hook"]) for key in asked}
    knell = start_knell(config)
    fire(knell, *asked)
    receiver.wait_for_events(3)

    assert tries["seconds--T"][1] - tries["seconds--T"][0] >= 3000
    assert tries["date--T"][1] >= date_s * 1000
    assert len(tries["rubbish--T"]) == 2
    assert len(tries["forever--T"]) == 1
    assert "trying again in 3600.0 s" in knell.log


def test_a_redirect_is_a_failure_that_names_its_target(start_knell, start_receiver, receiver):
    mover = start_receiver(lambda request: (301, {"Location": receiver.url}, b"Moved\r\n away"))
    knell = start_knell(webhook_config(mover.url, retry=ONE_TRY))
    fire(knell, "a--T")
    [letter] = wait_for_dead(knell)
    assert letter["last_error"] == (
        f"HTTP 301, Location: {receiver.url} (redirects are not followed): Moved away"
    )
    assert receiver.requests == []


def test_only_2xx_delivers_and_410_is_final(start_knell, start_receiver):
    seen = set()

    def answer(request):
        [key] = request.keys
        first = key not in seen
        seen.add(key)
        return int(key[:3]) if first else 200

    receiver = start_receiver(answer)
    knell = start_knell(webhook_config(receiver.url))
    tries = {202: 1, 204: 1, 410: 1, 304: 2, 400: 2, 404: 2, 500: 2, 503: 2}
    fire(knell, *(f"{status}--T" for status in tries))
    [letter] = wait_for_dead(knell)
    knell.wait_until_drained()
    assert (letter["event"]["subject"], letter["reason"]) == ("410--T", "rejected")
    keys = [request.keys[0] for request in receiver.requests]
    assert {status: keys.count(f"{status}--T") for status in tries} == tries


def test_a_large_body_does_not_wait_for_100_continue(knell, receiver):
    value = "x" * (2 << 20)
    fire(knell, "a--T", value=value)
    [request] = receiver.wait_for_requests(1)
    assert "expect" not in request.headers
    assert Webhook(SECRET).verify(request.body, request.headers)["data"]["value"] == value


def test_errors_show_no_secret_even_when_the_receiver_echoes_them(start_knell, start_receiver):
    def echo(request):
        told = [request.path, request.headers["authorization"], request.headers["x-token"], SECRET]
        location = f"https://me:pass-word@localhost{request.path}"
        return 307, {"Location": location}, " ".join([*told, "\x1b[2J"]).encode()

    receiver = start_receiver(echo)
    url = receiver.url.replace("//", "//me:pass-word@") + "?token=query-token"
    headers = {"X-Token": "Bearer header-token"}
    knell = start_knell(webhook_config(url, {"headers": headers}, retry=ONE_TRY))
    fire(knell, "a--T")
    [letter] = wait_for_dead(knell)
    basic = base64.b64encode(b"me:pass-word").decode()
    assert receiver.requests[0].headers["authorization"] == f"Basic {basic}"
    assert letter["last_error"] == (
        "HTTP 307, Location: https://localhost/hook?*** (redirects are not followed): "
        "/hook*** Basic *** *** whsec_*** \\x1B[2J"
    )
    receiver.stop()
    fire(knell, "b--T")
    shown = json.dumps([wait_for_dead(knell, 2), knell.status(), knell.log])
    assert "Connection refused" in shown
    for secret in ("pass-word", "query-token", "header-token", basic, SECRET[6:]):
        assert secret not in shown


def test_proxy_variables_are_ignored(start_knell, start_receiver, receiver):
    proxy = start_receiver()
    env = dict.fromkeys(["http_proxy", "ALL_PROXY"], f"http://127.0.0.1:{proxy.port}")
    fire(start_knell(webhook_config(receiver.url), env=env | {"no_proxy": ""}), "a--T")
    receiver.wait_for_key("a--T")
    assert proxy.requests == []


def test_a_silent_receiver_costs_a_timeout_and_does_not_hold_up_a_stop(start_knell, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
    knell = start_knell(webhook_config(url, {"timeout": "100ms"}, retry=ONE_TRY))
    fire(knell, "a--T")
    assert wait_for_dead(knell)[0]["last_error"].startswith("timeout")

    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
    knell.configure(webhook_config(url, {"timeout": "1h"}) | {"shutdown_timeout": "50ms"})
    knell.restart()
    fire(knell, "b--T")
    cleanup.enter_context(silent.accept()[0])
    assert knell.restart().status()["pending"] == 1


def test_a_slow_connection_is_used_after_one_that_timed_out(start_knell, cleanup):
    """While the listener's queue is full, a connection waits a second for its next try."""
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    listener.settimeout(PATIENCE_S)
    port = listener.getsockname()[1]
    cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
    knell = start_knell(webhook_config(f"http://127.0.0.1:{port}/", {"timeout": "1900ms"}))
    fire(knell, "a--T")
    wait_for(lambda: "timeout" in knell.log)
    syn_sent = f":{port:04X} 02 "
    wait_for(lambda: syn_sent in Path("/proc/net/tcp").read_text(), "the second attempt")

    listener.accept()[0].close()
    with listener.accept()[0] as connection:
        assert connection.recv(4) == b"POST"
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        knell.wait_until_drained()


def test_an_answer_that_never_ends_is_cut_off_and_its_status_counts(start_knell, cleanup):
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    knell = start_knell(
        webhook_config(f"http://127.0.0.1:{server.getsockname()[1]}/", {"timeout": "1h"})
    )
    fire(knell, "a--T")
    with server.accept()[0] as connection, pytest.raises(ConnectionError):
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(1000):
            connection.sendall(b"x" * (1 << 20))
    knell.wait_until_drained()
    assert knell.dead() == []


def test_requests_are_concurrent_from_the_first_on(start_knell, start_receiver):
    """More than the few that the worker polls, and the many for which it uses epoll."""
    for concurrency in (4, 80):
        together = threading.Barrier(concurrency, timeout=30)
        receiver = start_receiver(lambda request, together=together: together.wait() * 0 + 200)
        knell = start_knell(webhook_config(receiver.url, concurrency=concurrency))
        fire(knell, *numbered_keys(concurrency * 2))
        receiver.wait_for_events(concurrency * 2)
        assert len({request.connection for request in receiver.requests}) == concurrency


def fire_hostile_texts(knell, receiver):
    """Each text as a key's name and as its value. Returns each with its request."""
    for text in HOSTILE_TEXTS:
        fire(knell, f"{text}--T", value=text)
    return zip(HOSTILE_TEXTS, receiver.wait_for_requests(len(HOSTILE_TEXTS)), strict=True)


def test_placeholders_stay_data_in_the_path_query_headers_and_json(start_knell, receiver):
    http = {
        "method": "PUT",
        "headers": {"X-Name": "{{name}}", "X-Both": "db {{ db }}, <{{value}}>"},
        "body": {"order": {"id": "{{name}}", "say": ['"{{value}}"', 1.5, True, None, "7"]}},
    }
    url = receiver.url + "/{{name}}/close?v={{value}}&tag={{tag}}"
    knell = start_knell(webhook_config(url, http, order="strict"))
    for text, request in fire_hostile_texts(knell, receiver):
        path, query = request.path.split("?")
        segments = path.split("/")
        assert [unquote(each) for each in segments] == ["", "hook", text, "close"]
        assert not {".", ".."} & set(segments)
        assert parse_qsl(query, keep_blank_values=True) == [("v", text), ("tag", "T")]
        assert unquote(request.headers["x-name"]) == text
        assert unquote(request.headers["x-both"]) == f"db 0, <{text}>"
        assert "x-injected" not in request.headers
        assert (request.method, request.headers["content-type"]) == ("PUT", "application/json")
        assert Webhook(SECRET).verify(request.body, request.headers) == {
            "order": {"id": text, "say": [f'"{text}"', 1.5, True, None, "7"]}
        }


def test_placeholders_stay_data_in_a_form(start_knell, receiver):
    form = {"a&b": "=&{{value}}", "key": "{{key}}"}
    knell = start_knell(webhook_config(receiver.url, {"form": form}, order="strict"))
    for text, request in fire_hostile_texts(knell, receiver):
        assert request.headers["content-type"] == "application/x-www-form-urlencoded"
        assert parse_qsl(request.body.decode()) == [("a&b", f"=&{text}"), ("key", f"{text}--T")]


def test_a_get_carries_the_event_in_its_url_alone(start_knell, receiver):
    url = receiver.url + "/é?é={{id}},{{type}},{{deadline_ms}},{{key}}"
    knell = start_knell(webhook_config(url, {"method": "get"}))
    knell.client().set(b"\xff--T", "v", pxat=1234)
    [request] = receiver.wait_for_requests(1)
    identifier = request.headers["webhook-id"]
    assert request.path.lower() == (
        f"/hook/%c3%a9?%c3%a9={identifier},knell.key.expired,1234,%ff--t"
    )
    assert (request.method, request.body) == ("GET", b"")
    assert "content-type" not in request.headers


def test_a_batch_of_own_bodies_is_an_array_under_the_given_content_type(start_knell, receiver):
    http = {"body": {"id": "{{name}}"}, "headers": {"content-type": "text/json"}}
    fire(start_knell(webhook_config(receiver.url, http, batch=5)), "a--T")
    [request] = receiver.wait_for_requests(1)
    assert (request.body, request.headers["content-type"]) == (b'[{"id":"a"}]', "text/json")


def test_a_value_too_large_for_a_header_is_a_dead_letter(start_knell, receiver):
    knell = start_knell(webhook_config(receiver.url, {"headers": {"X-Value": "{{value}}"}}))
    fire(knell, "large--T", value="x" * (1 << 20))
    fire(knell, "small--T")
    receiver.wait_for_key("small--T")
    [letter] = wait_for_dead(knell)
    assert "the URL and headers would take" in letter["last_error"]
