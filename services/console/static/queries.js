// The list of queries, and one query: its editor, its actions, and its results or plan.

import { get, path, send } from "./api.js";
import { agreed, changed, lossIn } from "./asking.js";
import { component, computed, el, loaded, onMounted, onUnmounted, ref, task, watch } from "./dom.js";
import { editor, offsetOf } from "./editor.js";
import { hints } from "./hints.js";
import { badge, button, empty, form, heading, input, lacking, link, problem } from "./parts.js";
import { row, sideList, spacer, submit, when } from "./parts.js";
import { planView } from "./plan.js";
import { liveResults } from "./results.js";
import { address, app, can, go, place } from "./session.js";
import { moment } from "./values.js";

const LIST_PAUSE_MS = 5000;
const TYPING_PAUSE_MS = 350;
const UNNAMED = "new_query";

const drafts = Vue.reactive(new Map()); // unsaved text outlasts a visit to another page
const draftId = (name) => `${app.value}/${name ?? ""}`;

export const queriesPage = component([], () => {
  const list = loaded(async () => (await get("queries")).queries, LIST_PAUSE_MS);
  // The address names the query in view, so that one that is added to the list does not take its place.
  watch([() => list.value, place], ([queries, { name, from }]) => {
    if (queries?.length && name == null && from == null)
      location.replace(address("queries", { name: queries[0].name }));
  });
  const footer = () =>
    can("manage") && el("a.button", { href: address("queries", { from: "" }), "data-key": "n" }, "New query");

  function chosen(queries) {
    const { name, from } = place.value;
    const query = queries.find((each) => each.name === name);
    if (query) return queryView({ key: name, query, queries, reload: list.run });
    if (name != null) return empty("No such query", `This app has no query named ${name}.`);
    if (from == null && queries.length) return null;
    if (can("manage")) return queryView({ key: `/${from}`, from, queries, reload: list.run });
    return empty("No queries yet", "A key with the right to manage can add one.");
  }

  return () => {
    const items = (list.value ?? []).map(({ name, suspension: suspended }) => ({
      name,
      href: address("queries", { name }),
      current: name === place.value.name,
      mark: suspended ? badge("suspended", "warning") : drafts.has(draftId(name)) && badge("edited"),
    }));
    return el("div.split", [sideList({ label: "queries", items, footer }), el("main", when(list, chosen))]);
  };
});

const suspensionNote = ({ since, reason }) =>
  el("p.advice", ["It has given no rows since ", moment(since), `: ${reason}.`]);

