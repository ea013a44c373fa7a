import com.espertech.esper.client.Configuration;
import com.espertech.esper.client.ConfigurationOperations;
import com.espertech.esper.client.EPException;
import com.espertech.esper.client.EPRuntime;
import com.espertech.esper.client.EPServiceProvider;
import com.espertech.esper.client.EPServiceProviderManager;
import com.espertech.esper.client.EventBean;
import com.espertech.esper.client.hook.ExceptionHandler;
import com.espertech.esper.client.hook.ExceptionHandlerFactory;
import com.espertech.esper.client.hook.ExceptionHandlerFactoryContext;
import com.espertech.esper.client.time.CurrentTimeEvent;
import com.espertech.esper.client.time.CurrentTimeSpanEvent;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Answers each JSON line of stdin, which describes a run, with a JSON line of the rows that a fresh Esper gives. */
public class Runner {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Class<?>> SCALARS = Map.of(
            "str", String.class, "int", Long.class, "float", Double.class, "bool", Boolean.class,
            "object", Object.class);

    /** Esper would otherwise log a statement's exception and go on. */
    public static class Rethrow implements ExceptionHandlerFactory {
        public ExceptionHandler getHandler(ExceptionHandlerFactoryContext unused) {
            return context -> {
                throw new IllegalStateException(context.getThrowable());
            };
        }
    }

    public static void main(String[] arguments) throws IOException {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            Object reply;
            try {
                reply = run(JSON.readTree(line));
            } catch (RuntimeException | StackOverflowError error) {
                reply = Map.of("failed", error.toString());
            }
            System.out.writeBytes(JSON.writeValueAsBytes(reply));
            System.out.println();
        }
    }

    private static Object run(JsonNode request) {
        var configuration = new Configuration();
        configuration.getEngineDefaults().getThreading().setInternalTimerEnabled(false);
        configuration.getEngineDefaults().getExceptionHandling().addClass(Rethrow.class);
        EPServiceProvider engine = EPServiceProviderManager.getProvider("runner", configuration);
        try {
            JsonNode types = request.get("types");
            ConfigurationOperations catalog = engine.getEPAdministrator().getConfiguration();
            for (var stream : types.properties()) {
                catalog.addEventType(stream.getKey(), declare(stream.getKey(), stream.getValue(), catalog));
            }
            EPRuntime runtime = engine.getEPRuntime();
            runtime.sendEvent(new CurrentTimeEvent(request.get("start").asLong()));
            var results = new LinkedHashMap<String, List<Object>>();
            for (var statement : request.get("statements").properties()) {
                var rows = new ArrayList<Object>();
                results.put(statement.getKey(), rows);
                try {
                    engine.getEPAdministrator().createEPL(statement.getValue().asText(), statement.getKey())
                            .addListener((entering, leaving) -> {
                                collect(rows, runtime.getCurrentTime(), false, entering);
                                collect(rows, runtime.getCurrentTime(), true, leaving);
                            });
                } catch (EPException error) {
                    return Map.of("refused", statement.getKey() + ": " + error.getMessage());
                }
            }
            for (JsonNode arrival : request.get("events")) {
                advance(runtime, arrival.get(0).asLong());
                String stream = arrival.get(1).asText();
                runtime.sendEvent((Map<?, ?>) typed(arrival.get(2), types.required(stream)), stream);
            }
            advance(runtime, request.path("until").asLong(0));
            return Map.of("rows", results);
        } finally {
            engine.destroy();
        }
    }

    /** A span stops at every millisecond in which a timer is due. */
    private static void advance(EPRuntime runtime, long time) {
        if (time > runtime.getCurrentTime()) {
            runtime.sendEvent(new CurrentTimeSpanEvent(time));
        }
    }

    private static Map<String, Object> declare(String name, JsonNode fields, ConfigurationOperations catalog) {
        var declared = new LinkedHashMap<String, Object>();
        for (var field : fields.properties()) {
            JsonNode type = field.getValue();
            String inner = name + "_" + field.getKey();
            if (type.isObject()) {
                declared.put(field.getKey(), declare(inner, type, catalog));
            } else if (type.isArray() && type.get(0).isObject()) {  // Esper has arrays of named map types only
                catalog.addEventType(inner, declare(inner, type.get(0), catalog));
                declared.put(field.getKey(), inner + "[]");
            } else {
                declared.put(field.getKey(), javaClass(type));
            }
        }
        return declared;
    }

    private static Class<?> javaClass(JsonNode type) {
        if (type.isArray()) {
            return javaClass(type.get(0)).arrayType();
        }
        return type.isObject() ? Map.class : SCALARS.get(type.asText());
    }

    private static Object typed(JsonNode value, JsonNode type) {
        if (value.isArray()) {
            Class<?> element = type.isArray() ? javaClass(type.get(0)) : Object.class;
            Object array = Array.newInstance(element, value.size());
            for (int index = 0; index < value.size(); index++) {
                Array.set(array, index, typed(value.get(index), type.path(0)));
            }
            return array;
        }
        if (value.isObject()) {
            var map = new LinkedHashMap<String, Object>();
            for (var field : value.properties()) {
                map.put(field.getKey(), typed(field.getValue(), type.path(field.getKey())));
            }
            return map;
        }
        if (value.isIntegralNumber() && !type.asText().equals("float")) {
            return value.longValue();
        }
        if (value.isNumber()) {
            return value.doubleValue();
        }
        return value.isBoolean() ? (Object) value.booleanValue() : value.textValue();
    }

    private static void collect(List<Object> rows, long at, boolean leaving, EventBean[] events) {
        for (EventBean event : events == null ? new EventBean[0] : events) {
            rows.add(List.of(at, leaving, plain(event)));
        }
    }

    private static Object plain(Object value) {
        var object = new LinkedHashMap<String, Object>();
        if (value instanceof EventBean event) {
            // A column's name may look like a path, which get() would follow.
            Map<?, ?> columns = event.getUnderlying() instanceof Map<?, ?> map ? map : Map.of();
            for (String name : event.getEventType().getPropertyNames()) {
                object.put(name, plain(columns.containsKey(name) ? columns.get(name) : event.get(name)));
            }
            return object;
        }
        if (value instanceof Map<?, ?> map) {
            map.forEach((name, each) -> object.put(String.valueOf(name), plain(each)));
            return object;
        }
        if (value instanceof Object[] array) {
            return plain(Arrays.asList(array));
        }
        if (value instanceof Collection<?> items) {
            return items.stream().map(Runner::plain).toList();
        }
        return value instanceof Number number && !Double.isFinite(number.doubleValue()) ? null : value;
    }
}
