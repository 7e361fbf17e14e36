"use strict";
// Marking by keyboard. Text goes into the page only as textContent. The script that follows this
// one says where marks are kept: it defines keepMark, showContent and unsavedWords, and calls start.

const byId = (id) => document.getElementById(id);
const facts = JSON.parse(byId("facts").textContent);
const { head, rubrics, answers } = facts;
const END = answers.length; // the place after the last answer
const WORDS = JSON.parse(byId("words").textContent);
const words = (name, ...parts) => WORDS[name].replace(/\{\}/g, () => parts.shift());

// By the answer's id: its mark, its comment, the rubric's line and the comment of the key that gave
// the mark, and when.
const marks = new Map();
const drafts = new Map(); // by the answer's id: a comment that was typed, and has no mark yet

// The browser keeps one item for each answer, so that two open pages never collide.

let isForgetful = false;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isForgetful = true;
    byId("forgetful").hidden = false;
  }
}

const itemName = (kind, id) => `padgrade-${kind}-${head.format}-${id}`;

function keep(store, kind, id, value) {
  if (value) store.set(id, value);
  else store.delete(id);
  withStorage((storage) => {
    if (value) storage.setItem(itemName(kind, id), JSON.stringify(value));
    else storage.removeItem(itemName(kind, id));
  });
}

function load(store, kind) {
  withStorage((storage) => {
    for (const { id } of answers) {
      const kept = JSON.parse(storage.getItem(itemName(kind, id)));
      if (kept) store.set(id, kept);
      else if (!isForgetful) store.delete(id);
    }
  });
}

const keepDraft = ({ id }, text) => keep(drafts, "draft", id, text);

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
    rubric: Object.entries(rubrics[question]).map(([key, level]) => ({ ...level, key, line: key })),
    own: (typedBefore.get(question) ?? []).map((level, i) => ({ ...level, key: free[i] ?? "" })),
  };
}

// What a marker types is kept at once, and no key replaces it. It stands in for the key's comment.

function keysComment({ id, question }) {
  const given = marks.get(id);
  const inRubric = Object.values(rubrics[question]).find((level) => isSame(level, given));
  return given.ofKey ?? (rubrics[question][given.line] ?? inRubric)?.comment ?? "";
}

function typedComment(answer) {
  const given = marks.get(answer.id);
  if (!given) return drafts.get(answer.id) ?? "";
  return given.comment === keysComment(answer) ? "" : given.comment;
}

function keepComment(answer, text) {
  const given = marks.get(answer.id);
  if (!given) return keepDraft(answer, text.trim());
  const ofKey = keysComment(answer);
  keepMark(answer, { ...given, comment: text.trim() || ofKey, ofKey, isSaved: false }, true);
}

// Showing

let place = 0;
let isRecalled = false; // whether the arrow keys put the text in the comment box

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function levelButton(level, given) {
  const meaning = element("span", level.when ?? "", element("small", level.comment));
  const points = element("b", words(level.mark === 1 ? "point" : "points", level.mark));
  const button = element("button", element("kbd", level.key), points, meaning);
  button.className = "level";
  button.setAttribute("aria-pressed", Boolean(given?.line ? given.line === level.line : given && isSame(level, given)));
  button.onclick = () => give(level);
  return button;
}

function showProgress() {
  Object.assign(byId("bar"), { max: END || 1, value: marks.size });
  byId("done").textContent = words("done", marks.size, END) + unsavedWords();
}

function showEnd() {
  const left = END - marks.size;
  byId("verdict").textContent = left ? words("left", left) : words("all");
  byId("rest").hidden = !left;
}