/** Without a `query` it makes a new one, which starts from the stream `from`. */
const queryView = component(["query", "from", "queries", "reload"], (props) => {
  const id = draftId(props.query?.name);
  const [newName, area, tab, saves] = [
    ref(""),
    ref(null),
    ref(props.query && can("read") ? "Results" : "Plan"),
    ref(0),
  ];
  const name = () => props.query?.name ?? newName.value.trim();
  const text = computed(() => drafts.get(id) ?? props.query?.epl.trimEnd() ?? "");
  const edit = (typed) => (typed === (props.query?.epl.trimEnd() ?? "") ? drafts.delete(id) : drafts.set(id, typed));

  const check = task(async (epl) => {
    if (!epl.trim()) return { epl };
    const unused = props.queries.some((each) => each.name === UNNAMED) ? `${UNNAMED}_${Date.now()}` : UNNAMED;
    const body = { epl: drafts.has(id) ? epl : props.query.epl };
    try {
      return { epl, ...(await send("POST", path`queries/${props.query?.name ?? unused}/check`, body)) };
    } catch (error) {
      if (error.status !== 400) throw error;
      return { epl, mistake: error };
    }
  });
  const verdict = computed(() => (check.value?.epl === text.value ? check.value : {}));
  let timer;
  check.run(text.value);
  watch(text, () => {
    clearTimeout(timer);
    timer = setTimeout(() => check.run(text.value), TYPING_PAUSE_MS);
  });
  onMounted(() => props.query || area.value.focus());
  onUnmounted(() => clearTimeout(timer));

  const action = task(async (act) => {
    await act(path`queries/${name()}`);
    await props.reload();
  });

  async function save(route) {
    const [epl, saved, home] = [text.value, name(), location.hash];
    const taken = !props.query && (await get("queries")).queries.some((each) => each.name === saved);
    if (taken) throw new Error(`There is already a query named ${saved}.`);
    if (!(await changed((query) => send("PUT", route, { epl, gauges: props.query?.gauges || false }, query)))) return;
    await props.reload();
    if (drafts.get(id) === epl) drafts.delete(id);
    saves.value++;
    if (!props.query && location.hash === home) go("queries", { name: saved });
  }

  async function remove(route) {
    const warning = "Its windows and other state are dropped. Its result topic stays.";
    if (!(await agreed(`Remove ${name()}?`, warning, "Remove"))) return;
    if (!(await changed((query) => send("DELETE", route, undefined, query)))) return;
    drafts.delete(id);
    await props.reload();
    go("queries");
  }

  function insert(words) {
    area.value.setRangeText(words, area.value.selectionStart, area.value.selectionEnd, "end");
    edit(area.value.value);
    area.value.focus();
  }

  function status() {
    const { mistake, plan, drops_state: loss } = verdict.value;
    const jump = () => {
      area.value.selectionStart = area.value.selectionEnd = offsetOf(text.value, mistake);
      area.value.focus();
    };
    if (mistake)
      return el("p.problem", [mistake.message, mistake.line && button("Go there", jump, { class: "quiet" })]);
    if (!plan || !drafts.has(id)) return problem(check.error);
    return loss ? el("p.advice", lossIn(loss)) : el("p.fine", "The statement is valid.");
  }

  function top() {
    if (!props.query) return heading("New query");
    const { suspension: suspended, spread, inserts_into: target } = props.query;
    const act = (label, work, kind) => button(label, () => action.run(work), { disabled: action.busy, class: kind });
    return heading(
      name(),
      suspended ? badge("suspended", "warning") : badge("running", "good"),
      badge(spread ? "all partitions" : "one partition"),
      target && el("span.note", ["feeds ", link(target, "streams", { name: target })]),
      spacer(),
      can("manage") && [
        act(suspended ? "Resume" : "Suspend", (route) => send("POST", `${route}/${suspended ? "resume" : "suspend"}`)),
        act("Remove", remove, "danger"),
      ],
    );
  }

  const saving = () =>
    row(
      !props.query && input(newName, { placeholder: "Its name", "aria-label": "Name", required: true }),
      submit(props.query ? "Save" : "Start the query", action.busy || !drafts.has(id)),
      props.query && button("Undo the edits", () => drafts.delete(id)),
    );

  function lower() {
    const tabs = (props.query ? ["Results", "Plan"] : ["Plan"]).map((title) =>
      button(title, () => (tab.value = title), {
        "aria-pressed": tab.value === title,
        "data-key": title[0].toLowerCase(),
      }),
    );
    const plan = check.value?.plan;
    const results = can("read")
      ? liveResults({ key: saves.value, query: props.query })
      : lacking("read", "see results");
    return el("section.card", [
      el("header.tabs", [
        tabs,
        spacer(),
        props.query && el("code.note", { title: "Its Kafka topic" }, props.query.topic),
      ]),
      tab.value === "Results"
        ? results
        : plan
          ? planView(plan)
          : empty("No plan yet", "A valid statement shows here how it will run."),
    ]);
  }

  return () => {
    const editing = !props.query || drafts.has(id);
    const mistake = verdict.value.mistake?.line && verdict.value.mistake;
    return el("div.stack", [
      top(),
      problem(action.error),
      props.query?.suspension && suspensionNote(props.query.suspension),
      form(
        () => action.run(save),
        editor({ area, text: text.value, mistake, readonly: !can("manage"), onInput: edit }),
        el("div.status", { role: "status" }, status()),
        editing && [hints({ text: text.value, from: props.from, insert }), saving()],
      ),
      lower(),
    ]);
  };
});
