"""Ways to act as a marker with no browser, and to read what a platform would of a zip."""

import base64
import json
import re
import zipfile

from support import LESSON, cell, padgrade, solved

QUESTION = "why_ports_differ"
PNG = (  # one black pixel
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)
PNG_BYTES = base64.b64decode(PNG)


def writing(words, **answers):
    notebook = solved(**answers)
    cell(notebook, QUESTION).source = words
    return notebook


def mark(course, *options, lesson=LESSON, fails=False):
    return padgrade("mark", lesson, "--course", course, *options, fails=fails)


def pages(course, lesson=LESSON):
    return sorted((course / "marking" / lesson).glob("*.html"))


def page_of(course, lesson=LESSON):
    mark(course, lesson=lesson)
    [page] = pages(course, lesson)
    return page


def facts_of(page):
    """With each answer as it is shown."""
    text = page.read_text(encoding="utf-8")
    facts = json.loads(re.search(r'id="facts">(.*?)</script>', text)[1])
    for answer in facts["answers"]:
        answer["shown"] = re.search(rf'(?s)id="answer-{answer["id"]}">(.*?)</template>', text)[1]
    return facts


def shown(page):
    return [answer["shown"] for answer in facts_of(page)["answers"]]


def send_back(page, given, name="marks.json", only=None):
    """The file that the page would save. `given` has a mark and a comment by an answer's words."""
    facts = facts_of(page)
    marks = [
        {key: answer[key] for key in ("question", "versions", "out_of")}
        | {"mark": score, "comment": comment}
        for answer in facts["answers"]
        for words, (score, comment) in given.items()
        if words in answer["shown"] and only in (None, answer["question"])
    ]
    path = page.parents[2] / name
    path.write_text(json.dumps(facts["head"] | {"marks": marks}), encoding="utf-8")
    return path


def entries(path):
    with zipfile.ZipFile(path) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        return {name: archive.read(name) for name in archive.namelist()}


def as_moodle_reads(path):
    """Each file by its participant's or group's number, by the rule of Moodle's importziplib.php.

    It cuts a folder's name at underscores, and wants a number second and a plug-in's name next.
    """
    found = {}
    for name, data in entries(path).items():
        folder, file = name.split("/")
        _name, number, *plugin = folder.split("_", 4)
        assert number.isdigit() and plugin == ["assignsubmission", "file", ""], name
        assert not file.startswith((".", "~")), name
        found.setdefault(int(number), {})[file] = data.decode()
    return found


def as_canvas_reads(path):
    """Each file by its user and attachment, by the rule of Canvas's abstract_assignment.rb.

    It cuts a name at underscores, and takes the first two numbers, or the two parts after "anon".
    """
    found = {}
    for name, data in entries(path).items():
        parts = [part for part in name.split("_") if part != "LATE"]
        assert "/" not in name and not parts[-1].startswith("link"), name
        user, attachment = parts[1:3] if parts[0] == "anon" else [*filter(str.isdigit, parts)][:2]
        assert user not in {each for each, _ in found}, name
        found[user, int(attachment)] = data
    return found
