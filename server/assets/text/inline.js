// The Markdown inside a paragraph: code, emphasis and links. HTML is only text.

import { h } from "../common/dom.js";
import { prose, verbatim } from "./shown.js";

// Every span has a longest length, which keeps the search linear on text full of stray marks.
const SPAN = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,8})(?!`)(?<code>.{1,1000}?)(?<!`)\k<ticks>(?!`)/,
    /(?<image>!)?\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /<(?<bracketed>https?:\/\/[^\s<>]{1,2000})>/,
    /\b(?<bare>https?:\/\/[^\s<>]{0,2000}[^\s<>.,;:!?'")\]*_])/,
    /\*\*(?<strong>\S(?:.{0,1000}?\S)??)\*\*(?!\*)/,
    /(?<![\p{L}\p{N}_])__(?<strong2>\S(?:.{0,1000}?\S)??)__(?![\p{L}\p{N}_])/u,
    /~~(?<struck>\S(?:.{0,1000}?\S)??)~~/,
    /\*(?<stressed>[^\s*](?:[^*]{0,1000}[^\s*])?)\*/,
    /(?<![\p{L}\p{N}_])_(?<stressed2>[^\s_](?:[^_]{0,1000}[^\s_])?)_(?![\p{L}\p{N}_])/u,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gsu",
);

const DEEPEST = 4;

/**
 * @param {string} text
 * @returns {Node}
 */
export function inline(text, depth = 0) {
  if (depth > DEEPEST) return prose(text);
  const fragment = document.createDocumentFragment();
  let done = 0;
  for (const match of text.matchAll(SPAN)) {
    fragment.append(prose(text.slice(done, match.index)), span(match.groups ?? {}, depth + 1) ?? prose(match[0]));
    done = match.index + match[0].length;
  }
  fragment.append(prose(text.slice(done)));
  return fragment;
}

/**
 * @param {Record<string, string | undefined>} found
 * @param {number} depth
 */
function span(found, depth) {
  const address = found.bare ?? found.bracketed;
  const strong = found.strong ?? found.strong2;
  const stressed = found.stressed ?? found.stressed2;
  if (found.code) return h("code", {}, verbatim(found.code));
  if (address) return link(address, address);
  // An image is a link: loading it would tell its server what the agent put in the address.
  if (found.target) return link(found.target, `${found.image ? "Image: " : ""}${found.label || found.target}`);
  if (strong) return h("strong", {}, inline(strong, depth));
  if (stressed) return h("em", {}, inline(stressed, depth));
  if (found.struck) return h("s", {}, inline(found.struck, depth));
  return found.escaped;
}

/**
 * @param {string} target
 * @param {string} label
 */
function link(target, label) {
  const url = URL.canParse(target) ? new URL(target) : null;
  if (!url || !["https:", "http:", "mailto:"].includes(url.protocol) || url.username || url.password) return null;
  const attributes = { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer nofollow" };
  const anchor = h("a", attributes, prose(label.replace(/^`(.+)`$/, "$1")));
  // A phone has no hover, so a label that is not the address is followed by where it leads.
  const honest = label === url.href || `${label}/` === url.href;
  return honest ? anchor : h("span", {}, anchor, h("span", { class: "quiet" }, ` (${url.host || url.pathname})`));
}
