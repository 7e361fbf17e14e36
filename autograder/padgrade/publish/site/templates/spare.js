// Keeps a Python started before JupyterLite asks for one: while the page loads, and for the next lesson.

const script = {{ worker | tojson }};
let spare = null;
let lull;

function startSpare() {
  if (spare || crossOriginIsolated) return; // with those headers, JupyterLite runs another script
  spare = new Worker(`../static/pyodide/spare.js?${script}`, { type: "module" });
  spare.onerror = () => (spare = null);
}

// The next one waits until no cell has run for a while, so as not to slow them.
function startSpareInALull(_session, status) {
  clearTimeout(lull);
  if (status === "idle") lull = setTimeout(startSpare, 2000);
}

window.Worker = new Proxy(Worker, {
  construct(Plain, [address, options]) {
    if (!spare || !String(address).includes(`/static/${script}`)) return new Plain(address, options);
    const taken = spare;
    spare = null;
    return taken;
  },
});
startSpare();
