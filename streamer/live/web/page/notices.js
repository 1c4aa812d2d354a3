// Messages over the picture. Each has a topic, and stays until that topic is said again or dropped.

import { byId, make, once, sentence } from "./dom.js";

const shown = new Map();

// `buttons` maps a label to its handler. A `calm` message is news, and not a fault.
export function say(topic, text, { calm = false, buttons = {} } = {}) {
  if ((shown.get(topic)?.text ?? "") === (text || "")) return;
  shown.get(topic)?.element.remove();
  shown.delete(topic);
  if (!text) return;
  const choices = Object.entries(buttons).map(([label, handler]) => make("button", { onclick: once(handler) }, label));
  const element = make("p", { className: calm ? "calm" : "" }, make("span", {}, sentence(text)), ...choices);
  shown.set(topic, { text, element });
  byId("notice").append(element);
}

// As `say`, with a button that hides it until its text changes.
export function mention(topic, text, options = {}) {
  const hide = () => { shown.get(topic).element.hidden = true; };
  say(topic, text, { ...options, buttons: { ...options.buttons, Dismiss: hide } });
}

// What the user asked for. Its failure shows until they ask for something else.
export function action(work) {
  return async (...values) => {
    say("action", null);
    try { await work(...values); } catch (error) { mention("action", String(error.message)); }
  };
}
