// A query's latest rows, kept up to date, as a chart and a table.

import { path } from "./api.js";
import { MOST_SERIES, timeChart } from "./chart.js";
import { component, computed, el, ref, shallowRef } from "./dom.js";
import { follow } from "./following.js";
import { badge, choice, empty, following, input, link, row, spacer, timedTable, when } from "./parts.js";
import { can } from "./session.js";
import { asText, counted, fieldsOf, looksLikeTime, own } from "./values.js";

const TABLE_ROWS = 100;
const SAMPLE_ROWS = 500;
const [ALL, RATE] = [Symbol("all numbers"), Symbol("rows per second")];

/** The columns that can be drawn, and those that can tell lines apart. */
function columnsOf(rows) {
  const fields = [...fieldsOf(rows.slice(-SAMPLE_ROWS).map(({ row }) => row))].filter(([, values]) => values.length);
  const where = (test) => fields.filter(([, values]) => test(values)).map(([name]) => name);
  const isText = (value) => typeof value === "string";
  return {
    numbers: where((values) => values.every((value) => typeof value === "number" && !looksLikeTime(value))),
    groups: where((values) => values.every((value) => typeof value !== "object")),
    repeating: where((values) => values.every(isText) && new Set(values).size <= 0.75 * values.length),
  };
}

const pointsOf = (rows, column) =>
  rows.map(({ at, row }) => ({ x: at, y: own(row, column) })).filter(({ y }) => typeof y === "number");

function ratePoints(rows) {
  const seconds = Map.groupBy(rows, ({ at }) => at - (at % 1000));
  const [first, last] = [rows[0].at - 1000, rows.at(-1).at];
  // A zero on each side of a busy second keeps the line down while nothing happens.
  const times = new Set([...seconds.keys()].flatMap((x) => [x - 1000, x, x + 1000]));
  return [...times].filter((x) => x > first && x <= last).map((x) => ({ x, y: seconds.get(x)?.length ?? 0 }));
}

function seriesOf(rows, { numbers }, measure, group) {
  const points = (part, column) => (column === RATE ? ratePoints(part) : pointsOf(part, column));
  const columns = measure === ALL ? numbers : [measure];
  if (group === null)
    return columns.map((column) => ({ label: column.description ?? column, points: points(rows, column) }));
  const parts = [...Map.groupBy(rows, ({ row }) => asText(own(row, group) ?? null))];
  parts.sort(([one], [other]) => one.localeCompare(other, "en", { numeric: true }));
  return parts.map(([label, part]) => ({ label, points: points(part, columns[0]) }));
}

export const liveResults = component(["query"], (props) => {
  const [filter, chosenMeasure, chosenGroup] = [ref(""), shallowRef(), shallowRef()];
  const feed = follow(path`queries/${props.query.name}/results`, "rows");
  const rows = feed.records;
  const matching = computed(() => {
    const wanted = filter.value.toLowerCase();
    const matches = ({ row }) => Object.values(row).some((value) => asText(value).toLowerCase().includes(wanted));
    return wanted ? rows.value.filter(matches) : rows.value;
  });
  const columns = computed(() => columnsOf(rows.value));
  const group = computed(() => {
    const likely =
      /\bgroup\s+by\b/i.test(props.query.epl) && columns.value.numbers.length && columns.value.repeating[0];
    return chosenGroup.value === undefined ? likely || null : chosenGroup.value;
  });
  const measures = computed(() => {
    const { numbers } = columns.value;
    return [...(group.value === null && numbers.length > 1 ? [ALL] : []), ...numbers, RATE];
  });
  const measure = computed(() =>
    measures.value.includes(chosenMeasure.value) ? chosenMeasure.value : measures.value[0],
  );
  const series = computed(() =>
    seriesOf(
      matching.value.filter(({ leaving }) => !leaving),
      columns.value,
      measure.value,
      group.value,
    ),
  );
  const drawn = computed(() => series.value.slice(0, MOST_SERIES));

  function tools() {
    const splits = [[null, "not split"], ...columns.value.groups.map((name) => [name, `split by ${name}`])];
    const beyond = series.value.length > MOST_SERIES && `${MOST_SERIES} of ${series.value.length} lines`;
    return row(
      choice(
        "Chart",
        measure.value,
        measures.value.map((each) => [each, each.description ?? each]),
        (each) => (chosenMeasure.value = each),
      ),
      choice("Split", group.value, splits, (name) => (chosenGroup.value = name)),
      input(filter, { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows" }),
      el("span.note", [counted(matching.value.length, "row"), beyond && ` · ${beyond}`]),
      spacer(),
      !props.query.suspension && following(feed),
    );
  }

  function body() {
    if (!matching.value.length) return empty("No row matches", "The filter looks for its text in every column.");
    const latest = matching.value.slice(-TABLE_ROWS).reverse();
    const marks = latest.some(({ leaving }) => leaving)
      ? [{ title: "", draw: ({ leaving }) => leaving && badge("leaving") }]
      : [];
    return [
      matching.value.some(({ leaving }) => !leaving) && timeChart({ series: drawn.value }),
      timedTable("Results", latest, ({ row }) => row, marks),
    ];
  }

  const waiting = () =>
    empty(
      "Waiting for rows",
      `They appear here as events reach ${props.query.reads.join(", ") || "the query"}. `,
      can("write") && link("Send an event", "send", { name: props.query.reads[0] ?? "" }),
    );

  return () =>
    el(
      "div.stack",
      when(feed.reading, () => (rows.value.length ? [tools(), body()] : waiting())),
    );
});
