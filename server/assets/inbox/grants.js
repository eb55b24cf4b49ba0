// The standing grants, each of which can be revoked.

import { messageOf } from "../common/api.js";
import { button, freshId, h, holdsFocus, setText } from "../common/dom.js";
import { moment } from "../common/time.js";
import { exact, named } from "../text/shown.js";

/** @import { Grant, Page } from "../common/types.js" */

export class Grants {
  #visit;
  #list = h("ul", { class: "grants" });
  #note = h("p", { class: "complaint", role: "alert" });
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #loads = 0;
  element = h("section", { hidden: true }, h("h2", {}, "Standing grants"), this.#list, this.#note);

  /** @param {import("../common/sign-in.js").Visit} visit */
  constructor(visit) {
    this.#visit = visit;
    // No event tells of a grant that was revoked elsewhere.
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh(), { signal: visit.signal });
  }

  refresh() {
    this.load().catch((error) => setText(this.#note, messageOf(error)));
  }

  async load() {
    const load = ++this.#loads;
    /** @type {Grant[]} */
    const grants = [];
    for (let cursor = ""; ;) {
      /** @type {Page<Grant>} */
      const page = await this.#visit.api.call("GET", `grants?limit=1000${cursor}`);
      grants.push(...page.items);
      if (page.next === null) break;
      cursor = `&cursor=${page.next}`;
    }
    if (load !== this.#loads) return;
    for (const [id, row] of this.#rows) if (!grants.some((grant) => grant.id === id)) markRevoked(row);
    for (const grant of grants)
      if (!this.#rows.has(grant.id)) this.#rows.set(grant.id, this.#list.appendChild(this.#row(grant)));
    this.element.hidden = this.#rows.size === 0;
    setText(this.#note, "");
  }

  /** @param {Grant} grant */
  #row(grant) {
    const title = h("p", { id: freshId() }, exact(grant.title));
    const scope = grant.kind === "trust" ? "Trusts " : "The same call, in one conversation, in ";
    const about = h(
      "p",
      { class: "hint" },
      scope,
      h("span", { class: "path" }, exact(grant.folder)),
      " · ",
      named(grant.by.name ?? grant.by.kind),
      " · ",
      moment(grant.at),
    );
    const revoke = button("refuse", "Revoke", () =>
      this.#visit.api.call("DELETE", `grants/${encodeURIComponent(grant.id)}`).then(
        () => markRevoked(row),
        (error) => setText(this.#note, messageOf(error)),
      ),
    );
    revoke.setAttribute("aria-describedby", title.id);
    const row = h("li", {}, h("div", {}, title, about), this.#visit.me.can_decide && revoke);
    return row;
  }
}

/**
 * The row stays, so that no other slides under the pointer.
 * @param {HTMLElement} row
 */
function markRevoked(row) {
  if (row.querySelector(".revoked")) return;
  const hadFocus = holdsFocus(row);
  row.querySelector("button")?.remove();
  const word = row.appendChild(h("span", { class: "revoked quiet", tabindex: -1 }, "Revoked"));
  if (hadFocus) word.focus();
}
