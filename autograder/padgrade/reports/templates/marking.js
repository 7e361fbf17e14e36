"use strict";
// The marking page. Text goes into it only as textContent; the answers are in <template>s.

const byId = (id) => document.getElementById(id);
const { file, head, rubrics, answers } = JSON.parse(byId("facts").textContent);
const END = answers.length; // the place after the last answer

// Marks are kept in the browser, one item for each answer, so that two open pages never collide.

const marks = new Map(); // by the answer's id: its mark, its comment, when, and whether it was saved
const itemOf = (answer) => `padgrade-mark-${head.format}-${answer.id}`;
let isForgetful = false;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isForgetful = true;
    byId("forgetful").hidden = false;
  }
}

function load() {
  withStorage((storage) => {
    for (const answer of answers) {
      const kept = JSON.parse(storage.getItem(itemOf(answer)));
      if (kept) marks.set(answer.id, kept);
      else if (!isForgetful) marks.delete(answer.id);
    }
  });
}

function keep(answer, given) {
  if (given) marks.set(answer.id, given);
  else marks.delete(answer.id);
  withStorage((storage) => {
    if (given) storage.setItem(itemOf(answer), JSON.stringify(given));
    else storage.removeItem(itemOf(answer));
  });
}

const unsaved = () => [...marks.values()].filter((given) => !given.isSaved).length;

// What the keys give: the rubric, and then the marker's own comments on the digits that are left.

const isSame = (one, other) => one.mark === other.mark && one.comment === other.comment;
const typedBefore = new Map(); // by question. It only grows, so that a key keeps its meaning.

function remember(question, given) {
  const own = typedBefore.get(question) ?? [];
  const known = [...Object.values(rubrics[question]), ...own];
  if (given.comment && !known.some((level) => isSame(level, given))) {
    typedBefore.set(question, [...own, { mark: given.mark, comment: given.comment }]);
  }
}

function levels(question) {
  const free = [..."1234567890"].filter((key) => !(key in rubrics[question]));
  return {
    rubric: Object.entries(rubrics[question]).map(([key, level]) => ({ ...level, key })),
    own: (typedBefore.get(question) ?? []).map((level, i) => ({ ...level, key: free[i] ?? "" })),
  };
}

// Showing

let place = 0;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function levelButton(level, given) {
  const words = element("span", level.when ?? "", element("small", level.comment));
  const points = element("b", `${level.mark} ${level.mark === 1 ? "point" : "points"}`);
  const button = element("button", element("kbd", level.key), points, words);
  button.className = "level";
  button.setAttribute("aria-pressed", Boolean(given && isSame(level, given)));
  button.onclick = () => giveLevel(level);
  return button;
}

function showProgress() {
  byId("bar").value = marks.size;
  const waiting = unsaved() ? `, ${unsaved()} not yet in a file` : "";
  byId("done").textContent = `${marks.size} of ${END} marked${waiting}`;
}

function showEnd() {
  const left = END - marks.size;
  byId("verdict").textContent = left ? `This is the end, with ${left} unmarked.` : "All are marked.";
  byId("rest").hidden = !left;
}

function showAnswer(answer) {
  const given = marks.get(answer.id);
  const copies = Object.keys(answer.versions).length;
  byId("place").textContent = [
    `Answer ${place + 1} of ${END}`,
    answer.question,
    copies > 1 && `the same from ${copies} students`,
    given && `you gave ${given.mark}`,
  ].filter(Boolean).join(" · ");
  for (const question of document.querySelectorAll(".question")) {
    question.hidden = question.dataset.question !== answer.question;
  }
  byId("answer").replaceChildren(byId(`answer-${answer.id}`).content.cloneNode(true));
  for (const [list, own] of Object.entries(levels(answer.question))) {
    byId(list).replaceChildren(...own.map((level) => levelButton(level, given)));
  }
  byId("again").hidden = !typedBefore.has(answer.question);
  byId("mark").value = given?.mark ?? "";
  const isOwn = given && !Object.values(rubrics[answer.question]).some((l) => isSame(l, given));
  byId("comment").value = isOwn ? given.comment : ""; // the rubric's would not fit another mark
  byId("most").textContent = `of ${answer.out_of}`;
}

function go(to) {
  place = Math.min(Math.max(to, 0), END);
  document.activeElement.blur();
  byId("work").hidden = place === END;
  byId("end").hidden = place < END;
  if (place === END) showEnd();
  else showAnswer(answers[place]);
  showProgress();
  scrollTo(0, 0);
}

function say(text, isFault = false) {
  byId("said").textContent = text;
  byId("said").classList.toggle("fault", isFault);
}

// Acting

function unmarkedFrom(start) {
  const found = answers.findIndex((answer, i) => i >= start && !marks.has(answer.id));
  return found < 0 ? END : found;
}

