"""A worker's settings, and the Faust app that they give."""

from dataclasses import dataclass
from pathlib import Path

from processors.runtime.credentials import faust_credentials
from processors.runtime.faust_hooks import App
from processors.runtime.feed import Feed
from schemas.cluster import Cluster
from schemas.reads import WORKER_CLIENT_ID

# Workers learn of a rebalance from their heartbeats, and all partitions wait for the last of them.
_HEARTBEAT_S = 0.2
# When a former leader refuses to look up an offset, aiokafka asks it again and fetches nothing, until this has passed.
_METADATA_AGE_MS = 2000


@dataclass(frozen=True)
class Settings:
    cluster: Cluster
    partitions: int
    data_dir: Path
    url: str  # where others reach this worker
    commit_interval_ms: int
    session_timeout_ms: int
    standby_replicas: int
    max_state_bytes: int


def faust_app(settings: Settings, feed: Feed) -> App:
    session_s = settings.session_timeout_ms / 1000
    return App(
        settings.cluster.topics.worker_group,
        feed,
        settings.partitions,
        settings.data_dir,
        broker=[f"kafka://{server.strip()}" for server in settings.cluster.bootstrap.split(",")],
        broker_credentials=faust_credentials(settings.cluster.security),
        canonical_url=settings.url,
        broker_client_id=WORKER_CLIENT_ID + settings.url,
        broker_session_timeout=session_s,
        broker_heartbeat_interval=min(_HEARTBEAT_S, session_s / 4),
        broker_request_timeout=max(90.0, session_s),
        consumer_auto_offset_reset="earliest",
        consumer_metadata_max_age_ms=_METADATA_AGE_MS,
        stream_buffer_maxsize=16,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
