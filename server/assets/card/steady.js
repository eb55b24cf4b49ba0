// Keeps a card from catching a click or a key that was meant for something else.
//
// Controls work only once they have stood still for a moment. Scrolling by the person does not
// count as moving; appearing, being pushed by other content and a return to the tab do.

const SETTLING_MS = 600;
const SAMPLING_MS = 100;

/** @type {Set<Steady>} */
const watched = new Set();
let timer = 0;

/** Makes every card wait again, as when the focus has been taken from where the person left it. */
export function unsettleAll() {
  for (const steady of watched) steady.unsettle();
}

document.addEventListener("visibilitychange", unsettleAll);

export class Steady {
  #controls;
  #onSample;
  #place = "";
  #layout = "";
  #offset = 0;
  #movedAt = performance.now();
  #pressedAt = 0;

  /**
   * @param {HTMLElement} controls
   * @param {(settled: boolean) => void} onSample
   */
  constructor(controls, onSample) {
    this.#controls = controls;
    this.#onSample = onSample;
    controls.addEventListener("pointerdown", (event) => (this.#pressedAt = event.timeStamp));
    controls.addEventListener("keydown", (event) => {
      // A key that is still held from somewhere else is no decision.
      if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) {
        event.preventDefault();
      }
    });
    watched.add(this);
    timer ||= window.setInterval(() => Steady.#sampleAll(), SAMPLING_MS);
  }

  /**
   * Whether the controls stood still before the person began this click or key.
   * @param {Event} event
   */
  admits(event) {
    this.#measure();
    const byPointer = event instanceof MouseEvent && event.detail > 0;
    // The second half of a double click belongs to whatever took the first.
    if (byPointer && event.detail > 1) return false;
    const began = byPointer && event.timeStamp - this.#pressedAt < 5000 ? this.#pressedAt : event.timeStamp;
    return began - this.#movedAt >= SETTLING_MS;
  }

  unsettle() {
    this.#movedAt = performance.now();
    this.#onSample(false);
  }

  stop() {
    watched.delete(this);
    if (watched.size === 0) {
      clearInterval(timer);
      timer = 0;
    }
  }

  static #sampleAll() {
    // All reads come before all writes, so the page is laid out once.
    for (const steady of watched) steady.#measure();
    for (const steady of watched) steady.#onSample(performance.now() - steady.#movedAt >= SETTLING_MS);
  }

  #measure() {
    const scroller = this.#controls.closest("[data-scrolls]") ?? document.documentElement;
    // The buttons are what must stand still, not the boxes above them or the note below.
    const box = (this.#controls.querySelector(".buttons") ?? this.#controls).getBoundingClientRect();
    const place = [box.left, box.top, box.width].map(Math.round).join();
    const layout = [box.left, box.width, scroller.scrollHeight, scroller.clientHeight].map(Math.round).join();
    const offset = box.top + scroller.scrollTop;
    const scrolledOnly = layout === this.#layout && Math.abs(offset - this.#offset) < 2;
    if (place !== this.#place && !scrolledOnly) this.#movedAt = performance.now();
    [this.#place, this.#layout, this.#offset] = [place, layout, offset];
  }
}
