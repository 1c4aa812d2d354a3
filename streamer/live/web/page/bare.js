import { keepCamera } from "./camera.js";
import { forever, request, watch } from "./server.js";

watch(document.getElementById("picture"), { studio: false });
forever(async () => {
  const state = await (await request("GET", "state")).json();
  keepCamera(state, (problem) => problem && console.error(problem));
}, console.error);
