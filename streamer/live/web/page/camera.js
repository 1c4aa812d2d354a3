// Sending this browser's camera to the server, as JPEGs.

import { connect } from "./server.js";

const UNANSWERED_PICTURES = 2;
const CAUSES = {
  NotAllowedError: "access to the camera is forbidden: allow it in the browser's settings",
  NotFoundError: "this browser finds no camera",
  NotReadableError: "the camera is busy: close the other program that uses it",
};

// Returns a function that turns the camera off. `onEnd` is told if it goes off by itself.
export async function sendCamera({ width, height, fps }, onEnd) {
  if (!navigator.mediaDevices) throw new Error("browsers share a camera only with localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width, height, frameRate: fps } })
    .catch((error) => { throw new Error(CAUSES[error.name] ?? error.message); });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();

  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d", { alpha: false });
  const socket = connect("camera");
  const ticker = new Worker("ticker.js");
  let unanswered = 0;

  function stop() {
    socket.onclose = null;
    ticker.terminate();
    socket.close();
    stream.getTracks().forEach((track) => track.stop());
  }

  function endedBecause(cause) {
    return () => { stop(); onEnd(new Error(cause)); };
  }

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
  socket.onclose = endedBecause("the server stopped taking this camera");
  stream.getVideoTracks()[0].onended = endedBecause("the camera is unplugged");
  return stop;
}
