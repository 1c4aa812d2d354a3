// Sending this browser's camera to the server, as JPEGs. One tab sends, and the next takes over from it.

import { connect } from "./server.js";

const UNANSWERED_PICTURES = 2;
const RETRY_MS = 2000;
const CHOSEN = "camera"; // in the browser's storage: the user chose to send from here
const CAUSES = {
  NotAllowedError: "access to the camera is forbidden: allow it in the browser's settings",
  NotFoundError: "this browser finds no camera",
  NotReadableError: "the camera is busy: close the other program that uses it",
};

let turn = null; // aborted to stop sending, or to stop waiting for another tab

export const chooseCamera = () => localStorage.setItem(CHOSEN, "yes");

// Resolves when the server hangs up or the turn is aborted.
async function send(stream, { width, height, fps }, signal) {
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  if (signal.aborted) return;
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d", { alpha: false });
  const [socket, ticker] = [connect("camera"), new Worker("ticker.js")];
  let unanswered = 0;

  ticker.onmessage = async () => {
    if (unanswered >= UNANSWERED_PICTURES || !video.videoWidth) return;
    unanswered++;
    const scale = Math.max(width / video.videoWidth, height / video.videoHeight);
    const [across, down] = [video.videoWidth * scale, video.videoHeight * scale];
    context.drawImage(video, (width - across) / 2, (height - down) / 2, across, down);
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
    if (socket.readyState === WebSocket.OPEN) socket.send(jpeg);
  };
  socket.onopen = () => ticker.postMessage(1000 / fps);
  socket.onmessage = () => unanswered--;
  try {
    await new Promise((resolve, reject) => {
      socket.onclose = signal.onabort = resolve;
      stream.getVideoTracks()[0].onended = () => reject(new Error("the camera is unplugged"));
    });
  } finally {
    ticker.terminate();
    socket.close();
  }
}

async function takeTurn(output, signal, tell) {
  if (!navigator.mediaDevices) throw new Error("browsers share a camera only with localhost or over HTTPS");
  await navigator.locks.request(CHOSEN, { signal }, async () => {
    const { width, height, fps } = output;
    const stream = await navigator.mediaDevices.getUserMedia({ video: { width, height, frameRate: fps } });
    try {
      tell(null);
      await send(stream, output, signal);
    } finally {
      stream.getTracks().forEach((track) => track.stop());
    }
  });
}

// Call it with each state from the server. `tell` gets what is wrong, or null once nothing is.
export async function keepCamera({ source, output }, tell) {
  if (source !== "page") {
    localStorage.removeItem(CHOSEN); // so that nobody else's choice turns this camera on
    turn?.abort();
    return tell(null);
  }
  if (turn || !localStorage.getItem(CHOSEN)) return;
  const { signal } = turn = new AbortController();
  try {
    await takeTurn(output, signal, tell);
  } catch (error) {
    if (signal.aborted) return;
    tell(CAUSES[error.name] ?? error.message);
    if (error.name === "NotAllowedError") localStorage.removeItem(CHOSEN); // or it would ask for ever
    else await new Promise((done) => setTimeout(done, RETRY_MS));
  } finally {
    turn = null;
  }
}
