package study;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Both joins over one store, which holds a row per transaction. Each transaction has one timer: first to look for
 * its C, then to forget it. Timers that are set together and due together share a row.
 */
final class Join implements Processor<byte[], byte[], byte[], byte[]> {
    private final Job job;
    private final Buffer buffer = new Buffer();
    private final Map<Long, List<byte[]>> newTimers = new HashMap<>();
    private ProcessorContext<byte[], byte[]> context;
    private KeyValueStore<Bytes, byte[]> transactions;
    private Timeline timers;
    private Shuffle shuffle;
    private long nextTimer;

    Join(Job job) {
        this.job = job;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        transactions = context.getStateStore("transactions");
        timers = new Timeline(context.getStateStore("timers"));
        shuffle = new Shuffle(job, context);
        nextTimer = timers.first(0);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        long now = record.timestamp();
        // Not a punctuator, which would run after the record: timers come before the arrivals of their millisecond.
        if (nextTimer <= now) {
            fireTimers(now);
        }
        byte[] stream = record.headers().lastHeader("stream").value();
        Event.parse(record.value(), stream[stream.length - 1], now, this::arrive);
        storeTimers();
        shuffle.send(now);
    }

    private void arrive(byte[] id, Event event) {
        Bytes key = Bytes.wrap(id);
        byte[] stored = transactions.get(key);
        if (stored == null) {
            setTimer(event.arrival() + job.window(), id);
        } else {
            combine(id, event, Event.unpack(stored));
            buffer.raw(stored);
        }
        event.pack(buffer);
        transactions.put(key, buffer.take());
    }

    private void combine(byte[] id, Event event, List<Event> held) {
        long now = event.arrival();
        held.removeIf(other -> other.stream() == event.stream() || other.arrival() + job.window() <= now);
        held.add(event);
        if (held.size() < 3) {
            return;
        }
        for (Event a : held) {
            for (Event b : held) {
                for (Event c : held) {
                    if (a.stream() == 'A' && b.stream() == 'B' && c.stream() == 'C') {
                        emitCombined(id, a, b, c, now);
                    }
                }
            }
        }
    }

    private void emitCombined(byte[] id, Event a, Event b, Event c, long now) {
        long latency = c.timestamp() - a.timestamp();
        buffer.json("{\"transactionId\":").jsonString(id)
            .json(",\"customerId\":").jsonString(a.party())
            .json(",\"supplierId\":").jsonString(c.party())
            .json(",\"latencyAC\":").json(Long.toString(latency))
            .json(",\"latencyBC\":").json(Long.toString(c.timestamp() - b.timestamp()))
            .json(",\"latencyAB\":").json(Long.toString(b.timestamp() - a.timestamp())).tag('}');
        context.forward(new Record<>(id, buffer.take(), now), "combined");
        shuffle.add(Summary.TOTALS, Summary.EVERYTHING, latency);
        shuffle.add(Summary.BY_CUSTOMER, a.party(), latency);
        shuffle.add(Summary.BY_SUPPLIER, c.party(), latency);
    }

    private void fireTimers(long now) {
        for (Timeline.Entry timer : timers.between(nextTimer, now + 1)) {
            timers.remove(timer);
            for (ByteBuffer ids = ByteBuffer.wrap(timer.value()); ids.hasRemaining(); ) {
                expire(Buffer.text(ids), now);
            }
        }
        nextTimer = timers.first(now + 1);
    }

    private void expire(byte[] id, long now) {
        Bytes key = Bytes.wrap(id);
        List<Event> held = Event.unpack(transactions.get(key));
        long nextAlarm = Long.MAX_VALUE;
        long lastExpiry = 0;
        boolean rewrite = false; // an A or B that had its C may stay in the row, as it can do no harm
        for (Event event : held) {
            long expiry = expiry(event);
            lastExpiry = Math.max(lastExpiry, expiry);
            if (event.stream() == 'C') {
                rewrite |= expiry <= now;
            } else if (lacksC(held, expiry)) {
                if (expiry <= now) {
                    emitAlarm(id, event, expiry);
                    rewrite = true;
                } else {
                    nextAlarm = Math.min(nextAlarm, expiry);
                }
            }
        }
        if (lastExpiry <= now) {
            transactions.put(key, null);
            return;
        }
        if (rewrite) {
            held.stream().filter(event -> expiry(event) > now).forEach(event -> event.pack(buffer));
            transactions.put(key, buffer.take());
        }
        // Forgetting may be late, and rounding its time lets many transactions share a timer row.
        setTimer(Math.min(nextAlarm, job.tickAfter(lastExpiry)), id);
    }

    private long expiry(Event event) {
        return event.arrival() + (event.stream() == 'C' ? job.cWindow() : job.window());
    }

    private boolean lacksC(List<Event> held, long time) {
        for (Event event : held) {
            if (event.stream() == 'C' && event.arrival() < time && time <= expiry(event)) {
                return false;
            }
        }
        return true;
    }

    private void emitAlarm(byte[] id, Event event, long time) {
        buffer.json("{\"transactionId\":").jsonString(id).json(",\"customerId\":");
        if (event.stream() == 'A') {
            buffer.jsonString(event.party());
        } else {
            buffer.json("null");
        }
        context.forward(new Record<>(id, buffer.tag('}').take(), time), "missing");
    }

    private void setTimer(long due, byte[] id) {
        newTimers.computeIfAbsent(due, unused -> new ArrayList<>()).add(id);
    }

    private void storeTimers() {
        newTimers.forEach((due, ids) -> {
            ids.forEach(buffer::text);
            timers.put(due, ids.get(0), buffer.take());
            nextTimer = Math.min(nextTimer, due);
        });
        newTimers.clear();
    }
}
