"""The manual's pages, so that tests can run what readers will paste."""

import re

from tests.support.server import CHECKOUT


def page(name):
    return (CHECKOUT / name).read_text()


def examples(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page(name))
