"""A Griffe extension for the reference.

The signatures have the types, so a docstring's `name : text` is mostly prose. Read as strict
NumPy style, that text would be set as code and parted from the lines that continue it.
"""

import re

import griffe

ENTRY = re.compile(r"^(\w+(?:, \w+)*) : (.*)(\n    (?=[A-Z`]))?", re.MULTILINE)


class ProseEntries(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = ENTRY.sub(as_description, obj.docstring.value)


def as_description(entry):
    names, text, sentence_follows = entry.groups()
    if sentence_follows:
        return f"{names}\n    *{text}.* "
    return f"{names}\n    {text}"
