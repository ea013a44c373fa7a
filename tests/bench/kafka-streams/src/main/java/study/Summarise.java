package study;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * The summaries, behind the repartition. Records wait in the window store, which sorts them by time. Once every
 * source has passed a point of the output grid, the groups take in what entered and left, and give their rows.
 */
final class Summarise implements Processor<byte[], byte[], byte[], byte[]> {
    private static final Bytes WATERMARKS = Bytes.wrap(new byte[] {0});

    private final Job job;
    private final Buffer buffer = new Buffer();
    private final Map<Bytes, Latencies> changed = new HashMap<>();
    private ProcessorContext<byte[], byte[]> context;
    private KeyValueStore<Bytes, byte[]> groups;
    private KeyValueStore<Bytes, byte[]> progress;
    private Timeline window;
    private long[] watermarks;

    Summarise(Job job) {
        this.job = job;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        groups = context.getStateStore("groups");
        progress = context.getStateStore("progress");
        window = new Timeline(context.getStateStore("window"));
        watermarks = new long[job.partitions()];
        byte[] stored = progress.get(WATERMARKS);
        ByteBuffer source = stored == null ? null : ByteBuffer.wrap(stored);
        Arrays.setAll(watermarks, unused -> source == null ? job.origin() : Buffer.number(source));
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        if (record.value().length > 0) {
            long offset = context.recordMetadata().orElseThrow().offset();
            window.put(record.timestamp(), ByteBuffer.allocate(8).putLong(offset).array(), record.value());
            return;
        }
        long before = slowestSource();
        watermarks[Byte.toUnsignedInt(record.key()[1])] = record.timestamp();
        Arrays.stream(watermarks).forEach(buffer::number);
        progress.put(WATERMARKS, buffer.take());
        for (long tick = job.tickAfter(before); tick <= slowestSource(); tick += job.every()) {
            output(tick);
        }
    }

    private long slowestSource() {
        return Arrays.stream(watermarks).min().orElseThrow();
    }

    private void output(long tick) {
        for (Timeline.Entry entering : window.between(tick - job.every(), tick)) {
            apply(entering, true);
        }
        long oldestKept = tick - job.window() + 1;
        for (Timeline.Entry leaving : window.between(oldestKept - job.every(), oldestKept)) {
            apply(leaving, false);
            window.remove(leaving);
        }
        if (Shuffle.owner(Summary.EVERYTHING, job.partitions()) == context.taskId().partition()) {
            touch(Summary.TOTALS.ordinal(), Summary.EVERYTHING); // it gives a row even when nothing changed
        }
        changed.forEach((key, latencies) -> {
            groups.put(key, latencies.isEmpty() ? null : latencies.pack(buffer));
            Summary summary = Summary.ALL[key.get()[0]];
            byte[] group = Arrays.copyOfRange(key.get(), 1, key.get().length);
            context.forward(new Record<>(group, summary.row(group, latencies, buffer), tick), summary.query);
        });
        changed.clear();
    }

    private void apply(Timeline.Entry entry, boolean entering) {
        long time = entry.time();
        for (ByteBuffer rows = ByteBuffer.wrap(entry.value()); rows.hasRemaining(); ) {
            Latencies latencies = touch(rows.get(), Buffer.text(rows));
            if (entering) {
                latencies.add(time, Buffer.number(rows));
            } else {
                latencies.remove(time, Buffer.number(rows));
            }
        }
    }

    private Latencies touch(int summary, byte[] group) {
        Bytes key = Bytes.wrap(buffer.tag(summary).raw(group).take());
        return changed.computeIfAbsent(key, unused -> new Latencies(groups.get(key)));
    }
}
