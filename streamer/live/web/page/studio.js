// The studio: it shows the server's state, and sends the user's changes.

import { chooseCamera, keepCamera } from "./camera.js";
import { byId, make, once, sentence } from "./dom.js";
import { showDoodle } from "./doodle.js";
import { listenForPaintings, loadStyles, offer, showStyle, styleAfter } from "./gallery.js";
import { action, mention, say } from "./notices.js";
import { addressOf, forever, request, watch } from "./server.js";

const ACTIONS = { next: "Next style", previous: "Last style", record: "Record", blank: "Blank card" };
const control = (name) => document.querySelector(`aside [name=${name}]`);
const query = (name) => new URLSearchParams({ name });
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

let state, stylesVersion;
let unsent = null; // changes made while an earlier one is on its way
let sending = false;
let edits = 0; // a poll that began before an edit would move the control back

async function ask(method, path, body) {
  const began = method === "GET" ? edits : ++edits;
  const answer = await (await request(method, path, body)).json();
  if (answer.styles_version !== stylesVersion) {
    await loadStyles();
    if (stylesVersion === undefined) request("POST", "paintings/prepare").catch(console.error);
    stylesVersion = answer.styles_version;
  }
  if (began === edits && !unsent && !(sending && method === "GET")) show(answer);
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
  for (const input of document.querySelectorAll("#styles input, aside [name]")) {
    const value = look[input.name];
    if (input.type === "radio") input.checked = input.value === value;
    else if (input.type === "checkbox") input.checked = value;
    else if (input.value !== String(value ?? "")) input.value = value ?? "";
    if (input.type === "range") input.previousElementSibling.textContent = `${Math.round(value * 100)}%`;
  }
  if (!byId("brush").matches(":active")) showBrush(Math.log2(look.brush ?? 1));
  control("blend").disabled = !look.blend_with;
  control("background_style").disabled = !look.only;
  control("person_strength").disabled = Boolean(look.only && (look.only !== "person" || look.background_style));
  showStyle(look.style);
}

function showBrush(octaves) {
  byId("brush").value = octaves;
  byId("brush").previousElementSibling.textContent = `${Number((2 ** octaves).toFixed(2))}×`;
}

function presetItem(name) {
  const use = action(() => ask("POST", `do/preset?${query(name)}`));
  const forget = action(() => ask("DELETE", `presets?${query(name)}`));
  return make("li", {},
    make("button", { onclick: once(use) }, name),
    make("button", { onclick: once(forget), ariaLabel: `Delete ${name}` }, "×"));
}

function showPresets(names) {
  byId("presets").replaceChildren(...names.map(presetItem));
  const paths = [...Object.entries(ACTIONS), ...names.map((name) => [`preset?${query(name)}`, name])];
  byId("addresses").replaceChildren(...paths.map(([path, label]) =>
    make("label", {}, label, make("input", { readOnly: true, value: addressOf(`api/do/${path}`) }))));
}

function showCall({ virtual_camera: camera, output }) {
  Object.assign(byId("virtual-camera"), { checked: camera.on, disabled: Boolean(camera.missing) });
  const device = camera.system === "Linux" ? "the loopback camera" : "“OBS Virtual Camera”";
  byId("camera-hint").textContent = camera.missing
    ? `On ${camera.system}, ${camera.missing.replaceAll("`", "")}.`
    : `Turn it on, and choose ${device} in your meeting program.`;
  byId("bare-size").textContent = `${output.width} wide and ${output.height} high`;
}

const recordingPath = ({ recordings, last_recording: name }) => `${recordings}${recordings.includes("\\") ? "\\" : "/"}${name}`;

function showMessages() {
  const { look, offered, undo } = state;
  say("server", null);
  say("problems", state.problems.slice(state.source_problem ? 1 : 0).map(sentence).join(". "));
  mention("learning", state.learning, { calm: true });
  say("preparing", state.preparing && `preparing ${look.style}, which takes some seconds the first time`, { calm: true });
  say("blank", state.blank && "everyone sees a blank card", { calm: true, buttons: { "Show the picture": toggleBlank } });
  mention("undo", undo, { calm: true, buttons: { Undo: action(() => ask("POST", "undo")) } });
  const earlier = offered.only ? `only the ${offered.only} was painted` : "you were hardly painted";
  const again = { "Do that again": () => change(state.offered) };
  mention("offer", Object.keys(offered).length > 0 && `last time, ${earlier}`, { calm: true, buttons: again });
}

