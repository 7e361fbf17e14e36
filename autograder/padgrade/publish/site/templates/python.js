// Python, started as soon as a worker imports this. JupyterLite's kernel takes it for pyodide.mjs.

import { loadPyodide as load } from "./pyodide.mjs";

async function start() {
  const folder = new URL(".", import.meta.url).href;
  // The lock file names each wheel by its hash, so it alone has to be fresh.
  const lockFileContents = fetch(`${folder}pyodide-lock.json`, { cache: "no-cache" }).then((reply) => reply.json());
  const pyodide = await load({ indexURL: folder, packageBaseUrl: folder, lockFileContents, packages: {{ packages | tojson }} });
  for (const name of {{ modules | tojson }}) pyodide.pyimport(name);
  return pyodide;
}

const started = start();

export async function loadPyodide({ stdout, stderr }) {
  const pyodide = await started.catch(start); // the connection may have come back since
  pyodide.setStdout({ batched: stdout });
  pyodide.setStderr({ batched: stderr });
  return pyodide;
}
