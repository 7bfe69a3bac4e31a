"""The words that count in a string. Text, stop words and the words of a table are all normalised alike."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import filterfalse

from ...base.lazy import lazy
from ...base.rows import Fields
from ...measures import Array
from . import tokens
from .interning import hashed_stop_words, interned
from .vectors import WordTable

_LONGEST = 16
"""The most letters in a listed word of a script without spaces."""

_SENTENCE_START = re.compile(r"(?:^|[.!?:\n>*•\"“])\W*\Z")
_BEFORE_A_WORD = re.compile(r"\s+\W?\w|'")


class Phrases:
    """Sequences of words, each with the word that stands for it."""

    def __init__(self, phrases: Mapping[tuple[str, ...], str]) -> None:
        self._phrases = phrases
        self._longest = {phrase[0]: len(phrase) for phrase in sorted(phrases, key=len)}

    def replaced(self, words: list[str]) -> list[str]:
        """`words` with each phrase replaced, the longest first."""
        found, start = [], 0
        while start < len(words):
            word, size = words[start], 1
            for length in range(min(self._longest.get(word, 0), len(words) - start), 0, -1):
                if (phrase := tuple(words[start : start + length])) in self._phrases:
                    word, size = self._phrases[phrase], length
                    break
            found.append(word)
            start += size
        return found


class Splitter:
    """Splits strings into lower-case words, drops `stop_words`, and spells the rest as `table` lists them.

    A stop word of one or two letters is kept where it is written as a name is: vitamin A, IT, the US.
    """

    def __init__(self, stop_words: Iterable[str], table: WordTable) -> None:
        self._table = table
        self._cut = tokens.by_letters if table.spells else self._by_listed_words
        given = set(map(tokens.normalised, stop_words))
        lowered = set(map(str.lower, given))
        attached = {word for word in lowered if re.fullmatch(r"'\w+|\w+'", word)}
        self._attached = _attached_pattern(attached)
        parts = {
            tuple(tokens.split(word, self._cut)): word for word in lowered - attached if not _is_plain(word)
        }
        self._stop_words = lowered - attached
        phrases = {own: word for own, word in parts.items() if own and own != (word,)}
        self._stop_phrases = Phrases(phrases) if phrases else None
        self._names = {word.upper() for word in lowered if len(word) <= 2 and word.isalpha()} - given
        self._capitals = _capitals_pattern(self._names)
        self.replaces_phrases = bool(phrases) or not table.spells
        """If so, words must be taken in their order."""

    def words(self, text: str, listed: Container[str] = ()) -> list[str]:
        """`listed` words are known to be in the table, which need not be read for a text of only those."""
        words = self._plain(text)
        if self._table.spells or all(map(listed.__contains__, words)):
            return words
        return self._listed_spellings.replaced(words)

    def numbered(self, texts: list[str], stored: Fields, first: int) -> tuple[list[str], Array, Array]:
        """`words` for `texts`, as `interned` gives them, unless it `replaces_phrases`."""
        spaced = [self._spaced(text)[0] for text in texts]
        others, numbers, offsets = interned(spaced, self._hashed_stop_words, stored, first)
        return [*map(str.lower, others)], numbers, offsets

    @lazy
    def _hashed_stop_words(self) -> Fields:
        return hashed_stop_words(self._stop_words, self._names)[:]

    def _plain(self, text: str) -> list[str]:
        text, has_capitals = self._spaced(text)
        words = self._stop_phrases.replaced(text.split()) if self._stop_phrases else text.split()
        kept = filterfalse(self._stop_words.__contains__, words)
        return list(map(str.lower, kept) if has_capitals else kept)

    def _spaced(self, text: str) -> tuple[str, bool]:
        """The words with spaces between them, and whether any may have been left in capitals."""
        text = tokens.normalised(text)
        capitals = self._capitals and self._capitals.search(text)
        text = self._lowered_but_for_names(text, capitals.start()) if capitals else text.lower()
        if self._attached and "'" in text:
            text = self._attached.sub(" ", text)
        return tokens.spaced(text, self._cut), bool(capitals)

    def _lowered_but_for_names(self, text: str, first: int) -> str:
        """Stop words keep their capitals, unless the start of a sentence or shouting explains those."""
        assert self._capitals is not None
        shouted = text.isupper() and len(text.split(None, 2)) > 2
        pieces: list[str] = []
        done = 0
        for found in self._capitals.finditer(text, first):
            word, (start, end) = found[0], found.span()
            if len(word) == 1 and _BEFORE_A_WORD.match(text, end):
                is_name = not (shouted or _SENTENCE_START.search(text, max(start - 8, 0), start))
            else:
                is_name = len(word) == 1 or not shouted
            if is_name and word in self._names:
                pieces += (text[done:start].lower(), word)
                done = end
        return "".join([*pieces, text[done:].lower()])

    @lazy
    def _listed_spellings(self) -> Phrases:
        """The table's Paris for paris, or its covid-19 for covid and 19, where it lacks one of those."""
        rows = self._table.rows
        found: dict[tuple[str, ...], str] = {}
        for word in rows:
            if _is_plain(word):
                continue
            parts = tuple(self._plain(word))
            if not all(map(rows.__contains__, parts)) and len(word) < len(found.get(parts, word + " ")):
                found[parts] = word
        return Phrases(found)

    def _by_listed_words(self, run: str) -> Iterator[str]:
        """The longest word of the table that fits, again and again; a single letter where none does."""
        letters, rows, start = tokens.LETTER.findall(run), self._table.rows, 0
        while start < len(letters):
            end = min(start + _LONGEST, len(letters))
            while end > start + 1 and "".join(letters[start:end]) not in rows:
                end -= 1
            yield "".join(letters[start:end])
            start = end


def _is_plain(word: str) -> bool:
    """Whether splitting would surely leave it as it is."""
    return word.isascii() and word.isalnum() and word.islower()


def _attached_pattern(words: set[str]) -> re.Pattern[str] | None:
    """Matches endings such as 's after a word, and beginnings such as l' before one."""
    patterns = [rf"'(?<=\w'){word[1:]}\b" if word[0] == "'" else rf"\b{word}(?=\w)" for word in sorted(words)]
    return re.compile("|".join(patterns)) if patterns else None


def _capitals_pattern(names: set[str]) -> re.Pattern[str] | None:
    """Matches the `names` and a few other short words, but not the pronoun I.

    Taking a letter first lets `re` skip to it.
    """
    firsts, seconds = ("".join(sorted({name[place : place + 1] for name in names})) for place in (0, 1))
    pattern = rf"[{firsts}](?![a-z])(?<![\w'].)(?!(?<=I)(?:{_BEFORE_A_WORD.pattern}))[{seconds or firsts}]?\b"
    return re.compile(pattern) if names else None
