// How JSON values and times are shown.

import { el } from "./dom.js";

const CELL_CHARS = 200;
const EARLIEST_LIKELY_TIME = 1e12;
const LATEST_LIKELY_TIME = 4e12;

export const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const pretty = (value) => JSON.stringify(value, null, 2);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const looksLikeTime = (value) => value > EARLIEST_LIKELY_TIME && value < LATEST_LIKELY_TIME;

export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  if (JSON.isRawJSON?.(value)) return /[.e]/i.test(value.rawJSON) ? "float" : "integer";
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "float";
  return typeof value;
}

export const isNumber = (value) => ["integer", "float"].includes(typeOf(value));

/** Each top-level field of these objects, in the order of first sight, with its values other than null. */
export function fieldsOf(objects) {
  const fields = new Map();
  for (const [name, value] of objects.flatMap(Object.entries)) {
    if (!fields.has(name)) fields.set(name, []);
    if (value !== null) fields.get(name).push(value);
  }
  return fields;
}

/** Shortened for a table. The tooltip has more. */
export function cell(value) {
  if (value === undefined) return null;
  const text = asText(value);
  const rounded = typeof value === "number" && !Number.isInteger(value);
  const short = rounded ? String(Math.abs(value) < 1 ? +value.toPrecision(4) : +value.toFixed(2)) : text;
  return el(`span.value.${typeOf(value)}`, { title: text.slice(0, 10 * CELL_CHARS) }, [
    short.slice(0, CELL_CHARS),
    short.length > CELL_CHARS && "…",
  ]);
}

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3, hourCycle: "h23" };
const timeOnly = new Intl.DateTimeFormat(undefined, clock);
const withDate = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...clock });

/** In the browser's time zone, and with the date unless that is today's. */
export function moment(time) {
  const date = new Date(time);
  const format = date.toDateString() === new Date().toDateString() ? timeOnly : withDate;
  return el("time", { title: date.toISOString() }, format.format(date));
}