function showAnswer(answer) {
  const given = marks.get(answer.id);
  const copies = Object.keys(answer.versions).length;
  byId("place").textContent = [
    words("place", place + 1, END),
    answer.question,
    copies > 1 && words("same", copies),
    given && words("gave", given.mark),
  ].filter(Boolean).join(" · ");
  for (const question of document.querySelectorAll(".question")) {
    question.hidden = question.dataset.question !== answer.question;
  }
  showContent(answer);
  for (const [list, own] of Object.entries(levels(answer.question))) {
    byId(list).replaceChildren(...own.map((level) => levelButton(level, given)));
  }
  byId("again").hidden = !typedBefore.has(answer.question);
  byId("mark").value = given?.mark ?? "";
  byId("comment").value = typedComment(answer);
  isRecalled = false;
  byId("most").textContent = words("of", answer.out_of);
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

function give({ mark, comment: ofKey, line }) {
  if (byId("answer").ariaBusy === "true") return; // nobody marks what they have not been shown
  const answer = answers[place];
  const comment = typedComment(answer) || ofKey;
  keepMark(answer, { mark, comment, ofKey, line, time: Date.now() });
  keepDraft(answer, null);
  remember(answer.question, { mark, comment });
  say(words("got", place + 1, mark, answer.out_of, comment));
  lastGiven = place;
  go(unmarkedFrom(place + 1));
}

function move(to) {
  lastGiven = null;
  say("");
  go(to);
}

// The rubric's comment would not fit another mark, but one of the marker's own stays.
function commentToKeep(answer, mark) {
  const given = marks.get(answer.id);
  const comment = given ? keysComment(answer) : "";
  const isRubrics = Object.values(rubrics[answer.question]).some((l) => l.comment === comment);
  return isRubrics && mark !== given?.mark ? "" : comment;
}

function giveTyped(event) {
  event.preventDefault();
  const text = byId("mark").value.normalize("NFKC").trim().replace(/[,。]/, ".");
  const most = answers[place].out_of;
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) <= most) {
    give({ mark: Number(text), comment: commentToKeep(answers[place], Number(text)) });
  } else {
    say(words("range", most), true);
    byId("mark").select();
  }
}

function commentChanged() {
  keepComment(answers[place], byId("comment").value);
  showProgress();
}

function recallComment(event) {
  const box = byId("comment");
  if (box.value && !isRecalled) return; // the arrows move the cursor in what was typed
  event.preventDefault();
  const { rubric, own } = levels(answers[place].question);
  const comments = [...new Set(["", ...[...rubric, ...own].map((level) => level.comment)])];
  const step = event.key === "ArrowUp" ? -1 : 1;
  box.value = comments.at((comments.indexOf(box.value) + step) % comments.length);
  isRecalled = true;
  commentChanged();
}

function clear() {
  const answer = answers[place];
  keepDraft(answer, typedComment(answer));
  keepMark(answer, null);
  go(place);
  say(words("cleared", place + 1));
}

const back = () => move(lastGiven ?? place - 1);
const next = () => move(place + 1);
const firstUnmarked = () => move(unmarkedFrom(0));
const ANYWHERE = { arrowleft: back, backspace: back, arrowright: next, u: firstUnmarked };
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
  return level ? () => give(level) : (ANYWHERE[name] ?? ON_AN_ANSWER[name]);
}

document.onkeydown = (event) => {
  if (event.isComposing || event.keyCode === 229) return; // an input method is using the key
  if (event.target.matches("#typed :is(input, textarea)")) return inABox(event);
  if (event.target.closest("form:not(#typed), dialog")) return;
  const isWide = event.target.scrollWidth > event.target.clientWidth;
  if (isWide && event.target.tabIndex === 0 && event.key.startsWith("Arrow")) return; // it scrolls
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // a held key marks one answer
};

const BUTTONS = { back, review: back, skip: next, unmarked: firstUnmarked, rest: firstUnmarked };
for (const [id, action] of Object.entries({ ...BUTTONS, clear })) byId(id).onclick = action;
byId("typed").onsubmit = giveTyped;
byId("comment").oninput = () => {
  isRecalled = false;
  commentChanged();
};

function start() {
  load(drafts, "draft");
  const resumed = answers.filter((answer) => marks.has(answer.id));
  resumed.sort((one, other) => marks.get(one.id).time - marks.get(other.id).time);
  for (const answer of resumed) remember(answer.question, marks.get(answer.id));
  go(unmarkedFrom(0));
}
