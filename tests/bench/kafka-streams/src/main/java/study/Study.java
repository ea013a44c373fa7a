package study;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** The transaction study on Kafka Streams. Its arguments are properties files, of which the later win. */
public final class Study {
    public static void main(String[] files) throws IOException {
        Properties settings = new Properties();
        for (String file : files) {
            try (Reader reader = Files.newBufferedReader(Path.of(file))) {
                settings.load(reader);
            }
        }
        KafkaStreams streams = new KafkaStreams(topology(settings), settings);
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        // By default the others would wait for its session to end.
        CloseOptions leaving = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leaving)));
        streams.start();
    }

    private static Topology topology(Properties settings) {
        Job job = Job.from(settings);
        String prefix = settings.getProperty("application.id") + ".";
        StreamPartitioner<byte[], byte[]> named =
            (topic, key, value, count) -> Optional.of(Set.of(Byte.toUnsignedInt(key[0])));
        Topology topology = new Topology()
            .addSource("events", prefix + "events")
            .addProcessor("join", () -> new Join(job), "events")
            .addStateStore(store("transactions").withCachingEnabled(), "join")
            .addStateStore(store("timers"), "join")
            .addSink("combined", prefix + "combined", "join")
            .addSink("missing", prefix + "missing", "join")
            .addSink("shuffle", prefix + "shuffle", named, "join")
            .addSource("shuffled", prefix + "shuffle")
            .addProcessor("summarise", () -> new Summarise(job), "shuffled")
            .addStateStore(store("window"), "summarise")
            .addStateStore(store("groups").withCachingEnabled(), "summarise")
            .addStateStore(store("progress").withCachingEnabled(), "summarise");
        for (Summary summary : Summary.ALL) {
            topology.addSink(summary.query, prefix + summary.query, "summarise");
        }
        return topology;
    }

    private static StoreBuilder<KeyValueStore<Bytes, byte[]>> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.Bytes(), Serdes.ByteArray());
    }
}
