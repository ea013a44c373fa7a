// Elements are built as Vue nodes and never from markup, so whatever a user wrote stays text.

export const { computed, h, onMounted, onUnmounted, ref, shallowRef, watch, watchEffect } = Vue;

/** el("p.note", children) or el("p.note", attributes, children). */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const children = [rest.pop()].flat(Infinity).filter((child) => child != null && child !== false);
  return h(tag, Vue.mergeProps(classes.length ? { class: classes } : {}, rest[0]), children);
}

/** `setup` runs once for each instance, and gives the function that draws it. */
export const component = (props, setup) => {
  const definition = Vue.defineComponent(setup, { props });
  return (values) => h(definition, values);
};

/** The attributes that tie a form's control to a ref. */
export const bound = (text) => ({ value: text.value, onInput: (event) => (text.value = event.target.value) });

/** Repeats `work` for as long as the component is there, resting while the tab is hidden. */
export function repeat(work, pauseMs) {
  let mounted = true;
  onUnmounted(() => (mounted = false));
  onMounted(async () => {
    while (mounted) {
      if (!document.hidden) await work();
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  });
}

/** The state of an asynchronous call. Of two calls that overlap, the later one counts. */
export function task(work) {
  let latest = 0;
  const state = Vue.shallowReactive({ value: undefined, error: null, busy: false, run });
  async function run(...values) {
    const number = ++latest;
    state.busy = true;
    const outcome = await work(...values).then(
      (value) => ({ value, error: null }),
      (error) => ({ error }),
    );
    if (number === latest) Object.assign(state, outcome, { busy: false });
  }
  return state;
}

/** A task that starts at once, and with a pause goes on refreshing. */
export function loaded(work, pauseMs) {
  const state = task(work);
  if (pauseMs) repeat(state.run, pauseMs);
  else state.run();
  return state;
}
