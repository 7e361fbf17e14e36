"use strict";
// What every page of the screen does: send its forms, take dropped files, and follow a job.
// Text goes into a page only as textContent.

const SCREEN = JSON.parse(document.getElementById("screen").textContent);
const SAID = "padgrade-said"; // in sessionStorage: what to say once the page has been reloaded
const TYPED = "padgrade-typed"; // and what was typed into forms that were not sent
const FOCUS = "padgrade-focus"; // and where the keyboard was
const SHOWN = 15_000; // milliseconds for which that stays
const PARALLEL = 4; // uploads at once
const fill = (text, ...parts) => text.replace(/\{\}/g, () => parts.shift());
let beforeSending = async () => {};

// The token is in a cookie by now, and need not stand in the address bar.
const here = new URL(location);
for (const name of ["token", "lang"].filter((each) => here.searchParams.has(each))) {
  here.searchParams.delete(name);
  history.replaceState(null, "", here);
}

async function ask(address, options = {}) {
  let response;
  try {
    response = await fetch(address, { headers: { "X-XSRFToken": SCREEN.xsrf }, ...options });
  } catch {
    throw Object.assign(new Error(SCREEN.gone), { isGone: true });
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: SCREEN.gone }));
  throw Object.assign(new Error(error), { isGone: response.status === 403 });
}

const post = (action, fields) => ask(action, { method: "POST", body: JSON.stringify(fields) });

function showFault(place, text) {
  place.querySelector(".fault")?.remove();
  if (!text) return;
  const fault = Object.assign(document.createElement("p"), { className: "fault", role: "alert", textContent: text });
  place.append(fault);
  fault.scrollIntoView({ block: "nearest" });
}

function showSaid({ said, undo }) {
  const box = document.getElementById("saved");
  const form = box.querySelector("form");
  box.hidden = false;
  box.firstElementChild.textContent = said;
  box.lastElementChild.onclick = () => (box.hidden = true);
  form.hidden = !undo;
  if (said.length < 200) setTimeout(() => box.matches(":hover, :focus-within") || (box.hidden = true), SHOWN);
  for (const [name, value] of Object.entries(undo ?? {})) form.elements[name].value = value;
}

// What is typed in one form outlasts the reloading that another causes.

function typedFields() {
  return [...document.querySelectorAll("form[method=post]")].flatMap((form) => {
    const about = [...form.querySelectorAll("[type=hidden]:not([name=seen])")].map((each) => each.value);
    const fields = [...form.querySelectorAll("input:not([type=hidden]), textarea")];
    return fields.map((field) => [JSON.stringify([form.getAttribute("action"), about, field.name]), field]);
  });
}

const places = () => [...document.querySelectorAll("#content :is(form, .drop, select, [type=checkbox])")];
const rememberFocus = (place) => sessionStorage.setItem(FOCUS, places().indexOf(place));

// On a form itself and not on its button, since another student's may have taken its place.
function restoreFocus() {
  const index = Number(sessionStorage.getItem(FOCUS) ?? -1);
  const place = places()[Math.min(index, places().length - 1)];
  sessionStorage.removeItem(FOCUS);
  if (!place || document.getElementById("work")) return;
  const target = place.closest("details:not([open])")?.firstElementChild ?? place;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: !target.matches("select, input") });
}

function reload(sent) {
  rememberFocus(sent);
  const typed = typedFields().filter(([, field]) => field.form !== sent && field.value !== field.defaultValue);
  sessionStorage.setItem(TYPED, JSON.stringify(typed.map(([key, field]) => [key, field.value])));
  location.reload();
}

function restoreTyped() {
  const typed = new Map(JSON.parse(sessionStorage.getItem(TYPED)));
  sessionStorage.removeItem(TYPED);
  for (const [key, field] of typedFields().filter(([key]) => typed.has(key))) {
    field.value = typed.get(key);
    field.closest("details")?.setAttribute("open", "");
    field.closest("dialog:not([open])")?.showModal();
  }
}

async function finish(response, form) {
  const name = response.headers.get("Content-Disposition")?.split("''")[1];
  if (name) {
    const link = document.createElement("a");
    Object.assign(link, { href: URL.createObjectURL(await response.blob()), download: decodeURIComponent(name) });
    link.click();
    return showSaid({ said: fill(SCREEN.downloaded, link.download) });
  }
  const reply = await response.json();
  if (reply.said) sessionStorage.setItem(SAID, JSON.stringify(reply));
  reload(form);
  await new Promise(() => {}); // so that the form stays busy until the page is gone
}

