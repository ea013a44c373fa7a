"""Three Kafka nodes as one cluster. Each has a second address, behind a proxy that can fail."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource

from services.local_kafka import LocalKafka
from services.ports import LOOPBACK, free_ports
from tests.chaos.proxy import Proxy

NODES = (1, 2, 3)
TRANSACTIONS = "__transaction_state"
GROUPS = "__consumer_offsets"
IDLE_PRODUCER_SECONDS = 20  # after which Kafka forgets a transactional id

_SMALL_JVM = ("-Xmx320m", "-XX:TieredStopAtLevel=1")
_SETTINGS = {
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PROXIED:PLAINTEXT",
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.state.log.num.partitions": "1",  # so that one node coordinates every transaction
    "transactional.id.expiration.ms": str(IDLE_PRODUCER_SECONDS * 1000),
    "transaction.remove.expired.transaction.cleanup.interval.ms": "1000",
    "broker.session.timeout.ms": "5000",
    "controller.quorum.fetch.timeout.ms": "4000",
    "replica.fetch.backoff.ms": "200",
    "leader.imbalance.check.interval.seconds": "20",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    "log.cleaner.backoff.ms": "2000",
    "log.index.size.max.bytes": str(1 << 18),
    "num.network.threads": "1",
    "num.io.threads": "2",
}


class Brokers:
    def __init__(self, folder):
        ports = iter(free_ports(4 * len(NODES)))
        direct, controller, hidden, proxied = ({node: next(ports) for node in NODES} for _ in range(4))
        self.bootstrap = ",".join(f"{LOOPBACK}:{port}" for port in direct.values())
        self.proxied_bootstrap = ",".join(f"{LOOPBACK}:{port}" for port in proxied.values())
        self.proxy = Proxy({proxied[node]: hidden[node] for node in NODES})
        self.nodes = {}
        cluster = uuid.uuid4()
        for node in NODES:
            listeners = f"PLAINTEXT://{LOOPBACK}:{direct[node]},CONTROLLER://{LOOPBACK}:{controller[node]}"
            settings = _SETTINGS | {
                "node.id": str(node),
                "listeners": f"{listeners},PROXIED://{LOOPBACK}:{hidden[node]}",
                "advertised.listeners": f"{listeners},PROXIED://{LOOPBACK}:{proxied[node]}",
                "controller.quorum.voters": ",".join(f"{each}@{LOOPBACK}:{controller[each]}" for each in NODES),
            }
            self.nodes[node] = LocalKafka(
                folder / f"kafka-{node}", direct[node], settings, cluster=cluster, jvm_flags=_SMALL_JVM
            )

    def __enter__(self):
        try:
            with ThreadPoolExecutor(len(NODES)) as threads:  # none starts without a quorum
                list(threads.map(LocalKafka.start, self.nodes.values()))
        except BaseException:
            self.__exit__()
            raise
        self._admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        return self

    def __exit__(self, *_):
        self.proxy.close()
        for node in self.nodes.values():
            node.stop(patience=0)

    @contextmanager
    def without(self, node, patience=0):
        self.nodes[node].stop(patience)
        yield
        self.nodes[node].start()

    def leader_of(self, topic):
        return self._topics()[topic].partitions[0].leader

    def in_sync(self):
        with suppress(KafkaException):
            partitions = [each for topic in self._topics().values() for each in topic.partitions.values()]
            return all(len(each.isrs) == len(NODES) and each.leader in NODES for each in partitions)
        return False

    def replication(self, prefix):
        """For each topic: its replicas, and how many of them must be in sync."""
        topics = {name: topic for name, topic in self._topics().items() if name.startswith(f"{prefix}.")}
        configs = self._admin.describe_configs([ConfigResource("topic", name) for name in topics])
        return {
            resource.name: (
                min(len(partition.replicas) for partition in topics[resource.name].partitions.values()),
                int(config.result()["min.insync.replicas"].value),
            )
            for resource, config in configs.items()
        }

    def _topics(self):
        return self._admin.list_topics(timeout=10).topics
