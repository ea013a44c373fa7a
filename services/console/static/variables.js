// The app's variables, and the review of those that recent events suggest.

import { get, path, send } from "./api.js";
import { agreed, changed } from "./asking.js";
import { component, computed, el, loaded, ref, task, watch } from "./dom.js";
import { badge, button, card, choice, empty, form, heading, input, lacking, link, note, problem } from "./parts.js";
import { row, spacer, submit, table, when } from "./parts.js";
import { can } from "./session.js";
import { cell, counted } from "./values.js";

const TYPES = ["numerical", "categorical"].map((type) => [type, type]);

const listed = async () => (await get("variables")).variables;
const ruleOf = ({ path, event_type: type }) => JSON.stringify([path, type == null ? null : String(type)]);
const eventType = ({ event_type: type }) => (type == null ? el("span.note", "any") : cell(type));

export const variablesPage = component([], () => {
  const variables = loaded(listed);
  const removal = task(async (name) => {
    if (!(await agreed(`Remove ${name}?`, "One that an aggregate, trigger or model uses is refused.", "Remove")))
      return;
    await changed((query) => send("DELETE", path`variables/${name}`, undefined, query));
    await variables.run();
  });
  const remove = ({ name }) =>
    button("Remove", () => removal.run(name), { class: "quiet", "aria-label": `Remove ${name}` });
  const columns = [
    { title: "Name", draw: ({ name }) => cell(name) },
    { title: "Rule", draw: ({ path, expression }) => cell(path ?? expression) },
    { title: "Event type", draw: eventType },
    { title: "Type", draw: ({ type }) => type },
    { title: "Default", draw: (variable) => cell(variable.default ?? undefined) },
    ...(can("manage") ? [{ title: "", numeric: true, draw: remove }] : []),
  ];
  const inUse = (all) =>
    all.length ? table("Variables", columns, all) : empty("No variables yet", "Approve some of the proposals below.");
  return () =>
    el("main.stack", [
      heading("Variables"),
      note("A variable takes one value from an event. Aggregates, triggers and models use it by name."),
      card("In use", null, problem(removal.error), when(variables, inUse)),
      can("read")
        ? review({ known: variables.value ?? [], reload: variables.run })
        : lacking("read", "discover variables"),
    ]);
});

const review = component(["known", "reload"], (props) => {
  const [stream, filter] = [ref("activity"), ref("")];
  const discovery = task(async () => {
    const { proposals, notes } = await get(path`streams/${stream.value}/proposals`);
    const entry = (each) => ({
      ...each,
      name: ref(each.name),
      type: ref(each.variable.type ?? "numerical"),
      ticked: ref(false),
    });
    return { entries: proposals.map(entry), notes };
  });
  watch(stream, () => discovery.run(), { immediate: true });

  const approved = computed(() => new Map(props.known.map((variable) => [ruleOf(variable), variable.name])));
  const isOpen = ({ variable }) => !approved.value.has(ruleOf(variable));
  const shown = computed(() =>
    (discovery.value?.entries ?? []).filter(({ variable }) =>
      `${variable.path} ${variable.event_type ?? ""}`.toLowerCase().includes(filter.value.toLowerCase()),
    ),
  );
  const ticked = computed(() =>
    (discovery.value?.entries ?? []).filter((entry) => entry.ticked.value && isOpen(entry)),
  );

  const approval = task(async () => {
    const entries = ticked.value.map(({ name, type, variable }) => [
      name.value.trim(),
      { ...variable, type: type.value },
    ]);
    const names = new Set((await listed()).map(({ name }) => name));
    for (const [name] of entries) {
      if (names.has(name)) throw new Error(`The name ${name} is taken. Give the proposal another.`);
      names.add(name);
    }
    await send("PATCH", "scoring", { variables: Object.fromEntries(entries) });
    await props.reload();
    return entries.length;
  });

  const tick = (label, entries) =>
    el(
      "input",
      {
        type: "checkbox",
        "aria-label": label,
        checked: entries.length > 0 && entries.every((entry) => entry.ticked.value),
        onChange: (event) => entries.forEach((entry) => (entry.ticked.value = event.target.checked)),
      },
      [],
    );
  const editable = (entry) => can("manage") && isOpen(entry);
  const columns = () => [
    {
      title: can("manage") && tick("Choose all", shown.value.filter(isOpen)),
      draw: (entry) =>
        isOpen(entry) ? can("manage") && tick(`Choose ${entry.name.value}`, [entry]) : badge("approved", "good"),
    },
    {
      title: "Name",
      draw: (entry) =>
        editable(entry)
          ? input(entry.name, { "aria-label": `Name for ${entry.variable.path}`, class: "name" })
          : cell(approved.value.get(ruleOf(entry.variable)) ?? entry.name.value),
    },
    { title: "Rule", draw: ({ variable }) => cell(variable.path) },
    { title: "Event type", draw: ({ variable }) => eventType(variable) },
    {
      title: "Type",
      draw: (entry) =>
        editable(entry)
          ? choice("Type", entry.type.value, TYPES, (type) => (entry.type.value = type))
          : entry.type.value,
    },
    {
      title: "Coverage",
      draw: ({ holders, events }) => [el("meter", { value: holders, max: events }, []), ` ${holders} of ${events}`],
    },
    { title: "Examples", draw: ({ examples }) => examples.map((example) => el("span.pair", cell(example))) },
  ];

  function proposals({ entries, notes }) {
    if (!entries.length) {
      const offer = can("write") && stream.value === "activity" && link("Send one", "send", { name: "activity" });
      return empty("Nothing to propose", `The stream ${stream.value} has no recent events. `, offer);
    }
    return form(
      approval.run,
      table("Proposals", columns(), shown.value),
      notes.map((text) => note(`Note: ${text}.`)),
      problem(approval.error),
      can("manage") &&
        row(
          submit(`Approve ${counted(ticked.value.length, "variable")}`, approval.busy || !ticked.value.length),
          el(
            "span.fine",
            { role: "status" },
            !approval.error && approval.value && `${counted(approval.value, "variable")} approved.`,
          ),
        ),
    );
  }

  return () => {
    const sources = [
      ["activity", "from users' events"],
      ["bids", "from bid requests"],
    ];
    const tools = [
      choice("Source", stream.value, sources, (name) => (stream.value = name)),
      input(filter, { type: "search", placeholder: "Filter rules", "aria-label": "Filter rules", "data-key": "/" }),
      spacer(),
      button("Look again", () => discovery.run(), { disabled: discovery.busy, "data-key": "r" }),
    ];
    return card("Proposals", tools, when(discovery, proposals));
  };
});
