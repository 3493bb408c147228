"""Runs the SQL of a page of the manual, and checks the results that it shows, and its links.

    manual.py PAGE

A page's "sql" blocks run in order, in one connection to the database that the libpq variables name.  A "text" block
straight after one is the end of what psql prints for it: its last result, or its last few with an empty line between.
Spacing does not count.  Messages are hidden unless the text shows one, and only a block that shows an ERROR may fail.
"""

import itertools
import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = re.compile(r"^```sql\n(?P<sql>(?:(?!```).*\n)*)```\n(?:\s*```text\n(?P<shown>(?:(?!```).*\n)*)```$)?", re.MULTILINE)
SEPARATOR = "=== end of example ==="
PSQL = ["psql", "-X", "-q", "-P", "footer=off", "-v", "SHOW_CONTEXT=never"]


def script(example):
    shown = example["shown"] or ""
    level = next((level for level in ("NOTICE", "WARNING") if f"{level}:" in shown), "ERROR")
    stop = "off" if "ERROR:" in shown else "on"
    return f"\\set ON_ERROR_STOP {stop}\nSET client_min_messages = {level};\n{example['sql']}\\echo {SEPARATOR}\n"


def results(text):
    """Each result or message as a list of words.  Headings are as wide as their values, so their rule is dropped."""
    parts = re.split(r"\n\n|\n(?=ERROR:|WARNING:|NOTICE:| .*\n[-+]+\n)", text)
    return [re.sub(r"(?m)^[-+]+$", "", part).split() for part in parts if part.strip()]


def is_as_shown(example, printed):
    shown = example["shown"] or ""
    return not shown or (results(printed)[-len(results(shown)) :] == results(shown) and printed.count("ERROR:") == shown.count("ERROR:"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_links(page):
    is_right = True
    for path, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            print(f"{page}: there is no {path}#{anchor}")
            is_right = False
    return is_right


def check_examples(page):
    text = page.read_text(encoding="utf-8")
    examples = list(EXAMPLE.finditer(text))
    is_right = text.count("```text\n") == sum(example["shown"] is not None for example in examples)
    if not is_right:
        print(f'{page}: a "text" block does not follow an "sql" block')

    psql = subprocess.run(
        PSQL, input="".join(map(script, examples)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", check=False
    )
    *finished, rest = psql.stdout.split(SEPARATOR + "\n")
    for example, printed in itertools.zip_longest(examples, finished):
        line = text.count("\n", 0, example.start()) + 1
        if printed is None:
            print(f"{page}:{line}: the example failed\n{rest}")
            return False
        if not is_as_shown(example, printed):
            print(f"{page}:{line}: the example prints\n{printed}")
            is_right = False
    return is_right


if __name__ == "__main__":
    sys.exit(0 if all([check_links(Path(sys.argv[1])), check_examples(Path(sys.argv[1]))]) else 1)
