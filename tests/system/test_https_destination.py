"""Webhooks over TLS: whom knell trusts, how it proves itself, and HTTP/2 against nginx."""

import socket
import subprocess
import threading

import pytest
from standardwebhooks import Webhook

from harness.certificates import Authority
from harness.delivering import numbered_keys, wait_for_dead
from harness.knell import SECRET, webhook_config
from harness.ports import free_port, is_listening
from harness.timers import fire
from harness.waiting import wait_for

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    access_log off; client_max_body_size 0; keepalive_requests %(requests)d;
    server {
        listen 127.0.0.1:%(port)d ssl http2;
        ssl_certificate %(cert)s; ssl_certificate_key %(key)s;
        location / {
            proxy_set_header X-Protocol $server_protocol;
            proxy_set_header X-Connection $connection;
            proxy_pass http://127.0.0.1:%(behind)d;
        }
    }
}
"""


@pytest.fixture
def start_nginx(tmp_path, cleanup, authority, receiver):
    """Speaks HTTP/2 in front of `receiver`, and ends a connection after so many requests."""

    def start(requests):
        cert, key = authority.issue("nginx")
        port = free_port()
        values = dict(port=port, cert=cert, key=key, behind=receiver.port, requests=requests)
        (tmp_path / "nginx.conf").write_text(NGINX % values)
        command = ["/usr/sbin/nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)
        wait_for(lambda: is_listening(port), "nginx")
        return f"https://localhost:{port}/hook"

    return start


def test_only_a_trusted_server_that_accepts_our_certificate_gets_events(
    tmp_path, authority, start_knell, start_receiver
):
    stranger = Authority(tmp_path, "stranger")
    cert, key = authority.issue("client")
    private = {"ca": authority.ca}
    # Each with its server, knell's settings, and words of the error.
    cases = {
        "private": (authority.server_context(), private, None),
        "mutual": (
            authority.server_context(require_client=True),
            private | {"cert": cert, "key": key},
            None,
        ),
        "system": (authority.server_context(), None, "certificate problem"),
        "stranger": (stranger.server_context(), private, "certificate problem"),
        "misnamed": (authority.server_context("DNS:other.test"), private, "subject name"),
        "anonymous": (authority.server_context(require_client=True), private, ""),
    }
    receivers = {name: start_receiver(tls=server) for name, (server, _, _) in cases.items()}
    destinations = {
        name: {
            "http": {"url": receivers[name].url} | ({"tls": tls} if tls else {}),
            "retry": {"give_up": "0s"},
        }
        for name, (_, tls, _) in cases.items()
    }
    knell = start_knell({"routes": [{"tag": "T", "to": [*cases]}], "destinations": destinations})
    fire(knell, "a--T")
    errors = {each["destination"]: each["last_error"] for each in wait_for_dead(knell, 4)}
    knell.wait_until_drained()
    for name, (_, _, words) in cases.items():
        assert len(receivers[name].requests) == (words is None)
        assert name not in errors if words is None else words in errors[name]


def test_a_server_without_http2_still_gets_concurrent_requests(
    authority, start_knell, start_receiver
):
    together = threading.Barrier(4, timeout=30)
    receiver = start_receiver(lambda _: together.wait() * 0 + 200, authority.server_context())
    knell = start_knell(webhook_config(receiver.url, {"tls": {"ca": authority.ca}}, concurrency=4))
    fire(knell, *numbered_keys(8))
    receiver.wait_for_events(8)
    assert len(receiver.requests) == 8


def test_http2_carries_a_burst_on_one_connection(start_nginx, authority, start_knell, receiver):
    tls = {"tls": {"ca": authority.ca}}
    knell = start_knell(webhook_config(start_nginx(1000), tls, concurrency=15))  # One thread.
    fire(knell, "first--T")
    receiver.wait_for_events(1)
    fire(knell, *numbered_keys(60))
    fire(knell, "large--T", "larger--T", value="x" * (2 << 20))
    receiver.wait_for_events(63)
    for request in receiver.requests:
        Webhook(SECRET).verify(request.body, request.headers)
    seen = {
        (each.headers["x-protocol"], each.headers["x-connection"]) for each in receiver.requests
    }
    assert [protocol for protocol, _ in seen] == ["HTTP/2.0"]


def test_an_http2_server_that_ends_connections_gets_every_event(
    start_nginx, authority, start_knell, receiver
):
    knell = start_knell(webhook_config(start_nginx(40), {"tls": {"ca": authority.ca}}))
    keys = numbered_keys(200)
    fire(knell, *keys)
    wait_for(lambda: set(receiver.keys()) == set(keys), "every event")


def test_a_handshake_that_hangs_is_not_blamed_on_the_name(start_knell, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"https://127.0.0.1:{silent.getsockname()[1]}/"
    retry = {"give_up": "0s"}
    knell = start_knell(webhook_config(url, {"timeout": "100ms"}, retry=retry))
    fire(knell, *numbered_keys(8))
    for letter in wait_for_dead(knell, 8):
        assert letter["last_error"].startswith("timeout")
        assert "resolve" not in letter["last_error"]
