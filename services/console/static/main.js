// The frame: signing in, the pages that a key may see, and the shortcuts.

import { call } from "./api.js";
import { dialog } from "./asking.js";
import { component, el, loaded, ref, task, watch, watchEffect } from "./dom.js";
import { entitiesPage } from "./entities.js";
import { modelsPage } from "./models.js";
import { button, choice, empty, form, input, labelled, note, problem, spacer, submit } from "./parts.js";
import { queriesPage } from "./queries.js";
import { rejectedPage } from "./rejected.js";
import { sendPage } from "./sending.js";
import { address, app, begin, can, end, farewell, go, keyAtHand, place, session } from "./session.js";
import { streamsPage } from "./streams.js";
import { dark, switchTheme } from "./theme.js";
import { variablesPage } from "./variables.js";

const APPS_PAUSE_MS = 10_000;
const PAGES = [
  { id: "queries", title: "Queries", rights: ["read", "manage"], draw: queriesPage },
  { id: "streams", title: "Streams", rights: ["read", "manage"], draw: streamsPage },
  { id: "entities", title: "Entities", rights: ["read"], draw: entitiesPage },
  { id: "variables", title: "Variables", rights: ["read", "manage"], draw: variablesPage },
  { id: "models", title: "Models", rights: ["read", "manage"], draw: modelsPage },
  { id: "rejected", title: "Rejected", rights: ["read"], draw: rejectedPage },
  { id: "send", title: "Send", rights: ["write"], draw: sendPage },
];

const brand = () => el("span.brand", [el("img", { src: "ui/icon.svg", alt: "" }, []), "Headrace"]);
const appsOf = async (key) => (await call("GET", "apps", { key })).value.apps.map(({ name }) => name);

const signIn = task(async (key) => {
  farewell.value = null;
  if (!/^[ -~]+$/.test(key)) throw new Error("the access key is not valid");
  const [access, apps] = await Promise.all([call("GET", "access", { key }), appsOf(key)]);
  begin({ key, ...access.value, apps });
});

const door = component([], () => {
  const key = ref("");
  const focus = (node) => node.el.focus();
  return () =>
    el("main.door", [
      form(
        () => signIn.run(key.value.trim()),
        el("h1", brand()),
        labelled("Access key", input(key, { type: "password", required: true, onVnodeMounted: focus })),
        problem(signIn.error ?? farewell.value),
        submit("Open the console", signIn.busy),
        note(el("code", "headrace up"), " prints the admin key. Any other key shows what its rights allow."),
      ),
    ]);
});

const frame = component([], () => {
  const { key, apps: firstApps } = session.value;
  const apps = loaded(() => appsOf(key), APPS_PAUSE_MS);
  const pages = PAGES.filter((page) => can(...page.rights));
  const current = () => pages.find(({ id }) => id === place.value.page) ?? pages[0];
  watchEffect(() => (document.title = [place.value.name, current()?.title, "Headrace"].filter(Boolean).join(" · ")));

  const tab = (page, index) =>
    el(
      "a",
      {
        href: address(page.id),
        title: `Press ${index + 1}`,
        "data-key": index + 1,
        "aria-current": page === current() ? "page" : null,
      },
      page.title,
    );
  return () => {
    const names = [...new Set([...(apps.value ?? firstApps), app.value])];
    return el("div.frame", [
      el("header.top", [
        brand(),
        el("nav", { "aria-label": "Pages" }, pages.map(tab)),
        spacer(),
        el("label.row", [
          el("span.note", "App"),
          choice(
            "App",
            app.value,
            names.map((name) => [name, name]),
            (name) => go(current()?.id ?? "", { app: name }),
          ),
        ]),
        el(
          "span.note",
          { title: "This key's rights" },
          session.value?.admin ? "admin" : session.value?.rights.join(", "),
        ),
        button(dark.value ? "Light" : "Dark", switchTheme, { class: "quiet" }),
        button("Sign out", () => (end(), location.reload()), { class: "quiet" }),
      ]),
      current()?.draw({ key: app.value }) ??
        el("main", empty("Nothing to show", "This key may only send the events on its list.")),
    ]);
  };
});

// An element names its own shortcut.
addEventListener("keydown", (event) => {
  const typing = event.target.closest?.("input, textarea, select, dialog");
  if (typing && event.key === "Escape" && !event.target.closest("dialog")) typing.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

const firstKey = keyAtHand();
if (firstKey) await signIn.run(firstKey);
watch(
  () => place.value.key,
  (key) => key && signIn.run(keyAtHand()),
);
Vue.createApp(() => el("div", [session.value ? frame({ key: session.value.key }) : door(), dialog()])).mount(
  "#console",
);
