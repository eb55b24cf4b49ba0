// Embeds Sayso's chat: <script src="https://SERVER/widget.js" data-token-url="/sayso-token" defer></script>
// With no token named, it only defines <sayso-chat>, for the page to place.
"use strict";
{
  const script = document.currentScript;
  if (!(script instanceof HTMLScriptElement)) throw new Error('Load widget.js without type="module".');
  void import(new URL("assets/chat/element.js", script.src).href);

  const { token, tokenUrl, heading, theme } = script.dataset;
  if (token || tokenUrl) {
    const chat = document.createElement("sayso-chat");
    for (const [name, value] of Object.entries({ token, "token-url": tokenUrl, heading, theme })) {
      if (value) chat.setAttribute(name, value);
    }
    if (document.body) document.body.append(chat);
    else document.addEventListener("DOMContentLoaded", () => document.body.append(chat));
  }
}
