// The Doodle tab. It shares the studio's page, so that the camera and a recording go on behind it.

import { byId } from "./dom.js";
import { say } from "./notices.js";
import { request } from "./server.js";

const UNDO_STEPS = 20;
const HORIZON = 0.55;
const KEPT = "sketch"; // in the browser's storage
const sketch = byId("sketch");
const pen = sketch.getContext("2d", { willReadFrequently: true });
const earlier = [];

let colours, colour;
let painting = false;
let changed = false; // since the sketch that is being painted was taken

const complain = ({ message }) => say("doodle", byId("doodle").hidden ? null : message);

async function repaint() {
  changed = true;
  if (painting) return;
  painting = true;
  try {
    while (changed) {
      changed = false;
      const began = performance.now();
      const png = await new Promise((done) => sketch.toBlob(done));
      const address = URL.createObjectURL(await (await request("PUT", "doodle", png)).blob());
      URL.revokeObjectURL(byId("landscape").src);
      byId("landscape").src = byId("save").href = address;
      await byId("landscape").decode();
      byId("doodle-time").textContent = `${Math.round(performance.now() - began)} ms to repaint`;
      say("doodle", null);
    }
  } catch (error) {
    complain(error);
  } finally {
    painting = false;
    localStorage.setItem(KEPT, sketch.toDataURL());
  }
}

function remember() {
  earlier.push(pen.getImageData(0, 0, sketch.width, sketch.height));
  if (earlier.length > UNDO_STEPS) earlier.shift();
}

function startAgain() {
  const [first, second] = Object.values(colours);
  for (const [fill, top] of [[colours.sky ?? first, 0], [colours.grass ?? second, HORIZON]]) {
    pen.fillStyle = fill;
    pen.fillRect(0, Math.round(top * sketch.height), sketch.width, sketch.height);
  }
  repaint();
}

function listen() {
  const place = ({ offsetX, offsetY }) => [offsetX, offsetY].map((x) => x * sketch.width / sketch.clientWidth);
  let last;
  const draw = (event) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: byId("size").value, lineCap: "round" });
    pen.beginPath();
    pen.moveTo(last[0] + 0.01, last[1]); // a line of no length would leave no dot
    pen.lineTo(...(last = place(event)));
    pen.stroke();
    repaint();
  };
  sketch.onpointerdown = (event) => {
    remember();
    sketch.setPointerCapture(event.pointerId);
    last = place(event);
    draw(event);
  };
  sketch.onpointermove = (event) => sketch.hasPointerCapture(event.pointerId) && draw(event);
  byId("clear").onclick = () => { remember(); startAgain(); };
  byId("undo-stroke").onclick = () => {
    if (earlier.length) pen.putImageData(earlier.pop(), 0, 0);
    repaint();
  };
}

function brush([name, fill], number) {
  const [label, radio, swatch] = ["label", "input", "i"].map((tag) => document.createElement(tag));
  Object.assign(radio, { type: "radio", name: "label", checked: number === 1, onchange: () => { colour = fill; } });
  if (radio.checked) colour = fill;
  swatch.style.background = fill;
  label.append(radio, swatch, name.replaceAll("_", " "));
  return label;
}

async function start() {
  const labels = await (await request("GET", "doodle")).json();
  colours = Object.fromEntries(Object.entries(labels).map(([name, rgb]) => [name, `rgb(${rgb})`]));
  byId("brushes").replaceChildren(...Object.entries(colours).map(brush));
  byId("easel").hidden = false;
  listen();
  if (!localStorage.getItem(KEPT)) return startAgain();
  const kept = Object.assign(new Image(), { src: localStorage.getItem(KEPT) });
  await kept.decode();
  pen.drawImage(kept, 0, 0);
  repaint();
}

export function showDoodle(on) {
  byId("doodle").hidden = !on;
  say("doodle", null);
  if (on && !colours) start().catch(complain);
}
