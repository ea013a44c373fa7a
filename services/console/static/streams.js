// The list of streams, and one stream: its fields and its latest events.

import { get, path } from "./api.js";
import { component, el, loaded, ref } from "./dom.js";
import { badge, button, card, empty, heading, lacking, link, note, sideList, spacer } from "./parts.js";
import { table, timedTable, when } from "./parts.js";
import { address, can, place } from "./session.js";
import { cell, counted, fieldsOf, moment, own, pretty, typeOf } from "./values.js";

const LIST_PAUSE_MS = 5000;
const SAMPLE = 50;
const MOST_FIELDS = 200;
const BUILT_IN = {
  events: "The events of the Event API, from which entities are folded.",
  activity: "The users' events that feed profiles and models.",
  bids: "Each bid request, with its reply.",
};

async function catalog() {
  const [{ streams }, { queries }] = await Promise.all([get("streams"), get("queries")]);
  const all = new Map(streams.map((stream) => [stream.name, { ...stream, opened: true }]));
  const others = [
    ...queries.flatMap((query) => [query.inserts_into ?? [], query.reads].flat()),
    ...Object.keys(BUILT_IN),
  ];
  for (const name of others.filter((name) => !all.has(name))) {
    all.set(name, { name, fields: {}, opened: Object.hasOwn(BUILT_IN, name) });
  }
  return [...all.values()].map((stream) => ({
    ...stream,
    readers: queries.filter(({ reads }) => reads.includes(stream.name)).map(({ name }) => name),
    writers: queries.filter(({ inserts_into: target }) => target === stream.name).map(({ name }) => name),
  }));
}

export const streamsPage = component([], () => {
  const list = loaded(catalog, LIST_PAUSE_MS);
  const name = () => place.value.name ?? list.value?.[0].name;
  const chosen = (streams) => {
    const stream = streams.find((each) => each.name === name());
    return stream
      ? streamView({ key: `${name()}/${stream.opened}`, stream })
      : empty("No such stream", `This app has no stream named ${name()}.`);
  };
  return () => {
    const items = (list.value ?? []).map((stream) => ({
      name: stream.name,
      href: address("streams", { name: stream.name }),
      current: stream.name === name(),
      mark: own(BUILT_IN, stream.name) ? badge("built in") : stream.writers.length > 0 && badge("derived"),
    }));
    return el("div.split", [sideList({ label: "streams", items }), el("main", when(list, chosen))]);
  };
});

const queryLinks = (names) => names.map((name, index) => [index > 0 && ", ", link(name, "queries", { name })]);

function fieldTable(stream, events) {
  const seen = fieldsOf(events.map(({ event }) => event));
  const names = [...new Set([...Object.keys(stream.fields), ...seen.keys()])];
  if (!names.length) return null;
  const values = (name) => seen.get(name) ?? [];
  const marks = (name) => [name === stream.key && badge("key", "good"), name === stream.time && badge("time", "good")];
  const type = (name) =>
    own(stream.fields, name)
      ? [stream.fields[name], " ", badge("declared")]
      : [...new Set(values(name).map(typeOf))].join(", ");
  const columns = [
    { title: "Field", draw: (name) => [cell(name), " ", marks(name)] },
    { title: "Type", draw: type },
    { title: "Has a value", numeric: true, draw: (name) => `${values(name).length} of ${events.length}` },
    { title: "Latest", draw: (name) => cell(values(name)[0]) },
  ];
  return card(
    "Fields",
    null,
    table("Fields", columns, names.slice(0, MOST_FIELDS)),
    names.length > MOST_FIELDS && note(`The first ${MOST_FIELDS} of ${names.length}.`),
  );
}

const streamView = component(["stream"], (props) => {
  const { name, opened } = props.stream;
  const asJson = ref(false);
  const sample = loaded(async () =>
    opened && can("read") ? get(path`streams/${name}/events`, { limit: SAMPLE }) : { events: [] },
  );

  function latest({ events, cut_short: cutShort }) {
    if (!can("read")) return lacking("read", "see events");
    if (!events.length && props.stream.writers.length) {
      return empty("Fed by queries", "Its events are the results of ", queryLinks(props.stream.writers), ".");
    }
    if (!events.length) {
      const why = cutShort
        ? "There are none among the latest input of all streams. "
        : "Nothing has been sent to it lately. ";
      return empty("No recent events", why, can("write") && link("Send one", "send", { name }));
    }
    const whole = [
      { title: "Time", draw: ({ at }) => moment(at) },
      { title: "Event", draw: ({ event }) => el("pre", pretty(event)) },
    ];
    return asJson.value
      ? table("Latest events", whole, events)
      : timedTable("Latest events", events, ({ event }) => event);
  }

  return () => {
    const { key, time, readers } = props.stream;
    const events = sample.value?.events ?? [];
    const tools = can("read") && [
      events.length > 0 && el("span.note", counted(events.length, "event")),
      spacer(),
      button("JSON", () => (asJson.value = !asJson.value), { "aria-pressed": asJson.value }),
      button("Refresh", () => sample.run(), { disabled: sample.busy, "data-key": "r" }),
    ];
    return el("div.stack", [
      heading(
        name,
        key && badge(`keyed by ${key}`),
        time && badge("event time"),
        spacer(),
        can("write") && el("a.button", { href: address("send", { name }) }, "Send an event"),
        can("manage") &&
          el("a.button.primary", { href: address("queries", { from: name }), "data-key": "n" }, "Query it"),
      ),
      note(own(BUILT_IN, name), " ", readers.length ? ["Read by ", queryLinks(readers), "."] : "No query reads it."),
      fieldTable(props.stream, events),
      card("Latest events", tools, when(sample, latest)),
    ]);
  };
});
