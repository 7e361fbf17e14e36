const pause = () => new Promise((resolve) => setTimeout(resolve, 100));
while (!window.jupyterapp) await pause();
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

// Calls a function in kernel.py, and returns what it showed.
async function python(kernel, name, data) {
  const code = `import padgrade.publish.site.kernel; padgrade.publish.site.kernel.${name}()`;
  const request = { code, silent: true, store_history: false, stop_on_error: false };
  const future = kernel.requestExecute(request, true, { padgrade: JSON.stringify(data) });
  let shown = "";
  future.onIOPub = ({ content }) => (shown += content.data?.["text/plain"] ?? "");
  await future.done;
  return shown;
}

// Each fresh Python is told what the notebook holds, before any of its cells runs.
async function prepare(context) {
  const session = context.sessionContext;
  const start = async () => {
    await context.ready; // which also lets a restart first drop the requests that were waiting
    const kernel = session.session?.kernel;
    if (!kernel) return;
    python(kernel, "start", context.model.toJSON().cells).catch(() => {});
    // JupyterLite tells sessions apart by name, so the other language's notebook would get no Python.
    session.session.setName(`/${context.path}`);
  };
  session.kernelChanged.connect(start);
  session.statusChanged.connect(startSpareInALull);
  session.statusChanged.connect((_session, status) => status === "restarting" && start());
  await start();
  const said = await update(context);
  if (said.length) showBar(...said);
}

const preparations = new WeakMap();
function prepared(context) {
  if (!preparations.has(context)) preparations.set(context, prepare(context));
  return preparations.get(context);
}

// A browser can interrupt Python only with headers that a static host does not send.
function stop() {
  const session = app.shell.currentWidget?.sessionContext;
  if (session?.session?.kernel?.status !== "busy") return;
  session.restartKernel();
  showBar(words("stopped"));
}

async function askWhoseItIs() {
  const dialog = currentBar().querySelector("dialog");
  const input = dialog.querySelector("input");
  const item = `padlib student 1 ${new URL("..", location)}`;
  input.value = localStorage.getItem(item) ?? "";
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (!dialog.returnValue) return null;
  const student = input.value.normalize("NFKC").trim();
  localStorage.setItem(item, student);
  return student;
}

// JupyterLab's own Download gives the file as it was last saved, and does not say whose it is.
async function download() {
  const context = app.shell.currentWidget?.context;
  if (!context?.path.endsWith(".ipynb")) return showBar(words("openOne"));
  await context.ready;
  const student = await askWhoseItIs();
  if (student === null) return;
  const notebook = context.model.toJSON();
  const name = context.path.split("/").pop().replace(/\.ipynb$/, "");
  const origin = { student, notebook: name, time: new Date().toISOString() };
  notebook.metadata.padgrade = { format: 1, ...notebook.metadata.padgrade, download: origin };
  const file = new Blob([JSON.stringify(notebook, null, 1)], { type: "application/x-ipynb+json" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file) });
  link.download = `${name}${student && "-"}${student.replace(/[^\p{L}\p{N}.@]+/gu, "-")}.ipynb`;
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
  const { download, lesson } = notebook.metadata.padgrade ?? {};
  for (const stem of [name.replace(/ ?\(\d+\)$/, ""), download?.notebook, lesson]) {
    for (const place of [folder + stem, `${folder}${stem}/${stem}`, here + stem]) {
      if (await exists(`${place}.ipynb`)) return `${place}.ipynb`;
    }
  }
  return `${here}${name}.ipynb`;
}

// Returns the notebook as the course has it now, or null.
function released(place) {
  const address = `../files/${place.split("/").map(encodeURIComponent).join("/")}`;
  return fetch(address, { cache: "no-cache" }).then((reply) => reply.json()).catch(() => null);
}

// Saves a copy beside the notebook, unless the same is there already. Returns its name.
async function keepCopy(place, content) {
  for (let number = 1; ; number++) {
    const copy = place.replace(/\.ipynb$/, `-earlier-${number}.ipynb`);
    const held = await contents.get(copy, { content: true }).catch(() => null);
    if (!held) await contents.save(copy, { type: "notebook", format: "json", content });
    if (!held || sources(held.content) === sources(content)) return copy;
  }
}

// Brings an open notebook up to date with the course's. Returns what to tell the student.
// The copy is stored first, and the notebook in one step, so the tab may close at any moment.
async function update(context) {
  const release = await released(context.path);
  const version = (about) => JSON.stringify([about?.checksum, Object.entries(about?.released ?? {}).sort()]);
  const theirs = context.model?.getMetadata("padgrade");
  if (!release || !theirs || version(theirs) === version(release.metadata.padgrade)) return [];
  showBar(words("updating"));
  try {
    const session = context.sessionContext;
    while (!session.session?.kernel && !context.isDisposed) await pause();
    for (;;) {
      const had = context.model.toJSON();
      const notebook = JSON.parse(await python(session.session.kernel, "update", [had, release]));
      if (!notebook) return [""];
      const isAsItWas = () => sources(context.model.toJSON()) === sources(had);
      const copy = isAsItWas() && (await keepCopy(context.path, had));
      if (!isAsItWas()) continue; // they typed in the meantime
      context.model.fromJSON(notebook);
      await context.save();
      return [words("updated", copy)];
    }
  } catch (error) {
    console.error(error);
    return context.isDisposed ? [] : [words("notUpdated")];
  }
}

// JupyterLab's own Upload leaves an open notebook as it was, to be saved over the file.
async function bringBack(file) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  if (!isNotebook(content)) return showBar(words("notANotebook"));
  const place = await placeFor(file, content);
  delete content.metadata.padgrade?.download; // the next download says that afresh
  if (!(await exists(place))) await contents.save(place, { type: "notebook", format: "json", content });
  const { context } = await app.commands.execute("docmanager:open", { path: place });
  await prepared(context);
  const release = await released(place);
  const had = context.model.toJSON();
  const holdsWork = [content, release ?? content].every((other) => sources(other) !== sources(had));
  const copy = holdsWork && (await keepCopy(place, had));
  context.model.fromJSON(content);
  await context.save();
  const said = [words("brought", place), copy ? words("kept", copy) : ""];
  showBar(...said, ...(await update(context)));
  const kernel = context.sessionContext.session?.kernel;
  if (kernel) await python(kernel, "remember", context.model.toJSON().cells);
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
  if (opened.endsWith(".ipynb")) prepared(app.shell.currentWidget.context);
});
app.commands.commandExecuted.connect((_commands, { id }) => {
  if (["notebook:interrupt-kernel", "kernelmenu:interrupt"].includes(id)) stop();
});
navigator.storage?.persist(); // or a browser that is short of room may clear the work

await app.restored;
if (inAddress()) await app.commands.execute("filebrowser:open-path", { path: inAddress() });
if (innerWidth < 700) {
  app.shell.collapseLeft(); // the list of files would take half of a phone
  if (app.shell.isSideTabBarVisible("right")) app.shell.toggleSideTabBarVisibility("right");
}
