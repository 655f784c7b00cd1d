"""A Griffe extension for the reference.

In our docstrings, `name : text` is a type only if a sentence follows it. Otherwise the text is the
description, which strict NumPy style would set as code and part from the lines that continue it.
"""

import re

import griffe

WITHOUT_TYPE = re.compile(r"^(\w+(?:, \w+)*) : (.*)$(?!\n    [A-Z`])", re.MULTILINE)
WITH_TYPE = re.compile(r"^\w+(?:, \w+)* : .*$", re.MULTILINE)


class ProseEntries(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = WITHOUT_TYPE.sub(r"\1\n    \2", obj.docstring.value)
            # A type is set as code, where backticks would show.
            obj.docstring.value = WITH_TYPE.sub(lambda entry: entry[0].replace("`", ""), text)
