// Sending events by hand.

import { call, path } from "./api.js";
import { component, el, ref, task } from "./dom.js";
import { card, form, heading, input, jsonBox, labelled, link, note, problem, row, submit } from "./parts.js";
import { can, place } from "./session.js";
import { counted, pretty } from "./values.js";

const MOST_REASONS = 20;

const newRetryKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function example(stream) {
  const properties = { plan: "team", seats: 5 };
  if (stream === "events") return { event: "$set", entityType: "user", entityId: "ann", properties };
  if (stream === "activity") return { user_id: "ann", event_id: "purchase", arrival_ts: Date.now(), amount: 250 };
  return { customerId: "ann", amount: 250 };
}

export const sendPage = component([], () => {
  const stream = ref(place.value.name || "Orders");
  const text = ref(pretty(example(stream.value)));
  // The key lasts until a reply has come, so sending again after a failure counts once.
  let retryKey = newRetryKey();
  const sending = task(async (name) => {
    const headers = { "Idempotency-Key": retryKey };
    const { value } = await call("POST", path`streams/${name}/events`, { body: text.value, headers });
    retryKey = newRetryKey();
    return { name, ...value };
  });

  const outcome = ({ name, accepted, rejected }) => [
    accepted > 0 &&
      el("p.fine", [
        `${counted(accepted, "event")} accepted. `,
        can("read") && link(`See ${name}`, "streams", { name }),
      ]),
    rejected
      .slice(0, MOST_REASONS)
      .map(({ index, error }) => el("p.problem", `Event ${index + 1} was rejected: ${error}`)),
    rejected.length > MOST_REASONS && note(`${rejected.length - MOST_REASONS} more were rejected.`),
  ];

  return () =>
    el("main.stack.narrow", [
      heading("Send events"),
      note("One JSON object, an array, or one object a line. A new name opens a new stream."),
      card(
        "Events",
        null,
        form(
          () => sending.run(stream.value.trim()),
          labelled("Stream", input(stream, { required: true })),
          jsonBox("Events as JSON", text, 10),
          row(submit("Send", sending.busy)),
          el(
            "div.status",
            { role: "status" },
            problem(sending.error) ?? (!sending.busy && sending.value && outcome(sending.value)),
          ),
        ),
      ),
    ]);
});
