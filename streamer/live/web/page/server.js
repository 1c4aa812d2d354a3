// Talking to the server: requests, and the picture.

const token = new URLSearchParams(location.hash.slice(1)).get("token");
const RECONNECT_MS = 1000;
const POLL_MS = 500;
const FROZEN_MS = 3000; // without an answer to a poll

export async function request(method, path, body) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const signal = path === "state" ? AbortSignal.timeout(FROZEN_MS) : null;
  const response = await fetch(`api/${path}`, { method, headers, signal, body: isFile ? body : JSON.stringify(body) })
    .catch(({ name }) => { throw new Error(name === "TimeoutError" ? "the server is not answering" : "the server has stopped"); });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

export function connect(path, query = {}) {
  const url = new URL(`api/${path}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams(token ? { ...query, token } : query);
  return new WebSocket(url);
}

// A hidden page lets go of its socket, so that the server encodes nothing for it.
export function watch(canvas, query) {
  if (document.hidden) {
    document.addEventListener("visibilitychange", () => watch(canvas, query), { once: true });
    return;
  }
  const socket = connect("picture", query);
  const screen = canvas.getContext("bitmaprenderer");
  let shown = Promise.resolve(); // keeps the pictures in order, though they decode side by side
  socket.onmessage = ({ data }) => {
    const decoded = createImageBitmap(data);
    shown = shown.then(async () => {
      const picture = await decoded;
      if (canvas.width !== picture.width || canvas.height !== picture.height) {
        [canvas.width, canvas.height] = [picture.width, picture.height];
      }
      screen.transferFromImageBitmap(picture);
    }).catch(console.error).then(() => socket.readyState === WebSocket.OPEN && socket.send(""));
  };
  const pause = () => {
    socket.onclose = null;
    socket.close();
    watch(canvas, query);
  };
  document.addEventListener("visibilitychange", pause, { once: true });
  socket.onclose = () => {
    document.removeEventListener("visibilitychange", pause);
    screen.transferFromImageBitmap(null);
    setTimeout(watch, RECONNECT_MS, canvas, query);
  };
}

export async function forever(poll, onError) {
  for (;;) await Promise.all([poll().catch(onError), new Promise((done) => setTimeout(done, POLL_MS))]);
}

// For another program to load, with the token if there is one.
export function addressOf(path) {
  const url = new URL(path, location.href);
  if (token && path.startsWith("api/")) url.searchParams.set("token", token);
  else url.hash = location.hash;
  return url.href;
}
