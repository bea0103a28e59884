"""The first page is Build. Links call it Start, which stands for an address with no path."""

from dataclasses import replace

from lodviz.views import build

PAGE = replace(build.PAGE, name="Start")
