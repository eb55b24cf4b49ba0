// Gives each test a scene of its own, in a browser that the file's tests share.

import { after, test } from "node:test";
import { launch, Scene } from "./browser.js";

const browser = await launch();
after(() => browser.close());

/**
 * @param {string} name
 * @param {Parameters<typeof Scene.play>[1]} options
 * @param {(scene: Scene) => Promise<void>} play
 */
export function scene(name, options, play) {
  void test(name, { timeout: 600_000 }, () => Scene.play(browser, options, play));
}