let lastGiven = null; // where Back goes, since a mark may be followed by a jump

function give({ mark, comment }) {
  const answer = answers[place];
  keep(answer, { mark, comment, time: Date.now() });
  remember(answer.question, { mark, comment });
  say(`Answer ${place + 1} got ${mark} of ${answer.out_of}. ${comment}`);
  lastGiven = place;
  go(unmarkedFrom(place + 1));
}

function giveLevel(level) {
  const typed = byId("comment").value.trim();
  const isNew = typed && typed !== marks.get(answers[place].id)?.comment;
  give({ mark: level.mark, comment: isNew ? typed : level.comment });
}

function move(to) {
  lastGiven = null;
  say("");
  go(to);
}

function giveTyped(event) {
  event.preventDefault();
  const text = byId("mark").value.normalize("NFKC").trim().replace(/[,。]/, ".");
  const most = answers[place].out_of;
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) <= most) {
    give({ mark: Number(text), comment: byId("comment").value.trim() });
  } else {
    say(`Type a mark from 0 to ${most}, and press Enter.`, true);
    byId("mark").select();
  }
}

function recallComment(event) {
  const { rubric, own } = levels(answers[place].question);
  const comments = [...new Set(["", ...[...rubric, ...own].map((level) => level.comment)])];
  const now = comments.indexOf(byId("comment").value);
  if (now < 0) return; // it is new text, in which the arrows move the cursor
  event.preventDefault();
  byId("comment").value = comments.at((now + (event.key === "ArrowUp" ? -1 : 1)) % comments.length);
}

function clear() {
  keep(answers[place], null);
  go(place);
  say(`Answer ${place + 1} has no mark now.`);
}

function save() {
  const marked = answers.filter((answer) => marks.has(answer.id));
  if (!marked.length) return say("Nothing is marked yet, so there is nothing to save.", true);
  const entries = marked.map((answer) => {
    const { question, versions, out_of } = answer;
    const { mark, comment } = marks.get(answer.id);
    return { question, versions, out_of, mark, comment };
  });
  const text = JSON.stringify({ ...head, marks: entries }, null, 1);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = file;
  link.click();
  for (const answer of marked) keep(answer, { ...marks.get(answer.id), isSaved: true });
  showProgress();
  say(`Saved ${marked.length} of ${END} as ${file}. If you save again, send only the newest.`);
}

const back = () => move(lastGiven ?? place - 1);
const next = () => move(place + 1);
const firstUnmarked = () => move(unmarkedFrom(0));
const ANYWHERE = { arrowleft: back, backspace: back, arrowright: next, u: firstUnmarked, s: save };
const ON_AN_ANSWER = {
  m: () => byId("mark").select(),
  c: () => byId("comment").focus(),
  t: () => byId("answer").querySelector("details")?.toggleAttribute("open"),
  delete: clear,
};

function inABox(event) {
  const isComment = event.target.id === "comment";
  if (event.key === "Escape") event.target.blur();
  else if (event.key === "Enter" && !event.shiftKey) giveTyped(event);
  else if (isComment && ["ArrowUp", "ArrowDown"].includes(event.key)) recallComment(event);
  else if (event.key === "Tab" && !event.shiftKey && !isComment) {
    event.preventDefault(); // past the button
    byId("comment").focus();
  }
}

function actionOf(event) {
  const name = event.key.toLowerCase();
  if (place === END) return ANYWHERE[name];
  const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? name; // some keyboards need Shift for one
  const { rubric, own } = levels(answers[place].question);
  const level = [...rubric, ...own].find((each) => each.key === digit);
  return level ? () => giveLevel(level) : (ANYWHERE[name] ?? ON_AN_ANSWER[name]);
}

document.onkeydown = (event) => {
  if (event.isComposing || event.keyCode === 229) return; // an input method is using the key
  if (event.target.matches("input, textarea")) return inABox(event);
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key marks one answer
};

const BUTTONS = { back, review: back, skip: next, unmarked: firstUnmarked, rest: firstUnmarked };
for (const [id, action] of Object.entries({ ...BUTTONS, clear, save })) byId(id).onclick = action;
byId("typed").onsubmit = giveTyped;

onstorage = () => {
  load();
  showProgress();
};
onbeforeunload = (event) => {
  if (isForgetful && unsaved()) event.preventDefault();
};

load();
const resumed = answers.filter((answer) => marks.has(answer.id));
resumed.sort((one, other) => marks.get(one.id).time - marks.get(other.id).time);
for (const answer of resumed) remember(answer.question, marks.get(answer.id));
go(unmarkedFrom(0));
say(resumed.length ? "Carrying on from where you stopped." : "Your marks are kept in this browser as you go.");
