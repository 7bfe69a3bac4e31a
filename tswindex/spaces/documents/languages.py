"""What is known of each language: its Snowball stemmer, and for some the words that say little."""

import Stemmer

LANGUAGES = tuple(name for name in Stemmer.algorithms() if "porter" not in name)

_STOP_WORDS = {
    "english": """a also am an and are as at be been being but by did do does for from had has have he her
        him his i is it its ll me my of or our re she so than that the their them then there these they this
        those to us ve was we were which will with would you your 'd 'm 's""",
    "german": """aber als am auch bin bist das dass dem den der des die dies diese diesem diesen dieser
        dieses du ein eine einem einen einer eines er es für habe haben hat hatte hatten ich ihm ihn ihr
        ihre im ist mich mir mit oder seine sich sie sind so und uns vom von war waren werden wir wird wurde
        wurden zum zur""",
    "french": """à au aussi aux avec ce ces cet cette de des du elle elles est et étaient était être il ils
        je la le les leur leurs lui mais me mes mon nous on ont ou par pour que sa se ses sont te tu un une
        vous c' d' j' l' m' qu' s' t'""",
    "spanish": """a al con de del el él ella ellas ellos era eran es esa ese esta estas este estos fue
        fueron ha han la las le les lo los me mi nos o para pero por que se ser son su sus también te tu un
        una unas unos y yo""",
    "italian": """a ai al alla alle anche che con da dal dalla degli dei del della delle di e è ed era erano
        essere gli ha hanno i il io la le lo loro lui ma mi noi o per questa questo si sono sua suo un una
        uno all' d' dell' l' un'""",
    "portuguese": """a à ao aos as às com da das de do dos e é ela elas ele eles era eram essa esse esta
        este eu foi foram mas me o os ou para pela pelo por que são se ser seu sua também um uma""",
    "dutch": """als dat de deze die dit een en er had hadden haar hebben heeft hem het hij hun ik is je maar
        me met mijn of ook te van waren was we werd werden wij worden wordt ze zich zij zijn""",
    "russian": """а бы был была были было быть вы да для его ее её ей ему же и из или им их к ко мне мы но о
        об он она они оно от по с со также то ты у эта эти это этот я""",
}
"""Articles, pronouns, auxiliaries and the like. Negations (not, no) and particles (in, out, up) are not
among them. One with an apostrophe at its edge is dropped only where it is attached to a word.
"""

_INTERROGATIVES = {
    "english": "how what when where who whom whose why",
    "german": "wann warum was welche welchem welchen welcher welches wem wen wer wessen wie wo",
    "french": "combien comment où pourquoi quand quel quelle quelles quels qui quoi",
    "spanish": "cómo cuál cuáles cuándo dónde qué quién quiénes",
    "italian": "chi come cosa dove perché qual quale quali quando",
    "portuguese": "como onde quais qual quando quem",
    "dutch": "hoe waar waarom wanneer wat welk welke wie",
    "russian": "где зачем как какая какие какое какой когда кто почему что",
}
"""They are rare in documents, and so would weigh much in a question, but its answer need not have them."""


_CHINESE_INTERROGATIVES = ["什么", "什", "么", "麼", "哪", "谁", "誰", "怎", "吗", "嗎"]
"""Chinese has no stems, and so is not a `language`. Its script tells it from the others."""


def check_language(language: object) -> None:
    if language is not None and language not in LANGUAGES:
        raise ValueError(f"language is {language!r}; it must be None or one of {', '.join(LANGUAGES)}")


def stop_words(language: str | None) -> list[str]:
    return _STOP_WORDS.get(language or "", "").split()


def interrogatives(language: str | None) -> frozenset[str]:
    return frozenset(_INTERROGATIVES.get(language or "", "").split() + _CHINESE_INTERROGATIVES)


def stems(words: list[str], language: str | None) -> list[str]:
    """The stem of each word, in lower case. Threads may not share a stemmer, and one is quick to make."""
    lowered = [word.lower().removeprefix(".") for word in words]
    if language is None:
        return lowered
    stemmer = Stemmer.Stemmer(language, maxCacheSize=0)
    return [stemmer.stemWord(word) if word.isprintable() else word for word in lowered]
