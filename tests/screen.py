"""The real `padgrade open`, and ways to use it with or without a browser."""

import contextlib
import html
import json
import re
import time
import urllib.error
import urllib.request
from http.cookiejar import CookieJar
from urllib.parse import urlencode, urljoin

from support import LESSON, eventually, start


@contextlib.contextmanager
def served(course, *options):
    """Yield the process, with the address that it printed."""
    with start("open", "--course", course, "--no-browser", *(options or ["--port", "0"])) as server:
        try:
            server.address = next(line for line in server.stdout if "http://" in line).strip()
            yield server
        finally:
            server.terminate()
            server.said = server.stdout.read()
    assert "Traceback" not in server.said, server.said


class Client:
    """Reads pages and sends their forms, as a browser's tab does."""

    def __init__(self, address, assignment=LESSON):
        self.assignment = assignment
        cookies = urllib.request.HTTPCookieProcessor(CookieJar())
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
        with self.opener.open(address) as response:
            self.base = urljoin(response.url, ".")
            self.xsrf = script(response.read().decode(), "screen")["xsrf"]

    def ask(self, path, data=None, method=None, headers=None):
        headers = {"X-XSRFToken": self.xsrf} | (headers or {})
        request = urllib.request.Request(self.base + path, data, headers, method=method)
        try:
            with self.opener.open(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def get(self, path, status=200, **fields):
        found, body = self.ask(f"{path}?{urlencode({'assignment': self.assignment} | fields)}")
        assert found == status, body.decode()[-2000:]
        return body.decode()

    def post(self, action, status=200, **fields):
        found, body = self.ask(
            action, json.dumps({"assignment": self.assignment} | fields).encode()
        )
        assert found == status, body
        return body if action.startswith("download") and status == 200 else json.loads(body)

    def press(self, page, button, status=200, nth=0, **typed):
        """Send the form that has this button, with these fields filled in."""
        forms = re.findall(r'(?s)<form method="post" action="([\w-]+)"(.*?)</form>', page)
        action, form = [each for each in forms if button in html.unescape(each[1])][nth]
        hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form)
        return self.post(action, status, **{k: html.unescape(v) for k, v in hidden} | typed)

    def drop(self, files, status=200, action="take", **fields):
        """Drop files, given by name as bytes, or as bytes and a time. Waits for any grading."""
        self.drops = drop = getattr(self, "drops", 0) + 1
        for name, data in files.items():
            data, saved = data if isinstance(data, tuple) else (data, time.time())
            query = urlencode({"drop": drop, "path": name, "saved": saved})
            assert self.ask(f"upload?{query}", data, "PUT")[0] == 200
        reply = self.post(action, status, drop=str(drop), **fields)
        self.wait()
        return reply

    def wait(self):
        eventually(lambda: not json.loads(self.get("job"))["is_running"])


def script(page, id):
    return json.loads(re.search(rf'(?s)id="{id}">(.*?)</script>', page)[1])


def text_of(page):
    shown = re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^>]*>", " ", page)
    return " ".join(html.unescape(shown).split())
