import { sendCamera } from "./camera.js";
import { linkTabs, request, watch } from "./server.js";

const POLL_MS = 500;
const NOTICE_MS = 6000;
const byId = (id) => document.getElementById(id);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

let state, styles, stylesVersion, stopCamera;
let notice = { text: "", until: 0 };
let unsent = null; // changes made while an earlier one is on its way
let sending = false;
let edits = 0; // a poll that began before an edit would move the control back

function complain(error) {
  notice = { text: sentence(String(error.message)), until: Date.now() + NOTICE_MS };
  byId("notice").textContent = notice.text;
}

function action(work) {
  return async (...values) => {
    try { await work(...values); } catch (error) { complain(error); }
  };
}

async function ask(method, path, body) {
  const began = method === "GET" ? edits : ++edits;
  const answer = await (await request(method, path, body)).json();
  if (answer.styles_version !== stylesVersion) await loadStyles(answer.styles_version);
  if (began === edits && !unsent) show(answer);
}

const change = action(async (changes) => {
  unsent = { ...unsent, ...changes };
  showLook(state.look = { ...state.look, ...changes });
  if (sending) return;
  sending = true;
  try {
    while (unsent) {
      const batch = unsent;
      unsent = null;
      await ask("PATCH", "look", batch);
    }
  } finally {
    [sending, unsent] = [false, null];
  }
});

function showLook(look) {
  for (const control of document.querySelectorAll("input[name], select[name]")) {
    const value = look[control.name];
    if (control.type === "radio") control.checked = control.value === value;
    else if (control.type === "checkbox") control.checked = value;
    else if (control.value !== String(value ?? "")) control.value = value ?? "";
    if (control.type === "range") control.previousElementSibling.textContent = `${Math.round(value * 100)}%`;
  }
  document.querySelector("[name=blend]").disabled = !look.blend_with;
  document.querySelector("[name=background_style]").disabled = !look.only;
  const named = (wanted) => styles.find(({ name }) => name === wanted);
  byId("credit").textContent = named(look.style)?.credit ?? "";
  for (const option of document.querySelector("[name=blend_with]").options) {
    option.disabled = Boolean(option.value) && named(option.value).network !== named(look.style)?.network;
  }
}

async function loadStyles(version) {
  [styles, stylesVersion] = [await (await request("GET", "styles")).json(), version];
  const choices = styles.map(({ name, thumbnail }) => make("label", {},
    make("input", { type: "radio", name: "style", value: name }),
    thumbnail ? make("img", { src: thumbnail, alt: "" }) : make("i"),
    make("span", {}, name)));
  byId("styles").replaceChildren(byId("styles").firstElementChild, ...choices);
  const names = styles.map(({ name }) => name);
  offer("blend_with", "Nothing", names);
  offer("background_style", "Unpainted", names);
}

function offer(control, none, names) {
  const options = names.map((name) => new Option(name, name));
  document.querySelector(`[name=${control}]`).replaceChildren(new Option(none, ""), ...options);
}

const usePaintings = action(async (files) => {
  if (!files.length) throw new Error("that is not a file: save the picture first, or copy and paste it");
  for (const file of [...files]) await ask("PUT", `paintings?${new URLSearchParams({ name: file.name })}`, file);
});

function listenForPaintings() {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  document.ondragover = (event) => { event.preventDefault(); highlight(true); };
  document.ondragleave = () => highlight(false);
  document.ondrop = (event) => {
    event.preventDefault();
    highlight(false);
    usePaintings(event.dataTransfer.files);
  };
  document.onpaste = ({ clipboardData: { files } }) => files.length && usePaintings(files);
  byId("own-painting").onclick = () => byId("painting-file").click();
  byId("painting-file").onchange = async ({ target }) => {
    await usePaintings(target.files);
    target.value = "";
  };
  request("POST", "paintings/prepare").catch(complain);
}

function presetItem([name, look]) {
  const forget = action(() => ask("DELETE", `presets?${new URLSearchParams({ name })}`));
  return make("li", {},
    make("button", { onclick: () => change(look) }, name),
    make("button", { onclick: forget, ariaLabel: `Delete ${name}` }, "×"));
}

