// A marker's own page, which keeps its marks in the browser until they are saved as a file.

const { file } = facts;
const keepMark = ({ id }, given) => keep(marks, "mark", id, given);
const unsaved = () => [...marks.values()].filter((given) => !given.isSaved).length;
const unsavedWords = () => (unsaved() ? `, ${unsaved()} not yet in a file` : "");

function showContent({ id }) {
  byId("answer").replaceChildren(byId(`answer-${id}`).content.cloneNode(true));
}

function save() {
  const marked = answers.filter((answer) => marks.has(answer.id));
  if (!marked.length) return say("Nothing is marked yet, so there is nothing to save.", true);
  const entries = marked.map((answer) => {
    const { question, versions, out_of } = answer;
    const { mark, comment, line } = marks.get(answer.id);
    return { question, versions, out_of, mark, comment, line };
  });
  const text = JSON.stringify({ ...head, marks: entries }, null, 1);
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = file;
  link.click();
  for (const answer of marked) keepMark(answer, { ...marks.get(answer.id), isSaved: true });
  showProgress();
  const left = answers.findIndex(({ id }) => drafts.has(id) && !marks.has(id));
  const saved = `Saved ${marked.length} of ${END} as ${file}.`;
  if (left < 0) say(`${saved} If you save again, send only the newest.`);
  else say(`Answer ${left + 1} has no mark, so its comment is not in the file. ${saved}`, true);
}

ANYWHERE.s = byId("save").onclick = save;

onstorage = () => {
  load(marks, "mark");
  load(drafts, "draft");
  showProgress();
  if (place < END) byId("comment").value = typedComment(answers[place]);
};
onbeforeunload = (event) => {
  if (isForgetful && (unsaved() || drafts.size)) event.preventDefault();
};

load(marks, "mark");
start();
say(marks.size ? "Carrying on from where you stopped." : "Your marks are kept in this browser as you go.");
