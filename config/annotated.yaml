# Every option of knell, with its default unless a comment says otherwise. Copy the parts that you
# need. docs/configuration.md has the rules; `knell check -c FILE` names each mistake.
#
# ${NAME} is an environment variable that must be set, ${NAME:-text} has a default, and ${NAME:-}
# leaves the option out when the variable is unset. A secret can also come from a file: write
# password_file, token_file, secret_file or url_file.

data_dir: ./data          # Required. Relative paths start at this file's folder.
history: 64MiB            # How much to keep of what became of each key, for `knell inspect`.
shutdown_timeout: 20s     # How long a stop waits for deliveries in flight.
log_level: info           # debug, info, warning or error.
log_format: text          # text or json.

# The embedded keyspace. When this section is absent, it is on unless there is a redis section.
keyspace:
  listen: 127.0.0.1:6399            # host:port, or unix:PATH.
  password: ${KNELL_PASSWORD:-}     # Required when listen is not a loopback address.
  prefix: ""                        # What the client library puts before keys.
  max_memory: 1GiB                  # Default: three quarters of the cgroup's or machine's memory.

# Redis or Valkey servers to watch, by name. Default: none.
redis:
  shop:
    url: redis://127.0.0.1:6379     # Required. rediss:// for TLS; a list for a cluster's seeds.
    username: ${REDIS_USERNAME:-}
    password: ${REDIS_PASSWORD:-}
    group: checkout                 # Required. One replica of a group delivers each event;
                                    # false is for an instance on its own.
    group_memory: 256MiB            # Default: a tenth of Redis' maxmemory, else 256MiB.
    prefix: laravel_database_       # Default: none. Neither match nor an event's name holds it.
    track: true                     # false only forwards notifications, as they come.
    configure: true                 # Adds the notify-keyspace-events flags that knell needs.
    timeout: 5s
  sessions:
    url: [rediss://sentinel-1:26379, rediss://sentinel-2:26379]
    sentinel: mymaster              # With this, url lists the sentinels.
    sentinel_username: ${SENTINEL_USERNAME:-}
    sentinel_password: ${SENTINEL_PASSWORD:-}
    group: false
    tls:                            # Also under http, kafka and a redis destination.
      ca: ${CA_FILE:-}              # Default: the system's certificates.
      cert: ${CLIENT_CERT_FILE:-}
      key: ${CLIENT_KEY_FILE:-}

admin:
  listen: 127.0.0.1:9399
  token: ${KNELL_TOKEN:-}           # Without one, only health and metrics are served off loopback.

# The first route whose every condition holds takes the event.
routes:
  - match: "test:*"                 # A Redis glob. A route needs tag, match or both.
    to: none                        # Discards.
  - name: orders                    # Default: the tag, else the pattern.
    tag: ORDER                      # Takes order:42--ORDER. One, or a list.
    from: [keyspace, shop]          # Default: every source.
    db: 0                           # Default: all.
    events: [expired]               # Names of notifications, or changed, removed or gap.
    value: true                     # Default: true for expiries, false for other events.
    presumed: deliver               # hold makes dead letters of expiries that Redis never confirmed.
    to: [app, audit]                # Required. One, or a list.
  - tag: CART
    to: legacy-json
  - tag: REMINDER
    to: legacy-form
  - tag: [REPORT, EXPORT]
    to: [script, jobs]
  - match: "session:*"
    from: sessions
    events: [removed, gap]
    to: console

# Each destination has exactly one of http, kafka, exec, redis and log.
destinations:
  app:
    http:
      url: http://127.0.0.1:8080/hooks/knell
      secret: ${WEBHOOK_SECRET:-}   # Signs each request; `knell secret` makes one. A list rotates.
      timeout: 15s
    concurrency: 16                 # Requests, runs or batches in flight at once.
    retry:
      first: 1s                     # The wait doubles after each failure,
      max: 10m                      # up to this,
      give_up: 72h                  # until the event becomes a dead letter.
    batch: 1                        # The default is 1000 for kafka, redis and log.
    rate: unlimited                 # Or events per second, minute or hour: 100/s, 30/m, 500/h.
    order: none                     # key: one event per key in flight. strict: one request in all.

  # Endpoints that exist already get the request that they expect.
  legacy-json:
    http:
      url: "http://127.0.0.1:8080/carts/{{name}}"
      method: PUT                   # Default: POST.
      headers:
        X-Api-Key: ${API_KEY:-}
      body: {cart: "{{name}}", abandoned: true}
  legacy-form:
    http:
      url: http://127.0.0.1:8080/remind.php
      form: {user: "{{name}}", text: "{{value}}"}

  audit:
    kafka:
      brokers: 127.0.0.1:9092       # Required. One, or a list.
      topic: expirations            # Required.
      key: "{{name}}"               # Default: the key's text.
      timeout: 30s
      properties: {compression.type: lz4}   # For librdkafka. Default: none.

  script:
    exec:
      command: [tee, -a, expired.jsonl]     # Required. No shell; events come on standard input.
      dir: .
      timeout: 60s
      env: {DB_URL: "${DB_URL:-}"}

  jobs:
    redis:                          # Also takes a watched server's credentials, sentinel and tls.
      url: redis://127.0.0.1:6379
      stream: due                   # For XREADGROUP workers.
  queue:
    redis:
      url: redis://127.0.0.1:6379
      list: due-jobs                # For BLPOP workers.

  console:
    log: {}                         # One event a line on standard output.
