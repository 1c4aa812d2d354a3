import { watch } from "./server.js";

watch(document.getElementById("picture"), { studio: false });
