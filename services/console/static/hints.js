// Under the editor: statements to start from, and the fields of the streams that the text names.

import { get, path } from "./api.js";
import { component, computed, el, loaded, watch } from "./dom.js";
import { button, link, note } from "./parts.js";
import { can } from "./session.js";
import { fieldsOf, isNumber, looksLikeTime } from "./values.js";

const SAMPLE = 20;
const MOST_STREAMS = 4;
const MOST_FIELDS = 24;

const quoted = (name) => (/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name}\``);

function starters(stream, fields) {
  const from = quoted(stream);
  const firstWhere = (test) => [...fields].find(([, values]) => values.length && values.every(test))?.[0];
  const number = firstWhere((value) => isNumber(value) && !looksLikeTime(value));
  const variety = (name) => new Set(fields.get(name)).size;
  const texts = [...fields.keys()].filter((name) => typeof fields.get(name)[0] === "string");
  const [group] = texts.sort((one, other) => variety(one) - variety(other));
  const window = `from ${from}.win:time(1 minute)`;
  return [
    ["Every event", `select * from ${from}`],
    ["Count", `select count(*) as total\n${window}\noutput last every 1 sec`],
    group && [`Count by ${group}`, `select ${quoted(group)}, count(*) as total\n${window}\ngroup by ${quoted(group)}`],
    number && [`Mean of ${number}`, `select avg(${quoted(number)}) as mean\n${window}\noutput last every 1 sec`],
  ].filter(Boolean);
}

export const hints = component(["text", "from", "insert"], (props) => {
  const streams = loaded(async () => (await get("streams")).streams);
  const samples = Vue.shallowReactive(new Map());
  const concerned = computed(() => {
    const all = streams.value ?? [];
    if (!props.text.trim()) return all.filter(({ name }) => !props.from || name === props.from).slice(0, MOST_STREAMS);
    const words = new Set(props.text.match(/[\w-]+/g));
    return all.filter(({ name }) => words.has(name)).slice(0, MOST_STREAMS);
  });
  watch(concerned, (wanted) => {
    for (const { name } of wanted.filter(({ name }) => can("read") && !samples.has(name))) {
      samples.set(
        name,
        loaded(async () => (await get(path`streams/${name}/events`, { limit: SAMPLE })).events),
      );
    }
  });

  function line({ name, fields: declared }) {
    const fields = fieldsOf((samples.get(name)?.value ?? []).map(({ event }) => event));
    const names = [...new Set([...Object.keys(declared), ...fields.keys()])].slice(0, MOST_FIELDS);
    const offers = props.text.trim() ? names.map((field) => [field, quoted(field)]) : starters(name, fields);
    return el("div.chips", { role: "group", "aria-label": name }, [
      el("span.note", name),
      offers.map(([label, words]) => button(label, () => props.insert(words))),
    ]);
  }

  return () =>
    el("div.hints", [
      concerned.value.map(line),
      streams.value?.length === 0 &&
        note(
          "This app has no streams yet. ",
          can("write") && link("Send a first event", "send"),
          can("write") && " to open one.",
        ),
    ]);
});
