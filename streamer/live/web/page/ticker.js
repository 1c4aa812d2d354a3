// A worker's timer keeps its pace while the tab is hidden behind a call. The page's own does not.
onmessage = ({ data: milliseconds }) => setInterval(postMessage, milliseconds, null);
