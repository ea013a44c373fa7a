package study;

import java.util.Arrays;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/**
 * The sending end of the repartition. The latencies that one input record gives for one partition travel together.
 * A record's key is (target, source), and an empty value is a watermark: nothing earlier will follow from that source.
 */
final class Shuffle {
    private final Job job;
    private final ProcessorContext<byte[], byte[]> context;
    private final Buffer[] outgoing;
    private long nextWatermark;

    Shuffle(Job job, ProcessorContext<byte[], byte[]> context) {
        this.job = job;
        this.context = context;
        outgoing = new Buffer[job.partitions()];
        Arrays.setAll(outgoing, unused -> new Buffer());
    }

    static int owner(byte[] group, int partitions) {
        return Math.floorMod(Arrays.hashCode(group), partitions);
    }

    void add(Summary summary, byte[] group, long latency) {
        outgoing[owner(group, outgoing.length)].tag(summary.ordinal()).text(group).number(latency);
    }

    void send(long now) {
        for (int target = 0; target < outgoing.length; target++) {
            if (!outgoing[target].isEmpty()) {
                forward(target, outgoing[target].take(), now);
            }
            if (now >= nextWatermark) {
                forward(target, new byte[0], now);
            }
        }
        nextWatermark = job.tickAfter(now);
    }

    private void forward(int target, byte[] value, long now) {
        byte[] key = {(byte) target, (byte) context.taskId().partition()};
        context.forward(new Record<>(key, value, now), "shuffle");
    }
}
