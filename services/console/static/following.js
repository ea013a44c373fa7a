// The latest records of a topic, kept up to date within a bounded memory.

import { call } from "./api.js";
import { ref, repeat, shallowRef, task } from "./dom.js";

const PAUSE_MS = 700;
const PAGE_RECORDS = 5000;
const LARGE_PAGE_CHARS = 1 << 20;
const PATIENCE_PAGES = 5; // full ones in a row, after which it skips to the present
const KEPT_RECORDS = 10_000;
const KEPT_CHARS = 8 << 20;

/** `field` is the list in the route's reply. The records are in order of time. */
export function follow(route, field) {
  const [records, skipped, frozen] = [shallowRef([]), ref(false), ref(false)];
  let [after, fullPages, keptChars] = ["recent", 0, 0];
  const reading = task(async () => {
    const { value: page, size } = await call("GET", route, { query: { after, limit: PAGE_RECORDS } });
    const fresh = page[field];
    fullPages = fresh.length === PAGE_RECORDS || size > LARGE_PAGE_CHARS ? fullPages + 1 : 0;
    after = fullPages > PATIENCE_PAGES ? "end" : page.cursor || "recent";
    skipped.value ||= after === "end";
    if (fresh.length) {
      const all = [...records.value, ...fresh].sort((one, other) => one.at - other.at);
      const meanChars = (keptChars + size) / all.length;
      records.value = all.slice(-Math.min(KEPT_RECORDS, Math.ceil(KEPT_CHARS / meanChars)));
      keptChars = meanChars * records.value.length;
    }
    return true;
  });
  repeat(() => frozen.value || reading.run(), PAUSE_MS);
  return { records, skipped, frozen, reading };
}
