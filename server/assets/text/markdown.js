// Markdown's blocks, as DOM nodes: paragraphs, headings, code, quotes, lists, tables and rules.

import { h } from "../common/dom.js";
import { inline } from "./inline.js";
import { prose, verbatim } from "./shown.js";

const FENCE = /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(?=\S)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,80} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) {1,4}/;
const DEEPEST = 8;
const MOST_COLUMNS = 40;

/** @typedef {[HTMLElement, number]} Block An element, and the line after its last. */

/** @param {string} text */
export const markdown = (text) => blocks(text.split(/\r?\n/), 0);

/**
 * @param {string[]} lines
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function blocks(lines, depth) {
  if (depth > DEEPEST) return [h("p", {}, prose(lines.join("\n")))];
  const elements = [];
  for (let at = 0; at < lines.length;) {
    if (lines[at].trim()) {
      const [element, next] = block(lines, at, depth);
      elements.push(element);
      at = next;
    } else {
      at += 1;
    }
  }
  return elements;
}

/**
 * @param {string[]} lines
 * @param {number} at
 * @param {number} depth
 * @returns {Block}
 */
function block(lines, at, depth) {
  const line = lines[at];
  const fence = FENCE.exec(line);
  if (fence) {
    // A fence that is still open is code so far, so streamed code does not flash as prose.
    const end = until(lines, at + 1, (line) => /^ {0,3}(`+|~+) *$/.test(line) && line.includes(fence[2]));
    const code = lines.slice(at + 1, end).map((line) => outdent(line, fence[1].length));
    return [
      h(
        "pre",
        {},
        h(
          "code",
          {},
          code.flatMap((line, n) => [n ? "\n" : "", verbatim(line)]),
        ),
      ),
      end + 1,
    ];
  }
  const heading = HEADING.exec(line);
  // Not a real heading: an agent's words must not join the outline by which people find cards.
  if (heading) return [h("p", { class: "heading" }, h("strong", {}, inline(line.slice(heading[0].length)))), at + 1];
  if (RULE.test(line)) return [h("hr"), at + 1];
  if (QUOTE.test(line)) {
    const end = until(lines, at, (line) => !QUOTE.test(line));
    const quoted = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
    return [h("blockquote", {}, blocks(quoted, depth + 1)), end];
  }
  if (ITEM.test(line)) return list(lines, at, depth);
  if (startsTable(lines, at)) return table(lines, at);
  const end = until(lines, at + 1, (line, n) => !line.trim() || startsBlock(line) || startsTable(lines, n));
  return [h("p", { dir: "auto" }, inline(lines.slice(at, end).join("\n"))), end];
}

/** @param {string} line */
const startsBlock = (line) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line));

/**
 * @param {string[]} lines
 * @param {number} at
 * @param {number} depth
 * @returns {Block}
 */
function list(lines, at, depth) {
  const start = ITEM.exec(lines[at])?.[2];
  const element = start ? h("ol", { start }) : h("ul");
  for (let item; (item = ITEM.exec(lines[at] ?? "")) && !item[2] === !start;) {
    const inside = " ".repeat(item[1].length + 2);
    const width = item[0].length;
    const end = until(lines, at + 1, (line) => line.trim() !== "" && !line.startsWith(inside));
    const rest = lines.slice(at + 1, end).map((line) => outdent(line, width));
    element.append(h("li", {}, blocks([lines[at].slice(width), ...rest], depth + 1)));
    at = end;
  }
  return [element, at];
}

/**
 * @param {string[]} lines
 * @param {number} at
 */
function startsTable(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return false;
  const rule = cells(lines[at + 1]);
  return rule.length <= MOST_COLUMNS && rule.every((cell) => /^:?-+:?$/.test(cell));
}

/**
 * @param {string[]} lines
 * @param {number} at
 * @returns {Block}
 */
function table(lines, at) {
  const end = until(lines, at + 2, (line) => !line.includes("|"));
  /** @type {(tag: "th" | "td", line: string) => HTMLElement} */
  const row = (tag, line) =>
    h(
      "tr",
      {},
      cells(line).map((cell) => h(cell ? tag : "td", {}, inline(cell))),
    );
  const body = lines.slice(at + 2, end).map((line) => row("td", line));
  const element = h("table", {}, h("thead", {}, row("th", lines[at])), h("tbody", {}, body));
  return [h("div", { class: "table", tabindex: 0, role: "group", "aria-label": "Table" }, element), end];
}

/** @param {string} line */
function cells(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim());
}

/**
 * @param {string} line
 * @param {number} most
 */
const outdent = (line, most) => line.slice(0, most).replace(/^ +/, "") + line.slice(most);

/**
 * @param {string[]} lines
 * @param {number} from
 * @param {(line: string, at: number) => boolean} ends
 */
function until(lines, from, ends) {
  while (from < lines.length && !ends(lines[from], from)) from += 1;
  return from;
}
