while (!window.jupyterapp) await new Promise((resolve) => setTimeout(resolve, 100));
const app = window.jupyterapp;
const contents = app.serviceManager.contents;
const bars = [...document.querySelectorAll(".padlib-bar")];
const news = document.querySelector(".padlib-news");
const inAddress = () => new URLSearchParams(location.search).get("path");
const path = () => app.shell.currentWidget?.context?.path ?? inAddress() ?? "";

// The bar speaks the language of the open notebook's folder.
const currentBar = () => bars.find((bar) => bar.dataset.folder && path().startsWith(bar.dataset.folder)) ?? bars[0];
const words = (message, name) => currentBar().dataset[message].replace("{name}", () => name);

function showBar(...sentences) {
  for (const bar of bars) bar.hidden = bar !== currentBar();
  news.textContent = sentences.join(" ");
  window.dispatchEvent(new Event("resize"));
}

// The address names the open file, so that a reload opens it again.
function keepInAddress() {
  if (path()) history.replaceState(null, "", `?${new URLSearchParams({ path: path() })}`);
}

// Two tabs with one notebook would each save over the other. So only the later one keeps it open.
const tabs = new BroadcastChannel(`padlib ${new URL("..", location)}`);
tabs.onmessage = ({ data: opened }) => {
  for (const widget of [...app.shell.widgets("main")].filter((each) => each.context?.path === opened)) {
    const said = words("elsewhere", opened);
    widget.dispose();
    showBar(said);
  }
};

// JupyterLab's own Download gives the file as it was last saved.
async function download() {
  const context = app.shell.currentWidget?.context;
  if (!context) return showBar(words("openOne"));
  await context.ready;
  const file = new Blob([context.model.toString()], { type: "application/x-ipynb+json" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file) });
  link.download = context.path.split("/").pop();
  link.click();
}

const exists = (place) => contents.get(place, { content: false }).then(() => true, () => false);
const sources = (notebook) => notebook.cells.map((cell) => [cell.source].flat().join("")).join("\n");
const isNotebook = (content) =>
  content?.nbformat === 4 && content.metadata && Array.isArray(content.cells) && content.cells.every((cell) => cell?.cell_type);

// Where the front page's link leads, even for "homework (1).ipynb" or another language's file.
async function placeFor(file, notebook) {
  const name = file.name.replace(/(\.ipynb)?(\.json|\.txt)?$/i, "");
  const language = sources(notebook).match(/^set_language\("(\w+)"\)/m)?.[1] ?? "en";
  const folder = (bars.find((bar) => bar.dataset.language === language) ?? bars[0]).dataset.folder;
  const here = path().replace(/[^/]*$/, "");
  for (const stem of [name.replace(/ ?\(\d+\)$/, ""), notebook.metadata.padgrade?.lesson]) {
    for (const place of [folder + stem, `${folder}${stem}/${stem}`, here + stem]) {
      if (await exists(`${place}.ipynb`)) return `${place}.ipynb`;
    }
  }
  return `${here}${name}.ipynb`;
}

// Returns the name of the copy, or nothing if this holds no work that would be lost.
async function keepCopy(place, content, coming) {
  const address = `../files/${place.split("/").map(encodeURIComponent).join("/")}`;
  const released = await fetch(address).then((reply) => reply.json()).catch(() => coming);
  if ([coming, released].some((other) => sources(other) === sources(content))) return;
  for (let number = 1; ; number++) {
    const copy = place.replace(/\.ipynb$/, `-earlier-${number}.ipynb`);
    if (await exists(copy)) continue;
    await contents.save(copy, { type: "notebook", format: "json", content });
    return copy;
  }
}

// JupyterLab's own Upload leaves an open notebook as it was, to be saved over the file.
async function bringBack(file) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  if (!isNotebook(content)) return showBar(words("notANotebook"));
  const place = await placeFor(file, content);
  if (!(await exists(place))) await contents.save(place, { type: "notebook", format: "json", content });
  const { context } = await app.commands.execute("docmanager:open", { path: place });
  await context.ready;
  const copy = await keepCopy(place, context.model.toJSON(), content);
  context.model.fromJSON(content);
  await context.save();
  showBar(words("brought", place), copy ? words("kept", copy) : "");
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
app.shell.currentPathChanged.connect((_shell, { newValue: opened }) => {
  if (!opened) return;
  keepInAddress();
  showBar();
  tabs.postMessage(opened);
});
navigator.storage?.persist(); // or a browser that is short of room may clear the work

await app.restored;
if (inAddress()) await app.commands.execute("filebrowser:open-path", { path: inAddress() });
if (innerWidth < 700) app.shell.collapseLeft(); // the list of files would take half of a phone
