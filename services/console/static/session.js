// The key, what it may do, and where in the console the user is.

import { computed, shallowRef } from "./dom.js";

const KEY = "headrace.key";

export const session = shallowRef(null); // {key, admin, rights, events, apps}
export const farewell = shallowRef(null); // the error that ended the last session

const parsed = () => {
  const [page, parameters] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(parameters)), page };
};
export const place = shallowRef(parsed());
addEventListener("hashchange", () => (place.value = parsed()));

export const app = computed(() => {
  const apps = session.value?.apps ?? [];
  return place.value.app ?? (apps.includes("default") ? "default" : apps[0]);
});

export const address = (page, parameters) => `#${page}?${new URLSearchParams({ app: app.value, ...parameters })}`;
export const go = (page, parameters) => (location.hash = address(page, parameters));

/** A key with a list of events can use nothing here. */
export const can = (...rights) =>
  !session.value?.events.length && rights.some((right) => session.value?.rights.includes(right));

/** That of a link, which is taken out of the address bar, or else the one that this tab has kept. */
export function keyAtHand() {
  const { key, page, ...rest } = place.value;
  if (!key) return sessionStorage.getItem(KEY);
  history.replaceState(null, "", `#${page}?${new URLSearchParams(rest)}`);
  place.value = parsed();
  return key;
}

export function begin(started) {
  sessionStorage.setItem(KEY, started.key);
  session.value = started;
  farewell.value = null;
}

export function end(error = null) {
  sessionStorage.removeItem(KEY);
  session.value = null;
  farewell.value = error;
}
