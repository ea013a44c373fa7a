package study;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;

/** A store whose keys start with a time, so that it is read and emptied in time order. */
final class Timeline {
    record Entry(Bytes key, byte[] value) {
        long time() {
            return ByteBuffer.wrap(key.get()).getLong();
        }
    }

    private final KeyValueStore<Bytes, byte[]> store;

    Timeline(KeyValueStore<Bytes, byte[]> store) {
        this.store = store;
    }

    /** The suffix tells apart entries of one time, and must not be empty. */
    void put(long time, byte[] suffix, byte[] value) {
        store.put(Bytes.wrap(ByteBuffer.allocate(8 + suffix.length).putLong(time).put(suffix).array()), value);
    }

    /** From the start, inclusive, to the end, exclusive. */
    List<Entry> between(long start, long end) {
        List<Entry> entries = new ArrayList<>();
        try (KeyValueIterator<Bytes, byte[]> range = store.range(bound(start), bound(end))) {
            while (range.hasNext()) {
                KeyValue<Bytes, byte[]> next = range.next();
                entries.add(new Entry(next.key, next.value));
            }
        }
        return entries;
    }

    /** The time of the first entry that is not before the start, or `Long.MAX_VALUE`. */
    long first(long start) {
        try (KeyValueIterator<Bytes, byte[]> range = store.range(bound(start), bound(Long.MAX_VALUE))) {
            return range.hasNext() ? ByteBuffer.wrap(range.peekNextKey().get()).getLong() : Long.MAX_VALUE;
        }
    }

    void remove(Entry entry) {
        store.put(entry.key(), null); // `delete` would read the old value first
    }

    private static Bytes bound(long time) {
        return Bytes.wrap(ByteBuffer.allocate(8).putLong(time).array());
    }
}
