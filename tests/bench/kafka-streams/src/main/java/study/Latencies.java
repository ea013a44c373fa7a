package study;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** One group's sliding aggregates. Its queues keep only the values that may yet become the minimum or maximum. */
final class Latencies {
    private record Sample(long time, long value) {}

    private final Deque<Sample> lows = new ArrayDeque<>();
    private final Deque<Sample> highs = new ArrayDeque<>();
    private long count;
    private long sum;

    /** Null gives an empty group. */
    Latencies(byte[] stored) {
        if (stored == null) {
            return;
        }
        ByteBuffer source = ByteBuffer.wrap(stored);
        count = Buffer.number(source);
        sum = Buffer.number(source);
        for (Deque<Sample> queue : List.of(lows, highs)) {
            for (long left = Buffer.number(source); left > 0; left--) {
                queue.add(new Sample(Buffer.number(source), Buffer.number(source)));
            }
        }
    }

    byte[] pack(Buffer buffer) {
        buffer.number(count).number(sum);
        for (Deque<Sample> queue : List.of(lows, highs)) {
            buffer.number(queue.size());
            queue.forEach(sample -> buffer.number(sample.time()).number(sample.value()));
        }
        return buffer.take();
    }

    void add(long time, long value) {
        count++;
        sum += value;
        while (!lows.isEmpty() && lows.peekLast().value() >= value) {
            lows.removeLast();
        }
        while (!highs.isEmpty() && highs.peekLast().value() <= value) {
            highs.removeLast();
        }
        Sample sample = new Sample(time, value);
        lows.add(sample);
        highs.add(sample);
    }

    /** The other values of the same time must be removed too before the next read. */
    void remove(long time, long value) {
        count--;
        sum -= value;
        while (!lows.isEmpty() && lows.peekFirst().time() <= time) {
            lows.removeFirst();
        }
        while (!highs.isEmpty() && highs.peekFirst().time() <= time) {
            highs.removeFirst();
        }
    }

    boolean isEmpty() {
        return count == 0;
    }

    long min() {
        return lows.peekFirst().value();
    }

    long max() {
        return highs.peekFirst().value();
    }

    double mean() {
        return (double) sum / count;
    }
}
