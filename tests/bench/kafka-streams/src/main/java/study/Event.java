package study;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;

/** An event as the join store keeps it. The stream is 'A', 'B' or 'C'; the party is A's customer or C's supplier. */
record Event(byte stream, long arrival, long timestamp, byte[] party) {
    private static final JsonFactory JSON = new JsonFactory();
    private static final byte[] NOBODY = {};

    /** Hands on each (transaction id, event) of a JSON object, or of an array of them. */
    static void parse(byte[] json, byte stream, long arrival, BiConsumer<byte[], Event> receiver) {
        try (JsonParser parser = JSON.createParser(json)) {
            for (JsonToken token; (token = parser.nextToken()) != null; ) {
                if (token != JsonToken.START_OBJECT) {
                    continue;
                }
                byte[] id = null;
                byte[] party = NOBODY;
                long timestamp = 0;
                for (String field; (field = parser.nextFieldName()) != null; ) {
                    parser.nextToken();
                    switch (field) {
                        case "transactionId" -> id = parser.getText().getBytes(StandardCharsets.UTF_8);
                        case "customerId", "supplierId" -> party = parser.getText().getBytes(StandardCharsets.UTF_8);
                        case "timestamp" -> timestamp = parser.getLongValue();
                        default -> parser.skipChildren();
                    }
                }
                receiver.accept(id, new Event(stream, arrival, timestamp, party));
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static List<Event> unpack(byte[] stored) {
        List<Event> events = new ArrayList<>(3);
        for (ByteBuffer source = ByteBuffer.wrap(stored); source.hasRemaining(); ) {
            events.add(new Event(source.get(), Buffer.number(source), Buffer.number(source), Buffer.text(source)));
        }
        return events;
    }

    void pack(Buffer target) {
        target.tag(stream).number(arrival).number(timestamp).text(party);
    }
}
