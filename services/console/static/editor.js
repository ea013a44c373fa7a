// A text area over a coloured copy of its text, in which a mistake is underlined.

import { el } from "./dom.js";

const KEYWORDS = new Set(
  `after all and as asc between by case cube define desc distinct else end every exists first from full group having in
  inner insert into irstream is istream join last left like limit match_recognize measures not null on or order outer
  output partition pattern regexp right rollup rstream select snapshot then true false unidirectional until when where`.split(
    /\s+/,
  ),
);
const TOKEN =
  /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))|(?<text>'(?:\\.|[^'\\\n])*'?|"(?:\\.|[^"\\\n])*"?)|(?<number>\d[\d.]*)|(?<call>\w+(?=\())|\w+|[ \t]+|[^]/gu;

/** Lines and columns count from 1, and a column counts code points. */
export function offsetOf(text, { line, column }) {
  const lines = text.split("\n");
  const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")];
  return before.join("\n").length;
}

function colouredLines(text, mistakeAt) {
  const lines = [[]];
  // The space gives a mistake at the very end something to underline.
  for (const { 0: token, index, groups } of `${text} `.matchAll(TOKEN)) {
    const kind = KEYWORDS.has(token.toLowerCase()) ? "keyword" : Object.keys(groups).find((name) => groups[name]);
    const mistake = index <= mistakeAt && mistakeAt < index + token.length;
    token.split("\n").forEach((piece, number) => {
      if (number) lines.push([]);
      const shown = piece || (mistake && !number ? " " : "");
      lines.at(-1).push(kind || mistake ? el("span", { class: [kind, { mistake }] }, shown) : shown);
    });
  }
  return lines.map((pieces) => el("div", pieces));
}

/** `area` is a ref that gets the text area. */
export function editor({ area, text, mistake, readonly, onInput }) {
  const attributes = {
    ref: area,
    value: text,
    readonly,
    onInput: (event) => onInput(event.target.value),
    placeholder: "select * from Orders where amount > 100",
    spellcheck: false,
    autocapitalize: "off",
    "aria-label": "EPL statement",
    "aria-invalid": Boolean(mistake),
    "data-key": "e",
  };
  return el("div.editor", [
    el("div.coloured", { "aria-hidden": true }, colouredLines(text, mistake ? offsetOf(text, mistake) : -1)),
    el("textarea", attributes, []),
  ]);
}
