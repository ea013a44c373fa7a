// The events that workers have set aside, with the reasons.

import { component, computed, el, ref } from "./dom.js";
import { follow } from "./following.js";
import { card, empty, following, heading, input, link, note, spacer, table, when } from "./parts.js";
import { asText, cell, counted, moment, pretty } from "./values.js";

const TABLE_ROWS = 100;

const origin = ({ query, stream }) =>
  query
    ? ["query ", link(query, "queries", { name: query })]
    : stream && ["stream ", link(stream, "streams", { name: stream })];

export const rejectedPage = component([], () => {
  const feed = follow("rejected", "rejected");
  const filter = ref("");
  const matching = computed(() => {
    const wanted = filter.value.toLowerCase();
    const matches = ({ query, stream, error, event }) =>
      asText([query, stream, event]).concat(error).toLowerCase().includes(wanted);
    return wanted ? feed.records.value.filter(matches) : feed.records.value;
  });

  // Rows must stand still while one of them is being read.
  const onToggle = (event) => (feed.frozen.value ||= event.target.open);
  const columns = [
    { title: "Time", draw: ({ at }) => moment(at) },
    { title: "Where", draw: origin },
    { title: "Reason", draw: ({ error }) => el("div.reason", error) },
    {
      title: "Event",
      draw: ({ id, event }) =>
        event != null && el("details", { key: id, onToggle }, [el("summary", cell(event)), el("pre", pretty(event))]),
    },
  ];

  function listing() {
    if (matching.value.length) return table("Rejected events", columns, matching.value.slice(-TABLE_ROWS).reverse());
    if (filter.value) return empty("No event matches", "The filter looks in names, reasons and events.");
    return empty("Nothing rejected", "Every event that reached the workers was taken.");
  }

  return () => {
    const tools = [
      input(filter, { type: "search", placeholder: "Filter", "aria-label": "Filter", "data-key": "/" }),
      el("span.note", counted(matching.value.length, "record")),
      spacer(),
      following(feed),
    ];
    return el("main.stack", [
      heading("Rejected events"),
      note(
        "What a query or a store could not take. An event that the gateway refuses is only in its reply. ",
        el("code", "headrace rejected"),
        " lists older ones, and can send them again.",
      ),
      card("Latest", tools, when(feed.reading, listing)),
    ]);
  };
});