function show(next) {
  // Lists are rebuilt only when they change, so that they keep the keyboard's focus.
  const differs = (key) => JSON.stringify(next[key]) !== JSON.stringify(state?.[key]);
  if (differs("presets")) byId("presets").replaceChildren(...Object.entries(next.presets).map(presetItem));
  if (differs("regions")) offer("only", "Everything", next.regions);
  if (differs("sources")) {
    const options = Object.entries(next.sources).map(([name, label]) => new Option(label, name));
    byId("source").replaceChildren(...options);
  }
  if (differs("source") || differs("sources")) byId("source").value = next.source;
  if (differs("source") && next.source !== "page") turnCameraOff();
  state = next;
  showLook(state.look);

  const { stats, engine, output } = state;
  byId("fps").textContent = Math.round(stats.fps);
  byId("latency").textContent = stats.latency_ms ?? "–";
  byId("dropped").textContent = stats.dropped;
  byId("engine").textContent =
    `${output.width}×${output.height} · ${engine.name} ${engine.precision} · brush ${engine.brush}`;
  byId("record").ariaPressed = String(state.recording);
  byId("download").hidden = state.recording || !state.last_recording;
  byId("offer").hidden = !state.source_problem;
  byId("source-problem").textContent = sentence(state.source_problem ?? "");
  const problems = [...state.problems.slice(state.source_problem ? 1 : 0), state.learning].filter(Boolean).map(sentence).join(". ");
  const text = Date.now() < notice.until ? notice.text : problems;
  if (byId("notice").textContent !== text) byId("notice").textContent = text;
}

function turnCameraOff() {
  stopCamera?.();
  stopCamera = null;
}

const useSource = action(async (name) => {
  byId("source").value = state.source; // until the server agrees
  turnCameraOff();
  await ask("PUT", "source", { name }); // first, as the server may hold the same camera
  if (name !== "page") return;
  const stop = await sendCamera(state.output, complain);
  turnCameraOff(); // another may have been started while the browser asked for permission
  stopCamera = stop;
  if (state.source !== "page") turnCameraOff();
});

const download = action(async (path, name) => {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  make("a", { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
});

function stepStyle(by) {
  const at = styles.findIndex(({ name }) => name === state.look.style);
  change({ style: styles.at((at + by) % styles.length).name });
}

const SHORTCUTS = {
  "[": () => stepStyle(-1),
  "]": () => stepStyle(1),
  s: () => byId("snapshot").click(),
  r: () => byId("record").click(),
  m: () => change({ mirror: !state.look.mirror }),
};

function listen() {
  document.addEventListener("input", ({ target }) => {
    if (!target.name) return;
    const values = { checkbox: target.checked, range: Number(target.value) };
    change({ [target.name]: values[target.type] ?? (target.value || null) });
  });
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("#preset-name, select");
    if (typing || event.repeat || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    SHORTCUTS[event.key.toLowerCase()]?.();
  });
  for (const button of document.querySelectorAll("[data-source]")) {
    button.onclick = () => useSource(button.dataset.source);
  }
  byId("source").onchange = ({ target }) => useSource(target.value);
  byId("snapshot").onclick = () => download("snapshot", `${state.look.style}.jpg`);
  byId("repaint").onclick = () => download("snapshot?unpainted=true", "repaint me.jpg");
  byId("download").onclick = () => download("recording", state.last_recording);
  byId("record").onclick = action(() => ask("PUT", "recording", { on: !state.recording }));
  byId("new-preset").onsubmit = action(async (event) => {
    event.preventDefault();
    await ask("PUT", `presets?${new URLSearchParams({ name: byId("preset-name").value.trim() })}`);
    event.target.reset();
  });
}

async function start() {
  await ask("GET", "state");
  linkTabs();
  listen();
  listenForPaintings();
  watch(byId("picture"), { studio: true });
  const poll = action(() => sending || ask("GET", "state"));
  for (;;) await Promise.all([poll(), new Promise((done) => setTimeout(done, POLL_MS))]);
}

addEventListener("hashchange", () => location.reload()); // a token was pasted in
start().catch(complain);
