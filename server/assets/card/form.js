// The fields of a form, and the answers that they make.

import { freshId, h } from "../common/dom.js";
import { prose } from "../text/shown.js";

/** @import { Field, FieldAnswer } from "../common/types.js" */

/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => { answer: FieldAnswer } | string | null} read An answer, a complaint or nothing.
 */

/**
 * @param {Field[]} fields
 * @param {string} title A field whose label only repeats the card's title does not show it.
 */
export function form(fields, title) {
  const parts = fields.map((field) => {
    const complaint = h("p", { class: "complaint", id: freshId() });
    const hint = field.description ? h("p", { class: "hint", id: freshId() }, prose(field.description)) : null;
    const optional = !field.required && h("span", { class: "quiet" }, " (optional)");
    const label = h("span", { class: field.label === title && "unseen" }, prose(field.label), optional);
    const control = field.kind === "text" ? text(field, label, hint) : choices(field, label, hint);
    control.element.append(complaint);
    const inputs = [...control.element.querySelectorAll("input, textarea")];
    for (const input of inputs) input.setAttribute("aria-describedby", `${hint?.id ?? ""} ${complaint.id}`.trim());
    return { field, control, complaint, inputs };
  });

  /** The answers, or null after showing what is wrong and going there. */
  function read() {
    /** @type {[string, FieldAnswer][]} */
    const answers = [];
    let firstWrong;
    for (const { field, control, complaint, inputs } of parts) {
      const value = control.read() ?? (field.required ? "This needs an answer." : null);
      const wrong = typeof value === "string";
      complaint.textContent = wrong ? value : "";
      for (const input of inputs) input.setAttribute("aria-invalid", String(wrong));
      if (wrong) firstWrong ??= inputs[0];
      else if (value) answers.push([field.id, value.answer]);
    }
    if (firstWrong instanceof HTMLElement) firstWrong.focus();
    return firstWrong ? null : Object.fromEntries(answers);
  }

  return { elements: parts.map(({ control }) => control.element), read };
}

/** @type {(field: Field, label: HTMLElement, hint: HTMLElement | null) => Control} */
function text(field, label, hint) {
  const secret = field.sensitive;
  const common = { id: freshId(), autocomplete: "off", spellcheck: secret && "false", required: field.required };
  const input = field.multiline
    ? h("textarea", { ...common, rows: 3, class: secret && "secret" })
    : h("input", { ...common, type: secret ? "password" : "text" });
  return {
    element: h("div", { class: "field" }, h("label", { for: input.id }, label), hint, input),
    read: () =>
      input.value.trim() ? (tooLong(input.value, field.max_length ?? undefined) ?? { answer: input.value }) : null,
  };
}

/**
 * Stands in for `maxlength`, which would cut pasted text without a word.
 * @param {string} value
 */
function tooLong(value, most = 4000) {
  return value.length > most ? `This has ${value.length} characters, and the limit is ${most}.` : null;
}

/** @type {(field: Field, label: HTMLElement, hint: HTMLElement | null) => Control} */
function choices(field, label, hint) {
  const name = freshId();
  const several = field.kind === "multi_select";
  const type = several || field.kind === "confirmation" ? "checkbox" : "radio";
  const element = h("fieldset", { class: "field" }, h("legend", {}, label), hint);
  /** @type {(label: string, description?: string | null) => HTMLInputElement} */
  const add = (label, description) => {
    const input = h("input", { type, name });
    const words = h("span", {}, prose(label), description && h("span", { class: "hint" }, prose(description)));
    element.append(h("label", { class: "choice" }, input, words));
    return input;
  };
  const addNone = () => type === "radio" && !field.required && (add("No answer").checked = true);

  if (field.kind === "confirmation") {
    const box = add(field.confirm_label || "Confirm");
    return { element, read: () => ({ answer: box.checked }) };
  }
  if (field.kind === "boolean") {
    const [yes, no] = [add("Yes"), add("No")];
    addNone();
    return { element, read: () => (yes.checked || no.checked ? { answer: yes.checked } : null) };
  }

  const most = field.max_selections ?? 1;
  if (several) element.append(h("p", { class: "hint" }, `Choose up to ${most}.`));
  const options = field.options.map(({ value, label, description }) => ({
    value,
    box: add(label || value, description),
  }));
  const otherBox = field.allow_other ? add("Other") : null;
  const other = h("input", {
    type: field.sensitive ? "password" : "text",
    class: "other",
    autocomplete: "off",
    "aria-label": "Your other answer",
  });
  if (otherBox) {
    element.append(other);
    other.addEventListener("input", () => (otherBox.checked = true));
  }
  addNone();

  function read() {
    const values = options.filter(({ box }) => box.checked).map(({ value }) => value);
    if (values.length + Number(otherBox?.checked ?? false) > most) return `Choose no more than ${most}.`;
    if (otherBox?.checked) {
      if (!other.value.trim()) return "Write your other answer.";
      const free = { other: other.value };
      return tooLong(other.value) ?? { answer: several ? [...values, free] : free };
    }
    if (values.length === 0) return null;
    return { answer: several ? values : values[0] };
  }
  return { element, read };
}
