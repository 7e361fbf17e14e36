while (!window.jupyterapp) await new Promise((resolve) => setTimeout(resolve, 100));
const app = window.jupyterapp;
const contents = app.serviceManager.contents;
const bars = [...document.querySelectorAll(".padlib-bar")];
const inAddress = () => new URLSearchParams(location.search).get("path");
const path = () => app.shell.currentWidget?.context?.path ?? inAddress() ?? "";

// The address names the open file, so that a reload opens it again.
function keepInAddress() {
  if (path()) history.replaceState(null, "", `?${new URLSearchParams({ path: path() })}`);
}

// The bar speaks the language of the open notebook's folder.
const currentBar = () => bars.find((bar) => bar.dataset.folder && path().startsWith(bar.dataset.folder)) ?? bars[0];
function showBar() {
  for (const bar of bars) bar.hidden = bar !== currentBar();
  window.dispatchEvent(new Event("resize"));
}

// JupyterLab's own Download gives the file as it was last saved.
async function download() {
  const context = app.shell.currentWidget?.context;
  if (!context) return alert(currentBar().dataset.openOne);
  await context.ready;
  const file = new Blob([context.model.toString()], { type: "application/x-ipynb+json" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file) });
  link.download = context.path.split("/").pop();
  link.click();
}

// JupyterLab's own Upload leaves an open notebook as it was, to be saved over the file.
async function bringBack(file) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  if (!Array.isArray(content?.cells)) return alert(currentBar().dataset.notANotebook);
  const place = path().replace(/[^/]*$/, "") + file.name.replace(/(\.ipynb)?(\.json|\.txt)?$/i, ".ipynb");
  const isThere = await contents.get(place, { content: false }).then(() => true, () => false);
  if (isThere && !confirm(`${place}\n\n${currentBar().dataset.replace}`)) return;
  if (!isThere) await contents.save(place, { type: "notebook", format: "json", content });
  const { context } = await app.commands.execute("docmanager:open", { path: place });
  await context.ready;
  context.model.fromJSON(content);
  await context.save();
}

function chooseFile() {
  const input = Object.assign(document.createElement("input"), { type: "file" });
  input.onchange = () => bringBack(input.files[0]);
  input.click();
}

for (const bar of bars) {
  bar.querySelector(".padlib-download").onclick = download;
  bar.querySelector(".padlib-upload").onclick = chooseFile;
}
showBar();
app.shell.currentChanged.connect(showBar);
app.shell.currentPathChanged.connect(keepInAddress);
navigator.storage?.persist(); // or a browser that is short of room may clear the work

await app.restored;
if (inAddress()) await app.commands.execute("filebrowser:open-path", { path: inAddress() });
if (innerWidth < 700) app.shell.collapseLeft(); // the list of files would take half of a phone
