// What a question asks: the whole action, and what about it deserves a second look.

import { counted, h, icon } from "../common/dom.js";
import { exact, prose } from "../text/shown.js";
import { fileDiff, listing, TAB } from "./listing.js";

/** @import { Question, Shown } from "../common/types.js" */

/** What the adapter and the inbox say when the agent has no words of its own. The buttons say as much. */
const STOCK_PROMPT = /^Allow this(?: command| change| call)?\?(?:\n|$)/;

/** @param {Question} question */
export function asked({ shown, kind, action }) {
  const tabsAreReal = !action?.changes?.some(({ oldText, newText }) => oldText?.includes(TAB) || newText.includes(TAB));
  const paths = shown.paths.filter((path) => !shown.changes.some((change) => change.path === path));
  const words = [shown.prompt?.replace(STOCK_PROMPT, ""), ...shown.notes].filter(
    (text) => text && text !== shown.title && text !== shown.command,
  );
  /** @type {(name: string, values: (Node | string)[]) => HTMLElement[]} */
  const fact = (name, values) => (values.length ? [h("dt", {}, name), ...values.map((it) => h("dd", {}, it))] : []);
  const path = (/** @type {string} */ text) => h("span", { class: "path" }, exact(text));
  const facts = [
    ...fact("Folder", shown.folder && (kind === "permission" || kind === "trust") ? [path(shown.folder)] : []),
    ...fact("Tool", kind === "permission" && shown.tool ? [path(shown.tool)] : []),
    ...fact("Touches", paths.map(path)),
  ];
  return h(
    "div",
    { class: "asked" },
    // The agent's own words come first, so that they cannot stand between the action and the buttons.
    words.map((text) => h("p", { class: "words" }, prose(text ?? ""))),
    shown.command !== null &&
      h("div", { class: "command", role: "group", "aria-label": "Command" }, listing(shown.command)),
    shown.changes.map((change) => fileDiff(change, tabsAreReal)),
    shown.arguments &&
      h("figure", { class: "arguments" }, h("figcaption", { class: "hint" }, "Arguments"), listing(shown.arguments)),
    facts.length > 0 && h("dl", { class: "facts" }, facts),
  );
}

/**
 * Stands just above the buttons, where it is in sight however long the action is.
 * @param {Shown} shown
 */
export function caution(shown) {
  const command = shown.command ?? "";
  const lines = command.trimEnd().split("\n").length;
  const changed = shown.changes.flatMap(({ path, lines }) => [
    path,
    // In a file, tabs and the CR of a line ending are everyday things.
    ...lines.filter(({ op }) => op === "add").map(({ text }) => text.replaceAll(TAB, "").replace(/<U\+000D>$/, "")),
  ]);
  const texts = [command, shown.folder ?? "", shown.arguments ?? "", ...shown.paths, ...changed];
  const sentences = [
    lines > 1 && `The command has ${counted(lines, "line")}.`,
    command.length > 1000 && `The command is ${counted(command.length, "character")} long.`,
    / {32}/.test(command) && "The command is padded with spaces.",
    /[^\0-~]/.test(command) && "The command has characters outside ASCII, which can look like others.",
    texts.some((text) => /<U\+[0-9A-F]{4,6}>/.test(text)) && "There are hidden characters, shown as escapes.",
  ].filter(Boolean);
  return sentences.length > 0 && h("p", { class: "caution" }, icon("warn"), h("span", {}, sentences.join(" ")));
}
