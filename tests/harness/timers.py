"""Setting timers in the embedded keyspace, quickly."""

from harness.waiting import now_ms

_CHUNK = 2000


def set_all(client, keys, value, at_ms):
    """Speaks the protocol itself, since redis-py's pipelines would take longer than knell."""
    value = value if isinstance(value, bytes) else value.encode()
    tail = b"$%d\r\n%b\r\n$4\r\nPXAT\r\n$%d\r\n%d\r\n" % (len(value), value, len(str(at_ms)), at_ms)
    connection = client.connection_pool.get_connection()
    try:
        for start in range(0, len(keys), _CHUNK):
            chunk = [key.encode() for key in keys[start : start + _CHUNK]]
            commands = (b"*5\r\n$3\r\nSET\r\n$%d\r\n%b\r\n%b" % (len(k), k, tail) for k in chunk)
            connection.send_packed_command([b"".join(commands)])
            for _ in chunk:
                assert connection.read_response() == b"OK"
    finally:
        client.connection_pool.release(connection)


def fire(knell, *keys, value="v"):
    """Sets keys that are due at once."""
    with knell.client() as client:
        set_all(client, keys, value, now_ms())


def fire_many(client, name, count, value="x", at_ms=None, tag="T"):
    """Sets keys with one deadline, now by default, and returns them in the order of firing."""
    keys = [f"{name}:{number}--{tag}" for number in range(count)]
    set_all(client, keys, value, at_ms or now_ms())
    return keys
