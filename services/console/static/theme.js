// Light or dark: the system's choice, until the user makes another.

import { computed, ref, watchEffect } from "./dom.js";

const SETTING = "headrace.theme";
const preference = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = ref(preference.matches);
const chosen = ref(localStorage.getItem(SETTING));
preference.addEventListener("change", () => (systemIsDark.value = preference.matches));

export const dark = computed(() => (chosen.value ? chosen.value === "dark" : systemIsDark.value));
watchEffect(() => (document.documentElement.dataset.theme = dark.value ? "dark" : "light"), { flush: "sync" });

export function switchTheme() {
  chosen.value = dark.value ? "light" : "dark";
  localStorage.setItem(SETTING, chosen.value);
}
