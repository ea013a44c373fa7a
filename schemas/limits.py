"""Stated limits. Input past one of them is refused at the door, and a statement past one is suspended.

The reference for users is docs/limits.md.
"""

MIB = 1 << 20

MAX_BODY_BYTES = 16 * MIB  # also after gzip
MAX_EVENT_BYTES = MIB
MAX_EVENT_DEPTH = 64
MAX_KEY_BYTES = 4096  # a stream's, group's or join's key
MAX_ROW_BYTES = MIB  # a result row, as JSON
MAX_RECORD_BYTES = 8 * MIB  # `max.message.bytes` of every topic
MAX_EPL_CHARS = 65_536
MAX_EXPRESSION_DEPTH = 50
MAX_JOINED_STREAMS = 8
MAX_GROUPING_LEVELS = 64  # that rollup, cube and grouping sets give
MAX_LOOK_BACK = 10_000  # the events that prev and prior may go back
MAX_SUBQUERIES = 16  # of one statement
MAX_PATTERN_TERMS = 100  # of a pattern, or of match_recognize's with its counted repeats written out
MAX_PATTERN_FANOUT = 10_000  # the matches of `every` and combinations of `and` that one event sets off
MAX_MATCH_BYTES = 2 * MIB  # of the events of one partial match, or of one key under match_recognize
MAX_OPEN_MATCHES = 2000  # of one key under match_recognize
MAX_MATCH_LOOK_BACK = 1000  # of prev under match_recognize
MAX_STATE_BYTES = 32 * 1024 * MIB  # of one statement on one partition, unless a flag of the worker says otherwise
MAX_STATE_RECORD_BYTES = 7 * MIB  # of one group, which has to fit a Kafka record
# Of one operator in one step.
MAX_STEP_LOOKS = 50_000_000
MAX_STEP_ROWS = 1_000_000
MAX_STEP_BYTES = 256 * MIB
KEPT_SUSPENSIONS = 10  # the ended ones that a query remembers
DEFAULT_GAUGES = 1000  # series of one query, under `gauges: true`
MAX_GAUGES = 10_000
MAX_LABEL_CHARS = 256  # of a gauge's group or column
MAX_PARTITIONS = 256
MAX_TIME_MS = (1 << 42) - 1  # the year 2109

# Apps, streams and queries. Names become parts of topic names, where Kafka confuses "." with "_".
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,79}"
CHANNEL_PATTERN = r"[A-Za-z0-9-]{1,16}"

RETRY_MEMORY_MS = 24 * 3600 * 1000  # how long a repeated batch is recognised

MAX_BATCH_EVENTS = 500_000  # in one request
MAX_CLOUDEVENTS = 10_000  # in one batch, as each is remembered by itself
MAX_STREAMS = 10_000  # of one app
MAX_QUERIES = 2000  # of one app, with those that wait for Norikra's fields
MAX_STREAM_FIELDS = 1000  # that are declared; events may have more
MAX_KEY_RATE = 50_000  # requests a second on one gateway, unless its flag says otherwise
MAX_CHANNELS = 1000  # of one app
EVENT_API_BATCH = 50  # PredictionIO's limit, which a flag of the gateway raises
MAX_SEARCHED_BYTES = 64 * MIB  # of the events topic, for a sample of one stream
MAX_SEARCHED_RECORDS = 50_000
ROUTING_LEASE_MS = 1000  # how old the view of the catalog that a gateway routes on may be

MAX_AHEAD_MS = 3600 * 1000  # how far in the future the time of a user's event may be
MAX_ONNX_BYTES = 4 * MIB
MAX_CHANGE_BYTES = 7 * MIB  # of the entries that one change to the catalog puts
MAX_BATCH_CLIENTS = 100  # of one request to `POST /event`
MAX_BID_BYTES = MIB // 4
DEFAULT_TMAX_MS = 100
MAX_TMAX_MS = 5000  # a longer deadline is cut to this
MAX_IMPRESSIONS = 100  # of one bid request
DISCOVERED_ITEMS = 20  # of an array that get rules, unless the user chooses
MAX_SCORING_ENTRIES = 1000  # of each kind, in one app
MAX_FORMULA_CHARS = 32_768  # of an app's derived aggregates and triggers together
MAX_CASE_BRANCHES = 100  # in one of them
MAX_WINDOW_PARTS = 1000  # the events of a count window, and the panes of a sliding time window
MAX_KEPT_CHARS = 1024  # of a text that a profile keeps
MAX_PROFILE_BYTES = 4 * MIB  # as its aggregates could make it at the worst
OUTCOME_MEMORY_MS = 60_000  # how long the scores of a request's events can be read

MAX_NORIKRA_BODY_BYTES = 32 * MIB  # its command line sends 10,000 events at a time, whatever their size
MAX_NORIKRA_VALUES = 5_000_000  # in one request, where a map or an array counts for 4
MAX_NORIKRA_NAME_CHARS = 1024  # of a target, query or group
MAX_TARGET_FIELDS = 1000  # that are recorded; events may have more
MAX_FIELD_NAME_CHARS = 256  # likewise
