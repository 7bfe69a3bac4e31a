"""A user's own space. It is a module, so that a new process can register it too."""

import tswindex as tw


class Melodies(tw.PointClouds):
    """A melody is a string of notes. Each is a point at its pitch, and `stretch` times its place in time."""

    name = "melodies"

    def __init__(self, stretch=1.0):
        self.stretch = stretch

    def parse(self, item):
        for note in set(item) - set("ABCDEFG"):
            raise ValueError(f"{note!r} is not a note")
        return [("ABCDEFG".index(note), self.stretch * time / len(item)) for time, note in enumerate(item)]
