// How a question ended, and by whom.

import { h } from "../common/dom.js";
import { moment } from "../common/time.js";
import { named, prose } from "../text/shown.js";

/** @import { Question } from "../common/types.js" */

/** @type {Record<string, string>} */
const UNDECIDED = {
  expired: "Expired",
  withdrawn: "Withdrawn",
  session_closed: "Closed with its session",
};

/** @type {Record<string, string>} */
const UNDELIVERED = {
  expired: "It expired before the answer reached the agent.",
  withdrawn: "It was withdrawn before the answer reached the agent.",
  session_closed: "The session closed before the answer reached the agent.",
  rejected: "The agent refused this answer.",
  failed: "The answer could not be delivered.",
  delivery_uncertain: "It is not known whether the agent got this answer.",
};

/** @param {Question} question A question that no longer waits. */
export function ending(question) {
  const { decision, outcome, shown } = question;
  const trouble = decision ? UNDELIVERED[outcome] : undefined;
  const at = decision?.at ?? question.ended_at;
  const option = shown.options.find(({ id }) => id === decision?.answer.optionId);
  const [word, sign] = verdict(question);
  /** @type {"warn" | typeof sign} */
  const tone = trouble ? "warn" : sign;
  return {
    tone,
    line: [
      h("strong", {}, word),
      ...(decision ? [" by ", named(shown.by ?? "")] : [", with no answer"]),
      ...(at ? [" · ", moment(at)] : []),
      question.state === "decided" && " · on its way to the agent",
    ],
    record: [
      trouble && h("p", { class: "caution" }, trouble),
      shown.error && h("p", { class: "hint" }, prose(shown.error)),
      option?.irrevocable &&
        h("p", { class: "hint" }, "“", named(option.label), "”: the agent remembers this, and Sayso cannot revoke it."),
      shown.reason && h("p", { class: "words" }, h("span", { class: "unseen" }, "Reason: "), prose(shown.reason)),
      question.kind !== "confirmation" && shown.answers.length > 0 && answers(question),
    ],
  };
}

/**
 * @param {Question} question
 * @returns {[string, "yes" | "no" | "none"]}
 */
function verdict({ decision, kind, outcome }) {
  if (!decision) return [UNDECIDED[outcome] ?? "Failed", "none"];
  if (kind === "permission") {
    if (!decision.allows) return ["Denied", "no"];
    return [decision.grant_id && decision.by.kind === "person" ? "Allowed for this conversation" : "Allowed", "yes"];
  }
  if (decision.allows) return [kind === "trust" ? "Trusted" : "Confirmed", "yes"];
  return kind !== "confirmation" && decision.answer.kind === "form" ? ["Answered", "yes"] : ["Declined", "no"];
}

/** @param {Question} question */
function answers({ kind, shown }) {
  if (kind === "user_input") return h("p", { class: "words" }, prose(shown.answers[0].value));
  const rows = shown.answers.flatMap(({ label, value }) => [
    h("dt", {}, prose(label)),
    h("dd", { class: "words" }, prose(value)),
  ]);
  return h("dl", { class: "facts" }, rows);
}
