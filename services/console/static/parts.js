// The pieces that every page is made of.

import { bound, component, el, ref } from "./dom.js";
import { address } from "./session.js";
import { cell, fieldsOf, isNumber, moment, own } from "./values.js";

const MOST_COLUMNS = 40;
const MOST_LISTED = 300;

export const button = (label, onClick, attributes) => el("button", { type: "button", onClick, ...attributes }, label);
export const submit = (label, busy) =>
  el("button.primary", { type: "submit", disabled: busy, title: "Ctrl+Enter" }, label);
export const link = (label, page, parameters) => el("a", { href: address(page, parameters) }, label);
export const badge = (label, tone = "plain") => el(`span.badge.${tone}`, label);
export const note = (...text) => el("p.note", text);
export const problem = (error) => error && el("p.problem", { role: "alert" }, error.message);
export const empty = (title, ...text) => el("div.empty", [el("h3", title), el("p", text)]);
export const row = (...children) => el("div.row", children);
export const spacer = () => el("span.spacer", []);
export const heading = (title, ...beside) => el("header.row", [el("h1", title), beside]);
export const card = (title, tools, ...body) => el("section.card", [el("header.row", [el("h2", title), tools]), body]);
export const labelled = (label, control) => el("label.field", [el("span", label), control]);
export const lacking = (right, what) =>
  empty(`This key cannot ${what}`, "That takes the right ", el("code", right), ".");

export const input = (text, attributes) =>
  el("input", { ...bound(text), spellcheck: false, autocomplete: "off", ...attributes }, []);

export const jsonBox = (label, text, rows) =>
  el("textarea.json", { ...bound(text), "aria-label": label, rows, spellcheck: false }, []);

/** `options` are pairs of a value and its label. */
export const choice = (label, chosen, options, choose) =>
  el(
    "select",
    { "aria-label": label, onChange: (event) => choose(options[event.target.selectedIndex][0]) },
    options.map(([value, text]) => el("option", { selected: value === chosen }, text)),
  );

/** Ctrl+Enter submits it from anywhere within. */
export function form(onSubmit, ...children) {
  const onKeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.querySelector("[type=submit]")?.click();
  };
  return el("form", { onSubmit: Vue.withModifiers(() => onSubmit(), ["prevent"]), onKeydown }, children);
}

/** What a task has loaded stays in view when a refresh fails. */
export const when = (state, draw) => [
  problem(state.error),
  state.value === undefined ? !state.error && el("p.note.loading", "Loading…") : draw(state.value),
];

/** The state and the switch of what `follow` gives. */
export const following = ({ skipped, frozen, reading }) => [
  skipped.value && el("span.badge.warning", { title: "They came faster than this page reads" }, "some skipped"),
  !frozen.value && !reading.error && badge("live", "good.live"),
  button(frozen.value ? "Follow" : "Freeze", () => (frozen.value = !frozen.value), { "data-key": "f" }),
];

/** A column is {title, draw, numeric}. */
export function table(label, columns, items, rowAttributes = () => ({})) {
  const aligned = (column) => ({ class: { numeric: column.numeric } });
  const cells = (item) => columns.map((column) => el("td", aligned(column), column.draw(item)));
  return el("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, [
    el("table", [
      el(
        "thead",
        el(
          "tr",
          columns.map((column) => el("th", { scope: "col", ...aligned(column) }, column.title)),
        ),
      ),
      el(
        "tbody",
        items.map((item) => el("tr", rowAttributes(item), cells(item))),
      ),
    ]),
  ]);
}

/** A column for the time, and one for each field of the objects that `objectOf` takes from the items. */
export function timedTable(label, items, objectOf, more = [], rowAttributes = undefined) {
  const fields = [...fieldsOf(items.map(objectOf))];
  const columns = fields.slice(0, MOST_COLUMNS).map(([name, values]) => ({
    title: name,
    numeric: values.length > 0 && values.every(isNumber),
    draw: (item) => cell(own(objectOf(item), name)),
  }));
  return [
    table(label, [{ title: "Time", draw: (item) => moment(item.at) }, ...more, ...columns], items, rowAttributes),
    fields.length > MOST_COLUMNS && note(`The first ${MOST_COLUMNS} of ${fields.length} fields.`),
  ];
}

/** The list at a page's side. An item is {name, href, current, mark}. */
export const sideList = component(["label", "items", "footer"], (props) => {
  const filter = ref("");
  const step = (event) => {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction) return;
    const stops = [...event.currentTarget.querySelectorAll("input, a")];
    stops[stops.indexOf(event.target) + direction]?.focus();
    event.preventDefault();
  };
  const entry = ({ name, href, current, mark }) =>
    el("a", { key: name, href, "aria-current": current ? "true" : null }, [el("span", name), mark]);
  return () => {
    const matching = props.items.filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase()));
    return el("nav.side", { "aria-label": props.label, onKeydown: step }, [
      input(filter, { type: "search", placeholder: "Filter", "aria-label": `Filter ${props.label}`, "data-key": "/" }),
      el("div.entries", matching.slice(0, MOST_LISTED).map(entry)),
      matching.length > MOST_LISTED && note(`${matching.length - MOST_LISTED} more; use the filter.`),
      props.footer?.(),
    ]);
  };
});
