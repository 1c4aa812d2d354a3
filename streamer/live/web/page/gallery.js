// The styles' tiles, and adding, renaming and removing the user's own.

import { byId, make, once } from "./dom.js";
import { action } from "./notices.js";
import { request } from "./server.js";

const HOVER_MS = 120; // a pointer that only passes over a tile loads nothing
let styles = [];

const named = (wanted) => styles.find(({ name }) => name === wanted);
const paintings = (name) => `paintings?${new URLSearchParams({ name })}`;

export function offer(control, none, names) {
  const options = names.map((name) => new Option(name, name));
  document.querySelector(`[name=${control}]`).replaceChildren(new Option(none, ""), ...options);
}

function tile({ name, thumbnail }) {
  let timer;
  const load = () => request("POST", `paintings/prepare?${new URLSearchParams({ name })}`).catch(console.error);
  return make("label", { onpointerenter: () => { timer = setTimeout(load, HOVER_MS); }, onpointerleave: () => clearTimeout(timer) },
    make("input", { type: "radio", name: "style", value: name }),
    thumbnail ? make("img", { src: thumbnail, alt: "" }) : make("i"),
    make("span", {}, name));
}

export async function loadStyles() {
  styles = await (await request("GET", "styles")).json();
  const focused = document.activeElement.matches("[name=style]") && document.activeElement.value;
  byId("styles").replaceChildren(byId("styles").firstElementChild, ...styles.map(tile));
  [...byId("styles").elements].find(({ value }) => value === focused)?.focus();
  const names = styles.map(({ name }) => name);
  offer("blend_with", "Nothing", names);
  offer("background_style", "Unpainted", names);
}

export function showStyle(name) {
  const style = named(name);
  byId("credit").textContent = style?.credit ?? "";
  byId("own").hidden = !style?.own;
  if (byId("own").dataset.name !== name) byId("own").dataset.name = byId("own-name").value = name;
  for (const option of document.querySelector("[name=blend_with]").options) {
    option.disabled = Boolean(option.value) && named(option.value).network !== style?.network;
  }
  const alone = styles.filter(({ network }) => network === style?.network).length < 2;
  byId("blend-hint").textContent = alone
    ? "This style has a network of its own, so it blends with no other."
    : "Only styles that share a network can blend. The rest are greyed out.";
}

export function styleAfter(name, by) {
  return styles.at((styles.indexOf(named(name)) + by) % styles.length).name;
}

// `ask` sends a request and shows its answer. `largest` gives the size limit, in bytes.
export function listenForPaintings(ask, largest) {
  const use = action(async (files) => {
    if (!files.length) throw new Error("that is not a file: save the picture first, or copy and paste it");
    for (const file of [...files]) {
      if (file.size > largest()) throw new Error(`${file.name} is too large: the limit is ${largest() / 2 ** 20} MB`);
      await ask("PUT", paintings(file.name), file);
    }
  });
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  document.ondragover = (event) => { event.preventDefault(); highlight(true); };
  document.ondragleave = () => highlight(false);
  document.ondrop = (event) => {
    event.preventDefault();
    highlight(false);
    use(event.dataTransfer.files);
  };
  document.onpaste = ({ clipboardData: { files } }) => files.length && use(files);
  byId("own-painting").onclick = () => byId("painting-file").click();
  byId("painting-file").onchange = async ({ target }) => {
    await use(target.files);
    target.value = "";
  };
  byId("own").onsubmit = action(async (event) => {
    event.preventDefault();
    await ask("PATCH", paintings(byId("own").dataset.name), { to: byId("own-name").value });
  });
  byId("remove").onclick = once(action(() => ask("DELETE", paintings(byId("own").dataset.name))));
}
