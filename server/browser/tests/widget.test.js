import assert from "node:assert/strict";
import { becomes, buttonOf, choose, hasFocus, sees, send } from "../support/browser.js";
import { shellCall, TOKEN } from "../support/server.js";
import { scene } from "../support/test.js";

/** @param {import("playwright-core").Page} page */
const waiting = (page) => page.locator('article[data-state="pending"]');

/** @param {import("playwright-core").Page} page */
const transcript = (page) => page.getByRole("group", { name: "Conversation" }).ariaSnapshot();

scene("on another origin, one call is approved and one denied with a reason", {}, async (scene) => {
  const page = await scene.widget();
  await send(page, "run: make test");
  await choose(waiting(page), "Allow once");
  await sees(page, "Allowed by customer");
  await sees(page, "The call was allowed.");

  await send(page, "run: make deploy");
  await waiting(page).getByLabel("Reason").fill("Not today.");
  await choose(waiting(page), "Deny");
  await sees(page, "Denied by customer");
  await sees(page, "The answer was no: Not today.");
});

scene("a reload shows the same conversation, in the same order", { scripted: true }, async (scene) => {
  const calls = [shellCall("make a"), shellCall("make b")];
  scene.server.script({ say: "Two " }, { say: "calls." }, { calls }, { say: "I got {answers}." });
  const page = await scene.widget();
  await send(page, "Build both.");
  await becomes(() => waiting(page).count(), 2);
  await page.reload();
  await becomes(() => waiting(page).count(), 2);
  await choose(waiting(page).filter({ hasText: "make b" }), "Deny");
  await choose(waiting(page).filter({ hasText: "make a" }), "Allow once");
  await sees(page, "I got once, no.");
  await page.locator('.turn[data-state="completed"]').waitFor();

  const live = await transcript(page);
  assert.match(live, /Build both.*Two calls.*Allowed.*I got once/s);
  await page.reload();
  await becomes(() => transcript(page), live);
});

scene("a second tab shows the question, and its answer reaches the first", {}, async (scene) => {
  const [first, second] = [await scene.widget(), await scene.site()];
  await buttonOf(second, "Shop agent").waitFor();
  await send(first, "ask: Which branch?");
  await buttonOf(second, "Shop agent, 1 question waiting").click();
  await waiting(second).getByRole("textbox").fill("main");
  await choose(waiting(second), "Send answer");
  await sees(first, "Answered by customer");
  await sees(first, "You answered: main");
});

scene("the chat resumes after a restart, and repeats nothing", {}, async (scene) => {
  const page = await scene.widget();
  await send(page, "Hello.");
  await send(page, "confirm: Ship it?");
  await waiting(page).waitFor();
  await scene.server.stop("SIGTERM");
  await sees(page, "Reconnecting");
  await scene.server.start();
  await choose(waiting(page), "Confirm");
  await sees(page, "You confirmed.");
  assert.deepEqual(await page.locator(".markdown").allTextContents(), ["Hello.", "You confirmed."]);
});

scene("a message whose reply was lost stays in the box, and is not doubled", {}, async (scene) => {
  const page = await scene.widget();
  let lost = false;
  await page.route(/\/messages/, async (route) => {
    if (lost) return route.continue();
    lost = true;
    await route.fetch();
    await route.abort();
  });
  const box = page.getByRole("textbox", { name: "Message" });
  await box.fill("Only once.");
  await box.press("Enter");
  await sees(page, "cannot be reached");
  assert.equal(await box.inputValue(), "Only once.");
  await send(page, "Only once.");
  await send(page, "The end.");
  await becomes(() => page.locator(".markdown").allTextContents(), ["Only once.", "The end."]);
});

scene("text streams in before the run ends, and the run can be stopped", { scripted: true }, async (scene) => {
  scene.server.script({ say: "So **far**" }, { stall: true });
  const page = await scene.widget();
  await send(page, "Go.");
  await sees(page.locator(".markdown strong"), "far");
  await buttonOf(page, "New conversation").click();
  await sees(page, "The agent has not finished.");
  await buttonOf(page, "Stop the agent").click();
  await sees(page, "Stopped.");
  await becomes(() => hasFocus(page.getByRole("textbox", { name: "Message" })), true);
  await buttonOf(page, "New conversation").click();
  await sees(page, "What should the agent do?");
});

scene("a refused token is replaced through the host's function", {}, async (scene) => {
  const script = `let calls = 0;
    document.querySelector("sayso-chat").getToken = async () =>
      calls++ ? (await (await fetch("/token")).json()).token : "an-expired-token";`;
  scene.server.files.set("/own.js", script);
  scene.server.files.set(
    "/",
    `<!doctype html><sayso-chat inline></sayso-chat><script src="/own.js"></script><script src="${scene.server.url}widget.js"></script>`,
  );
  const page = await scene.visit(scene.server.siteUrl);
  await send(page, "Hello.");
  await sees(page.locator(".markdown"), "Hello.");
  assert.equal(scene.server.minted, 1);
});

scene("someone who may not decide waits for the inbox page", {}, async (scene) => {
  scene.server.user.can_decide = false;
  const page = await scene.widget();
  await send(page, "run: make deploy");
  await sees(waiting(page), "waits for someone who has the right to decide");
  assert.equal(await waiting(page).getByRole("button").count(), 0);
  const inbox = await scene.inbox();
  await sees(inbox, "for customer");
  await choose(waiting(inbox), "Allow once");
  await sees(page, "Allowed by operator");
});

scene("a host page's styles change nothing in the widget", {}, async (scene) => {
  const css = `
    html { font-size: 4px !important; direction: rtl !important; }
    body { transform: scale(0.5); overflow: hidden; height: 10px; }
    main { position: fixed; inset: 0; z-index: 2147483647; }
    * { color: red !important; font: italic 40px/3 serif !important; letter-spacing: 9px !important;
        text-transform: uppercase !important; --accent: red !important; --text: red !important; }
    sayso-chat, div, button, textarea { display: none !important; opacity: 0 !important; pointer-events: none !important; }`;
  const looks = [];
  for (const site of [{}, { css }]) {
    const page = await scene.widget(site);
    if (looks.length === 0) await send(page, "run: ls");
    await buttonOf(waiting(page), "Deny").click({ trial: true });
    looks.push(
      await page.locator("h2, article, article code, .primary").evaluateAll((elements) =>
        elements.map((element) => {
          const { color, font, direction, backgroundColor } = getComputedStyle(element);
          return [color, font, direction, backgroundColor, JSON.stringify(element.getBoundingClientRect())];
        }),
      ),
    );
  }
  assert(looks[0].length >= 5);
  assert.deepEqual(looks[1], looks[0]);
});

scene("the server's own chat page works, and shares the inbox's sign-in", {}, async (scene) => {
  const page = await scene.visit(`${scene.server.url}chat#token=${TOKEN}`);
  await send(page, "edit: client.toml");
  await sees(waiting(page).locator("ins"), "retries = 5");
  await page.getByRole("link", { name: "Inbox" }).click();
  await sees(page.locator("#waiting del"), "retries = 1");
});

scene("a hidden tab gives up its connection, and catches up when it is shown", {}, async (scene) => {
  const page = await scene.widget();
  await send(page, "run: ls");
  const id = (await waiting(page).getAttribute("data-id")) ?? "";
  // A headless tab is always in sight.
  const setHidden = (/** @type {boolean} */ value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await Promise.all([
    page.waitForEvent("requestfailed", (request) => request.url().includes("/events")),
    setHidden(true),
  ]);
  await scene.server.decide(id, "deny");
  await setHidden(false);
  await sees(page, "Denied by operator");
});
