// Draws the README's pictures: SAYSO=PATH node screenshots.js ../../docs/images

import { tmpdir } from "node:os";
import { join } from "node:path";
import { becomes, choose, launch, Scene, sees, send } from "./support/browser.js";
import { editCall, shellCall } from "./support/server.js";

const folder = process.argv[2] ?? ".";
const options = { scripted: true, workspace: join(tmpdir(), "shop"), flags: ["--expire-after", "15m"] };

/**
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
async function shoot(page, name) {
  await page.mouse.move(0, 0);
  await becomes(() => page.locator('[aria-disabled="true"]').count(), 0);
  await page.screenshot({ path: join(folder, name) });
}

const browser = await launch();

await Scene.play(browser, { ...options, device: { viewport: { width: 880, height: 1030 } } }, async (scene) => {
  const { server } = scene;
  const client = (/** @type {string} */ body) =>
    `pub fn client() -> Client {\n    Client::builder()\n${body}        .build()\n}\n`;
  const edit = editCall(
    "src/client.rs",
    client("        .retries(1)\n"),
    client("        .retries(5)\n        .backoff(Backoff::Exponential)\n"),
  );
  server.script({ calls: [shellCall("git push --force origin main")] });
  await server.ask("Publish the fix.", { owner: "releases" });
  server.script({ calls: [edit] });
  await server.ask("Retry more.", { owner: "payments" });
  const page = await scene.inbox();
  await page.getByLabel("Reason").first().fill("Others use main. Open a pull request instead.");
  await shoot(page, "inbox.png");
});

await Scene.play(
  browser,
  { ...options, device: { viewport: { width: 480, height: 790 }, colorScheme: "dark" } },
  async (scene) => {
    scene.server.script(
      { calls: [shellCall("cargo test checkout")] },
      { say: "It fails because the test database has an **old schema**. I can rebuild it." },
      { calls: [shellCall("dropdb shop_test && make migrate")] },
    );
    const page = await scene.widget();
    await send(page, "Why does the checkout test fail?");
    await choose(page.getByRole("article").first(), "Allow once");
    await sees(page.getByRole("article").nth(1), "dropdb");
    await shoot(page, "widget.png");
  },
);

await browser.close();
