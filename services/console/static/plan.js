// How a statement runs.

import { el } from "./dom.js";
import { badge, link, note } from "./parts.js";

const source = ({ stream, key, inserted_by: writers }) =>
  el("li", [
    link(stream, "streams", { name: stream }),
    note(writers.length ? `inserted by ${writers.join(", ")}` : key ? `keyed by ${key}` : "no key"),
  ]);

const step = ({ does, keeps, shuffle }) =>
  el("li", [shuffle && badge("shuffle"), does, keeps && note(`State: ${keeps}`)]);

const stage = ({ spread, steps }, index) =>
  el("li", [
    el("h3", [`Stage ${index + 1} `, spread ? badge("all partitions", "good") : badge("one partition", "warning")]),
    el("ul", steps.map(step)),
  ]);

export const planView = ({ time, reads, stages, notes }) => [
  el("ol.plan", [
    el("li", [el("h3", ["Reads ", badge(`${time} time`)]), el("ul", reads.map(source))]),
    stages.map(stage),
  ]),
  notes.map((text) => el("p.advice", text)),
];
