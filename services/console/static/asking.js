// Questions that come before something is lost.

import { el, shallowRef, watch } from "./dom.js";
import { button, row, spacer } from "./parts.js";
import { place } from "./session.js";

const question = shallowRef(null);

// After the browser's Back button, a yes could be for another app.
watch(place, () => document.querySelector("dialog")?.close("no"));

export const agreed = (title, text, action) =>
  new Promise((answer) => (question.value = { title, text, action, answer }));

export function dialog() {
  if (!question.value) return null;
  const { title, text, action, answer } = question.value;
  const onClose = (event) => {
    question.value = null;
    answer(event.target.returnValue === "yes");
  };
  const closing = (value) => (event) => event.target.closest("dialog").close(value);
  return el("dialog", { "aria-label": title, onVnodeMounted: (node) => node.el.showModal(), onClose }, [
    el("h2", title),
    el("p", text),
    row(spacer(), button("Cancel", closing("no")), button(action, closing("yes"), { class: "danger" })),
  ]);
}

/** What the gateway says would be lost, without its advice to programs. */
export const lossIn = (message) => message.replace(/^t/, "T").replace(/ Repeat it with reset=true.*/s, "");

/** Makes a change, asking first if it would drop state. Says whether it was made. */
export async function changed(change) {
  try {
    await change({});
  } catch (error) {
    if (error.status !== 409 || !error.message.includes("reset=true")) throw error;
    if (!(await agreed("Drop state?", lossIn(error.message), "Drop it and go on"))) return false;
    await change({ reset: true });
  }
  return true;
}
