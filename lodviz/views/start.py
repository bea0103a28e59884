"""The app opens on Build. Here it has the name that stands for an address with no path."""

from dataclasses import replace

from lodviz.views import build

PAGE = replace(build.PAGE, name="Start")
