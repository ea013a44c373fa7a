package study;

import java.util.Properties;

/** The study's parameters. Times are milliseconds. */
record Job(int partitions, long window, long cWindow, long origin, long every) {
    static Job from(Properties settings) {
        return new Job(
            Integer.parseInt(settings.getProperty("study.partitions")),
            Long.parseLong(settings.getProperty("study.window.ms")),
            Long.parseLong(settings.getProperty("study.c.window.ms")),
            Long.parseLong(settings.getProperty("study.origin.ms")),
            Long.parseLong(settings.getProperty("study.every.ms")));
    }

    /** The first point of the output grid that is later than the time. */
    long tickAfter(long time) {
        return origin + (Math.floorDiv(time - origin, every) + 1) * every;
    }
}
