// The server's own chat page, which shows the widget as any site would.

import { h } from "../common/dom.js";
import { signedIn } from "../common/sign-in.js";
import "./element.js";

signedIn("Chat", ({ token, me, main }) => {
  const chat = Object.assign(document.createElement("sayso-chat"), { getToken: () => token });
  chat.setAttribute("inline", "");
  chat.setAttribute("heading", `Chat with ${me.agent}`);
  const cues = ["run: COMMAND", "edit: PATH", "ask: TEXT", "form: TEXT"].flatMap((cue) => [" ", h("code", {}, cue)]);
  main.append(h("h1", { class: "unseen" }, "Chat"), chat);
  if (me.agent === "fake") main.append(h("p", { class: "hint cues" }, "This agent only pretends. Try", cues));
});
