// The latest records of a topic, kept up to date within a bounded memory.

import { call } from "./api.js";
import { ref, repeat, shallowRef, task } from "./dom.js";

const RECENT = "recent";
const PAUSE_MS = 700;
const PAGE_RECORDS = 5000;
const LARGE_PAGE_CHARS = 1 << 20;
const PATIENCE_PAGES = 5; // full ones in a row, after which it skips to the present
const KEPT_RECORDS = 10_000;
const KEPT_CHARS = 8 << 20;

/** `field` is the list in the route's reply. The records are in order of time. */
export function follow(route, field) {
  const [records, skipped, frozen] = [shallowRef([]), ref(false), ref(false)];
  let [after, landing, patience, fullPages, keptChars] = [RECENT, null, PATIENCE_PAGES, 0, 0];

  function keep(older, fresh, size) {
    const all = [...older, ...fresh].sort((one, other) => one.at - other.at);
    const meanChars = (keptChars + size) / (records.value.length + fresh.length);
    records.value = all.slice(-Math.min(KEPT_RECORDS, Math.ceil(KEPT_CHARS / meanChars)));
    keptChars = meanChars * records.value.length;
  }

  const reading = task(async () => {
    const { value: page, size } = await call("GET", route, { query: { after, limit: PAGE_RECORDS } });
    const [fresh, jumped] = [page[field], after === RECENT];
    if (jumped && fresh.length) {
      // Landing in the same place twice means that the recent records alone fill more pages than it allowed.
      patience = page.cursor === landing ? 2 * patience : PATIENCE_PAGES;
      [landing, fullPages] = [page.cursor, 0];
    }
    // A jump may land among records that it has already.
    if (fresh.length)
      keep(
        records.value.filter(({ at }) => !jumped || at < fresh[0].at),
        fresh,
        size,
      );
    fullPages = fresh.length === PAGE_RECORDS || size > LARGE_PAGE_CHARS ? fullPages + 1 : 0;
    skipped.value ||= fullPages >= patience;
    after = fullPages >= patience ? RECENT : page.cursor || RECENT;
    return true;
  });
  repeat(() => frozen.value || reading.run(), PAUSE_MS);
  return { records, skipped, frozen, reading };
}
