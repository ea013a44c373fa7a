"""Which of their own topics an installation's apps need."""

from schemas.activity import SCORING_STREAMS
from schemas.catalog import Catalog
from schemas.cluster import Cluster
from schemas.event_store import STORE_STREAMS
from schemas.scoring import Scoring
from schemas.topics import Topics
from services.archive.layout import apps_in, streams_of
from services.archive.store import Store
from services.kafka_admin import ensure_app_topics, ensure_entities_topic, ensure_scores_topic


class Outputs:
    def __init__(self, catalog: Catalog, store: Store) -> None:
        """The archive may hold apps that are younger than the catalog."""
        streams = {name: set(streams_of(store, name)) for name in {*catalog.apps, *apps_in(store)}}
        apps = {name: catalog.app(name) for name in streams}
        self._queries = {name: {*app.queries, *app.norikra.subscriptions} for name, app in apps.items()}
        self._stored = [name for name in apps if streams[name].intersection(STORE_STREAMS)]
        self._scored = [
            name
            for name, app in apps.items()
            if app.scoring != Scoring() or streams[name].intersection(SCORING_STREAMS)
        ]

    def ensure(self, cluster: Cluster, partitions: int) -> None:
        for app, queries in self._queries.items():
            ensure_app_topics(cluster, partitions, app, queries)
        for app in self._stored:
            ensure_entities_topic(cluster, partitions, app)
        for app in self._scored:
            ensure_scores_topic(cluster, partitions, app)

    def names(self, topics: Topics) -> set[str]:
        return {*self.feeds(topics), *map(topics.entities, self._stored)}

    def feeds(self, topics: Topics) -> set[str]:
        """Those whose every record is news. An entities topic is a table."""
        results = [topics.results(app, query) for app, queries in self._queries.items() for query in queries]
        return {*results, *map(topics.rejected, self._queries), *map(topics.scores, self._scored)}
