// Marking in the screen. A key moves on at once, and its mark waits in the browser until the server
// has stored it. The server refuses it if the answer or its mark has changed meanwhile.

const AHEAD = 4; // answers that are fetched before they are needed
const TYPING = 1500; // milliseconds of quiet before a comment is sent
const RETRY = 2000;
const about = { assignment: head.assignment, question: facts.question };
const KIND = `unsent-${head.course}-${encodeURIComponent(facts.question)}`;
const unsent = new Map(); // by the answer's id: its mark, and its authors' versions as they were seen
const refused = new Set(); // the ids of those that wait for the marker to choose
const answerOf = new Map(answers.map((answer) => [answer.id, answer]));

const unsavedWords = () => (unsent.size ? fill(facts.words.unsent, unsent.size) : "");

// Showing

const contents = new Map(); // by the answer's id: a promise of its HTML, or else that HTML

function contentOf({ id, versions }) {
  if (!contents.has(id)) {
    const asked = post("answer-html", { ...about, authors: JSON.stringify(Object.keys(versions)) });
    const html = asked.then((response) => response.json()).then((reply) => reply.html);
    contents.set(id, html);
    html.then((text) => contents.set(id, text), () => contents.delete(id));
  }
  return contents.get(id);
}

async function showContent(answer) {
  const box = byId("answer");
  let html = contentOf(answer);
  if (typeof html !== "string") {
    box.replaceChildren();
    box.ariaBusy = true;
    html = await html.catch((error) => say(error.message, true));
    if (answers[place] !== answer || html === undefined) return;
  }
  box.innerHTML = html; // the server's, in which students' text is escaped
  box.ariaBusy = false;
  const later = answers.slice(place + 1);
  [...later.filter(({ id }) => !marks.has(id)).slice(0, AHEAD), ...later.slice(0, 1)].forEach(contentOf);
}

// Saving

let timer, sending, isRubricOld;

function keepMark(answer, given, isTyping = false) {
  byId("saved").hidden = true; // whose Undo is for something earlier
  if (given) marks.set(answer.id, given);
  else marks.delete(answer.id);
  keep(unsent, KIND, answer.id, { given, versions: answer.versions });
  clearTimeout(timer);
  timer = setTimeout(send, isTyping ? TYPING : 0);
}

function send() {
  sending ??= sendAll().finally(() => (sending = null));
  return sending;
}

async function sendAll() {
  for (let id; (id = [...unsent.keys()].find((each) => !refused.has(each))); ) {
    try {
      await sendOne(id, unsent.get(id));
      showFault(byId("trouble"), "");
    } catch (error) {
      say("");
      if (!error.isGone) refuse(id, error.message, [[facts.words.again, () => {}], [facts.words.drop, () => giveUp(id)]]);
      else {
        showFault(byId("trouble"), `${error.message} ${facts.words.kept}`);
        timer = setTimeout(send, RETRY);
        break;
      }
    }
  }
  if (isRubricOld && !unsent.size) {
    sessionStorage.setItem(SAID, JSON.stringify({ said: facts.words.newRubric }));
    reloadHere();
  }
  showProgress();
}

async function sendOne(id, item) {
  const { mark = "", comment = "", line = "", ofKey } = item.given ?? {};
  const fields = { mark, comment, line, is_own: comment === ofKey ? "" : "yes" };
  const reply = await (await post("give", { ...about, ...fields, versions: JSON.stringify(item.versions) })).json();
  const { given: theirs, versions } = reply;
  isRubricOld = reply.rubric !== facts.rubric;
  const answer = answerOf.get(id) ?? {};
  const isThere = !reply.is_other_work && (theirs && item.given ? isSame(theirs, item.given) : theirs === item.given);
  const retry = () => keep(unsent, KIND, id, { ...unsent.get(id), versions: (answer.versions = versions) });
  if (reply.is_saved || isThere) {
    retry(); // in case it has been given another mark meanwhile
    if (unsent.get(id).given === item.given) keep(unsent, KIND, id, null);
    return;
  }
  say("");
  const parts = [item.given?.mark ?? "–", answers.indexOf(answer) + 1 || "?", theirs?.mark ?? "–"];
  if (reply.is_other_work) refuse(id, fill(facts.words.otherWork, ...parts), [[facts.words.reload, () => giveUp(id)]]);
  else refuse(id, fill(facts.words.clash, ...parts), [[facts.words.mine, retry], [facts.words.theirs, () => giveUp(id)]]);
}

function refuse(id, text, choices) {
  const box = element("aside", element("p", text));
  for (const [label, choose] of choices) {
    const button = element("button", label);
    button.onclick = () => {
      box.remove();
      refused.delete(id);
      choose();
      send();
    };
    box.append(button, " ");
  }
  refused.add(id);
  byId("trouble").append(box);
}

async function giveUp(id) {
  keep(unsent, KIND, id, null);
  await send();
  reloadHere();
}

function reloadHere() {
  rememberPlace();
  onbeforeunload = null;
  location.reload();
}

const rememberPlace = () => sessionStorage.setItem(KIND, answers[place]?.id ?? "");

// Starting

beforeSending = async () => {
  await send();
  rememberPlace();
};
byId("comment").onblur = () => unsent.size && send();
ANYWHERE.e = byId("edit").onclick = () => byId("lines").showModal();
onbeforeunload = (event) => void (unsent.size && event.preventDefault());

for (const answer of answers) {
  if (answer.given) marks.set(answer.id, { ...answer.given, time: 0 });
}
withStorage((storage) => {
  const prefix = itemName(KIND, "");
  for (const name of Object.keys(storage).filter((each) => each.startsWith(prefix))) {
    unsent.set(name.slice(prefix.length), JSON.parse(storage.getItem(name)));
  }
});
load(drafts, "draft");
for (const answer of answers) {
  if (answer.draft && !drafts.has(answer.id)) keepDraft(answer, answer.draft);
}
start();

const before = answers.findIndex(({ id }) => id === sessionStorage.getItem(KIND));
sessionStorage.removeItem(KIND);
if (before >= 0) go(before);
// Marks that an earlier page could not send go now, and the page then shows them.
if (unsent.size) send().then(() => unsent.size || location.reload());
