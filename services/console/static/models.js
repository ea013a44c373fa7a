// The app's models, and a trial bid.

import { call, get } from "./api.js";
import { component, el, loaded, ref, task } from "./dom.js";
import {
  badge,
  card,
  empty,
  form,
  heading,
  jsonBox,
  lacking,
  note,
  problem,
  row,
  submit,
  table,
  when,
} from "./parts.js";
import { can } from "./session.js";
import { cell, moment, pretty } from "./values.js";

const LIST_PAUSE_MS = 5000;
const EXAMPLE = { id: "trial-1", imp: [{ id: "1", banner: { w: 300, h: 250 } }], user: { id: "ann" }, tmax: 1000 };

function standing({ active, used, end_date: end, value }) {
  if (!active) return badge("inactive");
  if (end != null && end <= Date.now()) return badge("ended");
  if (!used) return badge("in training", "warning");
  return badge(value == null ? "scores events" : "bidding", "good");
}

const MODEL_COLUMNS = [
  { title: "Model", draw: ({ name }) => cell(name) },
  { title: "State", draw: standing },
  {
    title: "Kind",
    draw: ({ logistic, onnx }) => (onnx ? `ONNX, ${Math.ceil(onnx.bytes / 1024)} KiB` : logistic && "logistic"),
  },
  { title: "Inputs", draw: ({ inputs }) => cell(inputs.join(", ")) },
  { title: "Triggers", draw: ({ triggers }) => cell(triggers.map((group) => `(${group.join(" or ")})`).join(" and ")) },
  { title: "Value", numeric: true, draw: ({ value }) => cell(value) },
  { title: "Weight", numeric: true, draw: ({ weight }) => cell(weight) },
  { title: "Changed", draw: ({ version }) => moment(version) },
];

const pairs = (label, titles, entries) =>
  entries.length > 0 &&
  table(
    label,
    titles.map((title, index) => ({ title, numeric: index > 0, draw: (entry) => cell(entry[index]) })),
    entries,
  );

const impression = ({ impid, scores, features = {} }) => [
  el("h3", `Impression ${impid}`),
  pairs(
    "Prices",
    ["Model", "Price"],
    Object.entries(scores).sort(([, one], [, other]) => other - one),
  ) || note("No model gave a price."),
  pairs("Features", ["Input", "Value"], Object.entries(features)),
];

const trial = component([], () => {
  const [text, real] = [ref(pretty(EXAMPLE)), ref(false)];
  const bid = task(async (forReal) => {
    const { value, headers } = await call("POST", forReal ? "bids" : "bids/trial", { body: text.value });
    return { forReal, impressions: value, degraded: headers.get("Headrace-Degraded") };
  });
  const answer = ({ forReal, impressions, degraded }) => [
    degraded && el("p.advice", `The reply was degraded (${degraded}), so it has no prices.`),
    impressions.map(impression),
    note(forReal ? "This was a real bid: it is logged, and counts in the user's profile." : "Nothing was recorded."),
  ];
  const onChange = (event) => (real.value = event.target.checked);
  return () =>
    el("div.columns", [
      card(
        "Trial bid",
        el("span.note", "an OpenRTB request"),
        form(
          () => bid.run(real.value),
          jsonBox("Bid request", text, 16),
          row(
            submit(real.value ? "Send a real bid" : "Try it", bid.busy),
            can("write") &&
              el("label.row", [
                el("input", { type: "checkbox", checked: real.value, onChange }, []),
                "Record it as a real bid",
              ]),
          ),
        ),
      ),
      card(
        "Prices",
        null,
        problem(bid.error) ??
          (bid.value
            ? answer(bid.value)
            : empty(
                "No trial yet",
                "A trial is priced on the user's live profile. It changes no profile and publishes no score.",
              )),
      ),
    ]);
});

export const modelsPage = component([], () => {
  const models = loaded(async () => (await get("models")).models, LIST_PAUSE_MS);
  const draw = (all) =>
    all.length
      ? table("Models", MODEL_COLUMNS, all)
      : empty(
          "No models yet",
          "Deploy one with ",
          el("code", "headrace apply"),
          " or ",
          el("code", "PUT /v1/models/{id}"),
          ".",
        );
  return () =>
    el("main.stack", [
      heading("Models"),
      card("Deployed", null, when(models, draw)),
      can("read") ? trial() : lacking("read", "try a bid"),
    ]);
});
