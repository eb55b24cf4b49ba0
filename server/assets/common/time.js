// Times, by the server's clock: a deadline is the server's, however wrong this device's clock is.

import { h, setText } from "./dom.js";

let skew = 0;

/** @param {string | null} header A response's `Date`, which is only good to the second. */
export function setClock(header) {
  const difference = Date.parse(header ?? "") - Date.now();
  if (!Number.isNaN(difference)) skew = Math.abs(difference) > 3000 ? difference : 0;
}

/** @param {string} time */
export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(undefined, { timeStyle: "short", dateStyle: today ? undefined : "medium" });
  return h("time", { datetime: time, title: date.toLocaleString() }, text);
}

/**
 * @param {HTMLElement} element
 * @param {string} deadline
 */
export function showTimeLeft(element, deadline) {
  const seconds = Math.ceil((Date.parse(deadline) - Date.now() - skew) / 1000);
  element.classList.toggle("soon", seconds <= 60);
  setText(element, seconds > 0 ? `${span(seconds)} left` : "Time is up");
}

/** @param {number} seconds */
function span(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)} days`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return seconds >= 120 ? `${minutes} min` : `${seconds} s`;
}
