"""Read the dates in a Moodle worksheet, which are written out in the site's language."""

import functools
import re
import unicodedata

import dateparser

# A year, a time of day, or a date in figures. "3 days 2 hours late" has none of them.
LIKE_A_DATE = re.compile(r"\d{4}|\d:\d\d|\d[./-]\d+[./-]\d")
UNCLEAR = re.compile(r"(?<![\d./-])\d\d?[./-] ?\d\d?[./-] ?\d\d")  # which of them is the month?
HAS_MONTH = re.compile(r"[^\W\d].*\d{4}|\d{4}([^\d:]{1,3}\d\d?){2}")  # a word, or year first


@functools.lru_cache(2_000)
def read_time(text: str) -> str:
    """In ISO form; or nothing, if it is not certain.

    >>> read_time("Friday, 5 March 2027, 2:15 PM"), read_time("2027年 03月 5日(週五) 14:15")
    ('2027-03-05T14:15:00', '2027-03-05T14:15:00')
    >>> read_time("Freitag, 5. März 2027, 14:15"), read_time("3/5/27 14:15")
    ('2027-03-05T14:15:00', '')
    """
    text = unicodedata.normalize("NFKC", text)
    text = re.sub(r"(?<=日) ?\(.*?\)", " ", text)  # the day of the week
    text = re.sub(r"(?<=\d) ?h ?(?=\d\d\b)", ":", text)  # 14h15
    text = re.sub(r"(?i)\b([ap])\. ?m\.?", r"\1m", text)
    if UNCLEAR.search(text) or not HAS_MONTH.search(text) or not re.search(r"\d{4}.*\d:\d\d", text):
        return ""
    when = dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
    return when.replace(tzinfo=None).isoformat() if when else ""


def read_after_label(text: str) -> str:
    """
    >>> read_after_label("寬延繳交日期到：2026年 12月 11日(週五) 23:59")
    '2026-12-11T23:59:00'
    """
    after_colon = re.sub(r".*\D[:：]", "", text)
    if not (parts := re.search(r"([^\W\d]+ )?(\d.*)", after_colon)):
        return ""
    return read_time(parts[2]) or read_time(parts[0])  # the word before may be the month
