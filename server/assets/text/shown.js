// Marks up untrusted text. What draws nothing appears as <U+XXXX>, as in the terminal.

import { counted, h } from "../common/dom.js";

// The server fills in the characters that `sayso_protocol::Shown` escapes in a line, and in prose.
const HIDDEN = String.raw`[HIDDEN_IN_LINE]`;
const STRAY = String.raw`[HIDDEN_IN_PROSE]`;
// The server has escaped a question's text already; those escapes are marked like our own.
const ESCAPED = String.raw`(?<escaped>(?:<U\+[0-9A-F]{4,6}>)+)`;
const IN_LINE = new RegExp(String.raw`${ESCAPED}|(?<run> {32,})|(?<hidden>${HIDDEN}+)`, "gv");
const IN_CODE = new RegExp(String.raw`${ESCAPED}|(?<hidden>[${HIDDEN}--[\t\n]]+)`, "gv");
const IN_PROSE = new RegExp(String.raw`${ESCAPED}|(?<hidden>${STRAY}+)`, "gv");

/** Past this many in one text, escapes are plain text, so that a flood cannot freeze the page. */
const MOST_MARKS = 500;

/**
 * Text in which every character counts: a line of a command, a path, a name.
 * @param {string} text
 */
export const exact = (text) => marked(text, IN_LINE);

/**
 * Code, which people copy, with its tabs and line feeds.
 * @param {string} text
 */
export const verbatim = (text) => marked(text, IN_CODE);

/**
 * Sentences, with their line feeds.
 * @param {string} text
 */
export const prose = (text) => marked(text.replace(/\r\n/g, "\n").replace(/\n(?:[ \t]*\n){2,}/g, "\n\n"), IN_PROSE);

/**
 * A name inside a sentence, whose direction it cannot change.
 * @param {string} text
 */
export const named = (text) => h("bdi", {}, exact(text));

/**
 * @param {string} text
 * @param {RegExp} pattern
 */
function marked(text, pattern) {
  const fragment = document.createDocumentFragment();
  let plain = "";
  let done = 0;
  let marks = 0;
  for (const match of text.matchAll(pattern)) {
    const { escaped, run, hidden } = match.groups ?? {};
    const label = run ? `<${counted(run.length, "space")}>` : shortened(escaped ?? escapes(hidden ?? ""));
    plain += text.slice(done, match.index);
    done = match.index + match[0].length;
    if (++marks > MOST_MARKS) {
      plain += label;
    } else {
      fragment.append(plain, h("span", { class: "escape" }, label));
      plain = "";
    }
  }
  fragment.append(plain + text.slice(done));
  return fragment;
}

/** @param {string} hidden */
function escapes(hidden) {
  return hidden.replace(/./gsu, (one) => `<U+${one.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`);
}

/**
 * Counts repeats, so that they cannot serve as padding.
 * @param {string} escapes
 */
function shortened(escapes) {
  return escapes.replace(/(<[^>]+>)\1{3,}/g, (run, /** @type {string} */ one) => `${one}×${run.length / one.length}`);
}
