// An ACP agent for what the demo cannot do: it streams, offers options of its own and asks about
// several calls at once. It executes nothing. `script.json` in its folder holds its next turn.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** @typedef {{ say: string } | { calls: object[] } | { stall: true }} Step */

const OPTIONS = [
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "once", name: "Allow", kind: "allow_once" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
];

/** @type {Map<string, (result: any) => void>} */
const awaited = new Map();
let cancel = () => {};
let calls = 0;

const send = (/** @type {object} */ message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (/** @type {object} */ update) => send({ method: "session/update", params: { sessionId: "s", update } });
const say = (/** @type {string} */ text) =>
  update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

/** @param {object} call */
async function ask(call) {
  const id = `call-${++calls}`;
  const toolCall = { toolCallId: id, ...call };
  update({ sessionUpdate: "tool_call", status: "pending", ...toolCall });
  send({ id, method: "session/request_permission", params: { sessionId: "s", toolCall, options: OPTIONS } });
  const { outcome } = await new Promise((resolve) => awaited.set(id, resolve));
  const status = ["once", "always"].includes(outcome.optionId) ? "completed" : "failed";
  update({ sessionUpdate: "tool_call_update", toolCallId: id, status });
  return outcome.optionId ?? "cancelled";
}

async function turn() {
  let stopReason = "end_turn";
  const cancelled = new Promise((resolve) => (cancel = () => resolve((stopReason = "cancelled"))));
  let answers = "";
  /** @type {Step[]} */
  const steps = JSON.parse(readFileSync("script.json", "utf8"));
  for (const step of steps) {
    if (stopReason === "cancelled") break;
    if ("say" in step) say(step.say.replace("{answers}", answers));
    else if ("calls" in step) answers = (await Promise.all(step.calls.map(ask))).join(", ");
    else await cancelled;
  }
  return { stopReason };
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, result } = JSON.parse(line);
  if (method === "initialize") send({ id, result: { protocolVersion: 1, agentCapabilities: {}, authMethods: [] } });
  else if (method === "session/new") send({ id, result: { sessionId: "s" } });
  else if (method === "session/prompt") send({ id, result: await turn() });
  else if (method === "session/cancel") cancel();
  else awaited.get(id)?.(result);
});