function show(next) {
  // Lists are rebuilt only when they change, so that they keep the keyboard's focus.
  const differs = (key) => JSON.stringify(next[key]) !== JSON.stringify(state?.[key]);
  if (differs("presets")) showPresets(Object.keys(next.presets));
  if (differs("regions")) offer("only", "Everything", next.regions);
  if (differs("sources")) {
    byId("source").replaceChildren(...Object.entries(next.sources).map(([name, label]) => new Option(label, name)));
  }
  if (differs("source") || differs("sources")) byId("source").value = next.source;
  if (state?.recording && !next.recording) mention("saved", `the recording is in ${recordingPath(state)}`, { calm: true });
  state = next;
  keepCamera(state, (problem) => say("camera", problem));
  showLook(state.look);
  showCall(state);
  showMessages();

  const { stats, engine, output } = state;
  showFigures(Math.round(stats.fps), stats.latency_ms, stats.dropped);
  showRecording(state.recording_seconds);
  document.body.classList.remove("offline");
  document.body.classList.toggle("preparing", state.preparing);
  byId("engine").textContent = `${output.width}×${output.height} · ${engine.name} ${engine.precision} · brush ${engine.brush}`;
  byId("blank").ariaPressed = String(state.blank);
  byId("download").hidden = state.recording || !state.last_recording;
  byId("offer").hidden = !state.source_problem;
  byId("source-problem").textContent = sentence(state.source_problem ?? "");
}

function showFigures(...figures) {
  ["fps", "latency", "dropped"].forEach((id, number) => { byId(id).textContent = figures[number] ?? "–"; });
}

function showRecording(seconds) {
  byId("record").ariaPressed = String(seconds !== null);
  byId("record").textContent = seconds === null ? "Record" : `Stop ${clock(seconds)}`;
}

function showLoss({ message }) {
  say("server", state?.recording ? `${message}. What was recorded is in ${recordingPath(state)}` : message);
  for (const topic of ["problems", "preparing", "learning", "blank", "undo"]) say(topic, null);
  showFigures();
  showRecording(null);
  document.body.classList.add("offline");
  stylesVersion = undefined; // another server may answer next
}

const useSource = action(async (name) => {
  byId("source").value = state.source; // until the server agrees
  await ask("PUT", "source", { name }); // first, as the server may hold the same camera
  if (name === "page") chooseCamera();
});

const download = action(async (path, name) => {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  make("a", { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
});

const toggleBlank = action(() => ask("POST", "do/blank"));

const SHORTCUTS = {
  "[": () => change({ style: styleAfter(state.look.style, -1) }),
  "]": () => change({ style: styleAfter(state.look.style, 1) }),
  s: () => byId("snapshot").click(),
  r: () => byId("record").click(),
  m: () => change({ mirror: !state.look.mirror }),
  b: toggleBlank,
};

function showTab() {
  const doodling = new URLSearchParams(location.search).has("doodle");
  document.body.classList.toggle("doodling", doodling);
  byId("live-tab").ariaCurrent = doodling ? null : "page";
  byId("doodle-tab").ariaCurrent = doodling ? "page" : null;
  showDoodle(doodling);
}

function listenToTabs() {
  for (const link of document.querySelectorAll("nav a")) {
    link.hash = location.hash; // the token
    link.onclick = (event) => {
      event.preventDefault();
      history.pushState(null, "", link.href);
      showTab();
    };
  }
  addEventListener("popstate", showTab);
  showTab();
}

function listen() {
  document.addEventListener("input", ({ target }) => {
    if (!target.matches("#styles input, aside [name]")) return;
    const values = { checkbox: target.checked, range: Number(target.value) };
    change({ [target.name]: values[target.type] ?? (target.value || null) });
  });
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type]), select");
    if (!state || typing || event.repeat || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    SHORTCUTS[event.key.toLowerCase()]?.();
  });
  document.addEventListener("focusin", ({ target }) => target.readOnly && target.select());
  for (const button of document.querySelectorAll("[data-source]")) {
    button.onclick = () => useSource(button.dataset.source);
  }
  // Each size needs an engine of its own, so it is sent only once the slider is let go.
  byId("brush").oninput = ({ target }) => showBrush(target.value);
  byId("brush").onchange = ({ target }) => change({ brush: 2 ** target.value });
  byId("source").onchange = ({ target }) => useSource(target.value);
  byId("virtual-camera").onchange = action(({ target }) => ask("PUT", "virtual-camera", { on: target.checked }));
  byId("snapshot").onclick = () => download("snapshot", `${state.look.style}.jpg`);
  byId("repaint").onclick = () => download("snapshot?unpainted=true", "repaint me.jpg");
  byId("download").onclick = () => download("recording", state.last_recording);
  byId("record").onclick = once(action(() => ask("PUT", "recording", { on: !state.recording })));
  byId("blank").onclick = toggleBlank;
  byId("new-preset").onsubmit = action(async (event) => {
    event.preventDefault();
    await ask("PUT", `presets?${query(byId("preset-name").value.trim())}`);
    event.target.reset();
  });
}

byId("bare").href = byId("bare-address").value = addressOf("bare");
addEventListener("hashchange", () => location.reload()); // a token was pasted in
listenToTabs();
listen();
listenForPaintings(ask, () => state.largest_file_bytes);
watch(byId("picture"), { studio: true });
forever(() => ask("GET", "state"), showLoss);
