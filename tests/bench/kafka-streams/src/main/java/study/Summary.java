package study;

/** The three latency summaries, and the shape of their rows. */
enum Summary {
    TOTALS("totals", null, "LatencyAC"),
    BY_CUSTOMER("by_customer", "customerId", "LatencyAC"),
    BY_SUPPLIER("by_supplier", "supplierId", "Latency");

    static final Summary[] ALL = values();
    static final byte[] EVERYTHING = {}; // the one group of TOTALS

    final String query;
    private final String groupField;
    private final String minField;
    private final String maxField;
    private final String avgField;

    Summary(String query, String field, String suffix) {
        this.query = query;
        groupField = field == null ? null : "\"" + field + "\":";
        minField = "\"min" + suffix + "\":";
        maxField = ",\"max" + suffix + "\":";
        avgField = ",\"avg" + suffix + "\":";
    }

    byte[] row(byte[] group, Latencies latencies, Buffer buffer) {
        buffer.tag('{');
        if (groupField != null) {
            buffer.json(groupField).jsonString(group).tag(',');
        }
        boolean empty = latencies.isEmpty();
        return buffer.json(minField).json(empty ? "null" : Long.toString(latencies.min()))
            .json(maxField).json(empty ? "null" : Long.toString(latencies.max()))
            .json(avgField).json(empty ? "null" : Double.toString(latencies.mean()))
            .tag('}').take();
    }
}
