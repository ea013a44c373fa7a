// Finding an entity, and its properties over time.

import { get, path } from "./api.js";
import { MOST_SERIES, timeChart } from "./chart.js";
import { component, computed, el, loaded, ref, shallowRef, task, watch } from "./dom.js";
import { badge, button, card, choice, empty, form, heading, input, labelled, link, note, problem } from "./parts.js";
import { row, spacer, submit, table, timedTable, when } from "./parts.js";
import { app, can, go, place } from "./session.js";
import { cell, fieldsOf, moment, own } from "./values.js";

const PAGE = 100;
const TONES = { $set: "good", $unset: "warning", $delete: "bad" };

/** Gathers the pages of a listing, one more at each run. */
function pages(route, field, channel) {
  const listing = loaded(async (before) => {
    const page = await get(route, { channel: channel || null, limit: PAGE, cursor: before?.cursor });
    return { items: [...(before?.items ?? []), ...page[field]], cursor: page.cursor };
  });
  const more = (label) =>
    listing.value?.cursor && row(button(label, () => listing.run(listing.value), { disabled: listing.busy }));
  return [listing, more];
}

export const entitiesPage = component([], () => {
  const [type, id, channel] = [ref(""), ref(""), ref("")];
  const follow = (now) => ([type.value, id.value, channel.value] = [now.type ?? "", now.id ?? "", now.channel ?? ""]);
  watch(place, follow, { immediate: true });
  const channels = loaded(async () => (await get(path`apps/${app.value}`)).channels);
  const types = loaded(async () => {
    const { events } = await get("streams/events/events", { limit: 5 * PAGE });
    return [...new Set(events.map(({ event }) => event.entityType))].sort().slice(0, 20);
  });

  const start = (found) =>
    found.length
      ? empty(
          "Choose a type",
          "Seen lately: ",
          found.map((name, index) => [index > 0 && ", ", link(name, "entities", { type: name })]),
        )
      : empty(
          "No recent entities",
          "An entity is what its $set, $unset and $delete events add up to. Name a type above",
          can("write") && [", or ", link("send a first $set", "send", { name: "events" })],
          ".",
        );

  function body() {
    const { type, id, channel } = place.value;
    if (!type) return when(types, start);
    return (id ? entityView : entityList)({
      key: JSON.stringify([type, id, channel]),
      type,
      channel,
      ...(id && { id }),
    });
  }

  return () =>
    el("main.stack", [
      heading("Entities"),
      form(
        () => go("entities", { type: type.value, id: id.value, channel: channel.value }),
        el("div.row.bottom", [
          labelled("Type", input(type, { required: true, placeholder: "user", list: "types", "data-key": "/" })),
          el(
            "datalist",
            { id: "types" },
            (types.value ?? []).map((value) => el("option", { value }, [])),
          ),
          labelled("Id", input(id, { placeholder: "all of the type" })),
          channels.value?.length > 0 &&
            choice(
              "Channel",
              channel.value,
              [["", "default channel"], ...channels.value.map((name) => [name, name])],
              (name) => (channel.value = name),
            ),
          submit("Look up"),
        ]),
      ),
      body(),
    ]);
});

const entityList = component(["type", "channel"], ({ type, channel = "" }) => {
  const [listing, more] = pages(path`entities/${type}`, "entities", channel);
  const ids = { title: "Id", draw: ({ entityId }) => link(entityId, "entities", { type, id: entityId, channel }) };
  const draw = ({ items }) =>
    items.length
      ? timedTable(
          "Entities",
          items.map((entity) => ({ ...entity, at: entity.lastUpdated })),
          (entity) => entity.properties,
          [ids],
        )
      : empty("None of this type", `No entity has the type ${type}.`);
  return () =>
    card(type, el("span.note", "with the time of each one's last change"), when(listing, draw), more("More"));
});

/** A line for each numeric property, with a gap while it has no number. */
function seriesOf(changes) {
  const set = fieldsOf(changes.filter(({ event }) => event === "$set").map(({ properties }) => properties));
  const names = [...set]
    .filter(([, values]) => values.some((value) => typeof value === "number"))
    .map(([name]) => name);
  const inOrder = changes.toReversed();
  const end = names.length && Date.parse(changes[0].eventTime);
  return names.slice(0, MOST_SERIES).map((label) => {
    let y = null;
    const points = inOrder.flatMap(({ event, properties, eventTime }) => {
      const [x, value, before] = [Date.parse(eventTime), own(properties, label), y];
      if (event !== "$delete" && value === undefined) return [];
      y = event === "$set" && typeof value === "number" ? value : null;
      return y === null
        ? [
            { x, y: before },
            { x, y },
          ]
        : [{ x, y }];
    });
    if (points.at(-1).x < end) points.push({ x: end, y });
    return { label, points };
  });
}

const entityView = component(["type", "id", "channel"], ({ type, id, channel }) => {
  const route = path`entities/${type}/${id}`;
  const [history, more] = pages(`${route}/history`, "changes", channel);
  const chosen = shallowRef(null);
  const state = task(async (change) => {
    chosen.value = change;
    const at = change && Date.parse(change.eventTime);
    return get(route, { channel: channel || null, at }).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );
  });
  state.run(null);
  const series = computed(() => seriesOf(history.value?.items ?? []));

  const properties = (entity) => {
    if (!entity)
      return empty(
        "It does not exist",
        chosen.value ? "It had no $set in force at that time." : "It has no $set in force.",
      );
    const columns = [
      { title: "Property", draw: ([name]) => cell(name) },
      { title: "Value", draw: ([, value]) => cell(value) },
    ];
    return table("Properties", columns, Object.entries(entity.properties));
  };
  const named = ({ event, properties }) =>
    Object.entries(properties).map(([name, value]) =>
      el("span.pair", [cell(name), event === "$set" && [" = ", cell(value)]]),
    );
  const columns = [
    { title: "Time", draw: (change) => button(moment(change.eventTime), () => state.run(change), { class: "link" }) },
    { title: "Event", draw: ({ event }) => badge(event, TONES[event]) },
    { title: "Properties", draw: named },
  ];
  const changes = ({ items }) =>
    items.length
      ? [
          table("Changes", columns, items, (change) => ({ class: { chosen: change === chosen.value } })),
          note("Choose a time to see the entity as it was then."),
        ]
      : empty("No changes", "No $set, $unset or $delete names this entity.");

  return () => {
    const tools = chosen.value && [spacer(), button("Back to now", () => state.run(null))];
    return el("div.stack", [
      series.value.length > 0 && card("Numbers over time", null, timeChart({ series: series.value, stepped: true })),
      el("div.columns", [
        card(
          chosen.value ? ["As of ", moment(chosen.value.eventTime)] : "Now",
          tools,
          problem(state.error) ?? when(state, properties),
        ),
        card("Changes", null, when(history, changes), more("Earlier changes")),
      ]),
    ]);
  };
});