// Forms

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  const fields = Object.fromEntries(new FormData(form));
  if ("zone" in fields) fields.zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  form.ariaBusy = true;
  showFault(form, "");
  try {
    await beforeSending();
    await finish(await post(form.getAttribute("action"), fields), form);
  } catch (error) {
    showFault(form, error.message);
  }
  form.ariaBusy = false;
});

document.addEventListener("change", ({ target }) => {
  if (!target.form?.matches("[data-at-once]")) return;
  rememberFocus(target);
  target.form.submit();
});

// Dropped files, each as its path and its File

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(...(await Promise.all(some.map(filesIn))).flat());
  }
  return found;
}

async function upload(zone, finding) {
  if (zone.ariaBusy === "true") return;
  const status = zone.querySelector("[role=status]");
  const drop = crypto.randomUUID();
  zone.ariaBusy = true;
  showFault(zone, "");
  document.querySelector("main > aside:not([data-running])")?.remove(); // about an earlier job
  try {
    const files = await finding.catch(() => Promise.reject(new Error(SCREEN.unreadable)));
    const size = files.reduce((sum, [, file]) => sum + file.size, 0);
    if (size > SCREEN.maxBytes || files.length > SCREEN.maxFiles) throw new Error(SCREEN.tooMuch);
    const waiting = files.entries();
    const sendRest = async () => {
      for (const [index, [path, file]] of waiting) {
        status.textContent = fill(SCREEN.sending, index + 1, files.length, Math.ceil(size / 2 ** 20));
        const query = new URLSearchParams({ drop, path, saved: file.lastModified / 1000 });
        await ask(`upload?${query}`, { method: "PUT", body: file });
      }
    };
    await Promise.all(Array.from({ length: PARALLEL }, sendRest));
    status.textContent = SCREEN.reading;
    await finish(await post(zone.dataset.action, { ...JSON.parse(zone.dataset.fields), drop }), zone);
  } catch (error) {
    showFault(zone, error.message);
  }
  status.textContent = "";
  zone.ariaBusy = false;
}

const zones = document.querySelectorAll(".drop");
// A page with one place to drop on takes a file anywhere. No page lets the browser open the file.
const zoneAt = (event) => event.target.closest?.(".drop") ?? (zones.length === 1 && zones[0].checkVisibility() && zones[0]);
const highlight = (over) => zones.forEach((zone) => zone.classList.toggle("over", zone === over));

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(zoneAt(event));
};
document.ondragleave = () => highlight(null);
document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(null);
  const found = [...event.dataTransfer.items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry ? filesIn(entry) : file ? [[file.name, file]] : [];
  });
  if (zoneAt(event)) upload(zoneAt(event), Promise.all(found).then((each) => each.flat()));
};
for (const input of document.querySelectorAll(".drop input")) {
  input.previousElementSibling.onclick = () => input.click();
  input.onchange = () => {
    const files = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
    if (files.length) upload(input.closest(".drop"), Promise.resolve(files)).then(() => (input.value = ""));
  };
}

// A job, and the term's counts

async function follow(box) {
  const [bar, number] = box.querySelectorAll("progress, .number");
  const { is_running, stage, progress, error } = await ask("job").then((response) => response.json(), (error) => ({ error }));
  if (error) {
    box.replaceChildren();
    return showFault(box, error.message);
  }
  if (is_running) {
    const [done, total] = progress;
    box.querySelector("[role=status]").textContent = stage;
    if (total) Object.assign(bar, { max: total, value: done });
    number.textContent = total ? `${done} / ${total}` : "";
    return setTimeout(follow, 250, box);
  }
  if (document.getElementById("work")) return (box.hidden = true); // a marker is not interrupted
  const said = document.getElementById("saved");
  if (!said.hidden && earlier) sessionStorage.setItem(SAID, earlier);
  reload();
}

async function recount(rows) {
  for (const row of rows) row.ariaBusy = true;
  for (const row of rows) {
    const counts = await ask(row.dataset.tally).then((response) => response.json(), () => null);
    for (const cell of row.querySelectorAll("[data-count]")) {
      cell.textContent = !counts ? "?" : counts.handed_in ? counts[cell.dataset.count] : "–";
    }
    if (counts?.handed_in) document.getElementById("first")?.remove();
    row.ariaBusy = false;
  }
  document.getElementById("counting")?.style.setProperty("visibility", "hidden");
}

const earlier = sessionStorage.getItem(SAID);
sessionStorage.removeItem(SAID);
restoreFocus();
restoreTyped();
if (earlier) showSaid(JSON.parse(earlier));
document.querySelectorAll("[data-running]").forEach(follow);
recount(document.querySelectorAll("[data-tally]"));
onpageshow = (event) => event.persisted && location.reload();
