// One run in the chat: the person's message, then text, tool calls and cards in the order they came.

import { h, icon, setText } from "../common/dom.js";
import { markdown } from "../text/markdown.js";
import { exact, prose } from "../text/shown.js";

/** @import { ServerEvent, Tool } from "../common/types.js" */

/** @typedef {{ type: string, text: string, element: HTMLElement, body: HTMLElement }} Passage */

/** @type {Record<string, [string, import("../common/dom.js").IconName, string]>} Words, icon and tone. */
const TOOL_STATUS = {
  pending: ["waiting", "clock", "none"],
  running: ["running", "run", "none"],
  completed: ["done", "yes", "yes"],
  failed: ["failed", "warn", "no"],
  denied: ["denied", "no", "no"],
  cancelled: ["cancelled", "none", "none"],
  unknown: ["may have run", "warn", "warn"],
};

/** @type {Record<string, string>} */
const STATE = { queued: "Queued…", running: "Working…", cancelling: "Stopping…", cancelled: "Stopped." };

export class Turn {
  state = "queued";
  #parts = h("div", { class: "parts" });
  #status = h("p", { class: "progress" });
  /** @type {Passage[]} */
  #passages = [];
  /** How many passages came before the latest checkpoint. */
  #kept = 0;
  /** @type {Passage | null} */
  #open = null;
  /** @type {Set<Passage>} */
  #stale = new Set();
  /** @type {Map<string, { tool: Tool, row: HTMLElement }>} */
  #tools = new Map();

  /** @param {string} message */
  constructor(message) {
    const said = h("p", { class: "said" }, h("span", { class: "unseen" }, "You: "), h("bdi", {}, prose(message)));
    this.element = h(
      "div",
      { class: "turn" },
      said,
      h("span", { class: "unseen" }, "Agent: "),
      this.#parts,
      this.#status,
    );
  }

  get hasEnded() {
    return ["completed", "failed", "cancelled"].includes(this.state);
  }

  /** What the agent has said since it last began or went on, and how it stopped. */
  get latest() {
    this.draw();
    const said = this.#passages.slice(this.#kept).filter(({ type }) => type === "text");
    return [...said.flatMap(({ body }) => [...body.children]), this.#status]
      .map((part) => part.textContent)
      .join(" ")
      .trim();
  }

  /**
   * A card goes before the calls that wait for it, so that each result follows its decision.
   * @param {HTMLElement} card
   */
  addCard(card) {
    this.#open = null;
    const parts = [...this.#parts.children];
    const last = parts.findLastIndex((part) => !part.matches('.tool[data-status="pending"]'));
    this.#parts.insertBefore(card, parts[last + 1] ?? null);
  }

  /** @param {HTMLElement} element */
  #add(element) {
    this.#open = null;
    this.#parts.append(element);
  }

  /** @param {ServerEvent} event */
  apply(event) {
    switch (event.type) {
      case "text":
      case "thought":
        return this.#write(event.type, event.text);
      case "notice":
        return this.#add(h("p", { class: "caution" }, icon("warn"), h("span", {}, prose(event.text))));
      case "tool":
        return this.#showTool(event);
      case "state":
        return this.#setState(event.state, event.error?.message);
      case "cancelling":
        return this.#setState("cancelling");
      case "restarted":
        for (const passage of this.#passages.splice(this.#kept)) passage.element.remove();
        this.#open = null;
        return this.#giveUpOn(["running"]);
    }
  }

  /** Draws the text that has come. A block that is unchanged is left alone, and any selection with it. */
  draw() {
    for (const { body, text } of this.#stale) {
      const blocks = markdown(text);
      const drawn = [...body.children];
      const differs = drawn.findIndex((block, at) => !block.isEqualNode(blocks[at] ?? null));
      const same = differs < 0 ? drawn.length : differs;
      for (const block of drawn.slice(same)) block.remove();
      for (const block of blocks.slice(same)) body.append(block);
    }
    this.#stale.clear();
  }

  /**
   * @param {string} type
   * @param {string} text
   */
  #write(type, text) {
    let passage = this.#open;
    if (passage?.type !== type) {
      const body = h("div", { class: "markdown" });
      const element = type === "text" ? body : h("details", { class: "thought" }, h("summary", {}, "Reasoning"), body);
      passage = { type, text: "", element, body };
      this.#add(element);
      this.#passages.push(passage);
    }
    passage.text += text;
    this.#open = passage;
    this.#stale.add(passage);
  }

  /** @param {Tool} tool */
  #showTool(tool) {
    const known = this.#tools.get(tool.id);
    const row = known?.row ?? h("p", { class: "tool" });
    if (!known) this.#add(row);
    const title = tool.title ?? known?.tool.title ?? null;
    this.#tools.set(tool.id, { tool: { ...tool, title }, row });
    const [words, sign, tone] = TOOL_STATUS[tool.status] ?? TOOL_STATUS.unknown;
    row.dataset.tone = tone;
    row.dataset.status = tool.status;
    const failure = tool.status === "failed" && tool.error && h("span", { class: "words" }, ": ", prose(tool.error));
    const call = h("span", { class: "path" }, exact(title ?? tool.name));
    row.replaceChildren(icon(sign), h("span", {}, call, " ", h("strong", {}, words), failure));
  }

  /**
   * @param {string} state
   * @param {string} [error]
   */
  #setState(state, error) {
    this.state = state;
    if (state === "running") [this.#kept, this.#open] = [this.#passages.length, null];
    if (this.hasEnded) this.#giveUpOn(["pending", "running"]);
    this.element.dataset.state = state;
    this.#status.className = state === "failed" ? "complaint" : "progress";
    if (state === "failed") this.#status.replaceChildren(prose(`The run failed: ${error ?? "no cause was given"}`));
    else setText(this.#status, STATE[state] ?? "");
  }

  /** @param {string[]} statuses */
  #giveUpOn(statuses) {
    for (const { tool } of this.#tools.values()) {
      if (statuses.includes(tool.status)) this.#showTool({ ...tool, status: "unknown" });
    }
  }
}
