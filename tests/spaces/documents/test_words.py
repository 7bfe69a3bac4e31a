import numpy as np
import pytest

import tswindex as tw
from tswindex.spaces.documents import languages
from tswindex.spaces.documents.wordpiece import PieceTable


def spelling(**settings):
    """A space in which every word has a vector, made up from its text."""
    return tw.Documents(PieceTable.of(["[UNK]"], np.ones((1, 64), np.float32)), **settings)


def line(*words):
    """Vectors that put each word 5 beyond the one before."""
    return {word: (3 * place, 4 * place) for place, word in enumerate(words)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Can't LOG_in, won’t re-try; isn't it?", "can not log in will not re try is not it"),
        ("Cafe\u0301 ＡＢＣ ﬁne soft\u00adware Привет İzmir", "café abc fine software привет izmir"),
        ("退款ok🙂\ufe0f👍🏽 です", "退 款 ok 🙂 👍 で す"),
        ("नमस्ते दुनिया e10006\x00x\u200by \udc80", "नमस्ते दुनिया e10006 x y"),
        ("ภาษา ก็ดี", "ภา าษ ษา ก็ดี"),
        ("C++, C# and .NET 4.5.", "c++ c# and .net 4.5"),
        ("−5 °C, 1½ or 10² (1,000 at 10:30)", "-5 ° c 1 1/2 or 10 ^ 2 1,000 at 10:30"),
        ("x>=y, a != b; p <.05, $3 or 4% :-)", "x >= y a != b p < .05 $ 3 or 4 % :-)"),
        (">> quoted -- a *bold* ==== line ... #tag <me@here> +---+", "quoted a bold line tag me here"),
        ("pages 3-5, well - quite, and/or wow ! yes", "pages 3 5 well quite and or wow yes"),
    ],
)
def test_splitting(text, words):
    assert spelling(stop_words=None).tokens(text) == words.split()


@pytest.mark.parametrize(
    "texts",
    [
        ["vitamin A", "vitamin D", "vitamin M", "vitamin"],
        ["Vitamin A deficiency", "Vitamin D deficiency", "vitamin deficiency"],
        ["HEPATITIS A", "HEPATITIS B", "hepatitis"],
        ["Elizabeth I", "Elizabeth II", "Elizabeth"],
        ["size S", "size M", "size L"],
        ["IT budget", "US budget", "OR budget", "budget"],
        ["C++ developer", "C# developer", "C developer"],
        ["blood group A+", "blood group A-", "blood group A", "blood group AB-", "blood group AB"],
        ["-5 degrees", "5 degrees", ".5 degrees", "5% degrees", "$5 degrees", "€5 degrees", "±5 degrees"],
        ["1.5 mg", "5.1 mg", "1/5 mg", "5/1 mg", "1:5 mg", "15 mg", "1⁵ mg"],
        ["x < y", "x > y", "x <= y", "x = y", "x ≠ y", "x + y", "x - y", "x * y", "x / y", "x y"],
        ["<5 mg", ">5 mg", "5 mg"],
        ["thanks :)", "thanks :(", "thanks"],
        ["Maße", "Masse"],
    ],
)
def test_texts_that_differ_in_meaning_are_apart(texts):
    index = tw.Index(spelling())
    index.insert(texts)
    assert (index.pairwise(distance="wasserstein") + np.eye(len(texts))).min() > 0.01


@pytest.mark.parametrize(
    "texts",
    [
        ["A cat is on the mat", "THE CAT IS ON A MAT", "cat on mat", "The cat's on its mat. I am."],
        ["I'd drink tea", "I’m to drink tea", "drink, tea!"],
        ["IT", "It IT"],
    ],
)
def test_case_and_punctuation_alone_do_not_part_texts(texts):
    assert len({tuple(spelling().tokens(text)) for text in texts}) == 1


def test_only_strings_lose_stop_words():
    assert spelling().tokens("The dog is not in, or out") == ["dog", "not", "in", "out"]
    assert spelling(stop_words=None).wasserstein("A", ["a"]) == 0
    assert spelling().wasserstein("A c", ["a", "c"]) > 0
    assert spelling(stop_words=["B"]).tokens("a b B") == ["a"]


def test_stop_words_are_normalised_as_text_is():
    space = spelling(stop_words=["i", "Don’t", "e.g.", "Cafe\u0301", "ＡＢＣ", "我们", ",", "%"])
    assert space.tokens("I don't drink coffee, e.g. café abc 我们去 5%") == ["drink", "coffee", "去", "5"]
    assert space.tokens("not e") == ["not", "e"]
    with pytest.raises(TypeError, match="stop_words has 3"):
        spelling(stop_words=[3])


def test_a_table_is_normalised_as_text_is():
    def distance(words, first, second):
        return tw.Documents(line(*words), normalize=False).wasserstein(first, second)

    assert distance(["Paris", "hotel", "Tokyo"], "Paris hotel", "TOKYO hotel") == 5
    assert distance(["Apple", "apple"], "Apple", ["apple"]) == 0
    assert distance(["cafe\u0301", "pain"], "Café pain", "pain") == 2.5
    assert distance(["covid-19", "New_York"], "COVID-19", "new york") == 5
    assert distance(["北京", "酒店", "上海"], "北京 酒店", "上海酒店") == 5
    assert tw.Documents(line("研究", "研究生", "生命")).tokens("研究 生命，研究生") == [
        "研究",
        "生命",
        "研究生",
    ]
    assert tw.Documents(line("ภาษา", "ไทย")).tokens("ภาษาไทย") == ["ภาษา", "ไทย"]
    assert tw.Documents(line("new", "york", "New_York")).tokens("New York") == ["new", "york"]


def test_weights_are_normalised_as_text_is():
    index = tw.Index(spelling(weights={"Paris": 3}))
    index.insert(["paris hotel"])
    assert index[0] == {"paris": 0.75, "hotel": 0.25}
    texts = ["Paris hotel", "Paris", "Paris"]
    index = tw.Index(tw.Documents(line("-", "Paris", "hotel"), weights=tw.idf(texts)))
    index.insert(texts)
    assert index[0]["Paris"] < index[0]["hotel"]


def test_a_gensim_model_with_a_repeated_word(tmp_path):
    from gensim.models import KeyedVectors

    (tmp_path / "v.txt").write_text("3 2\ncat 0 0\ncat 9 9\ndog 3 4\n")
    keyed = KeyedVectors.load_word2vec_format(tmp_path / "v.txt")
    assert tw.Documents(keyed, normalize=False).wasserstein("cat", "dog") == 5


def test_languages(tmp_path):
    german = spelling(language="german")
    assert german.tokens("Die Häuser sind nicht alt") == ["häuser", "nicht", "alt"]
    assert german.stems(["Häuser", "haus", "\udc80"]) == ["haus", "haus", "\udc80"]
    assert spelling(language="french").tokens("L'eau qu’il boit") == ["eau", "boit"]
    assert spelling(language="finnish").tokens("the talo") == ["the", "talo"]
    assert spelling(language=None).tokens("the cats") == spelling(language=None).stems(["the", "cats"])
    tw.Index(german).save(tmp_path / "index")
    loaded = tw.Index.load(tmp_path / "index").space
    assert (loaded.language, loaded.stop_words) == ("german", german.stop_words)
    with pytest.raises(ValueError, match=r"language is 'de'; it must be None or one of .*german"):
        spelling(language="de")


@pytest.mark.parametrize("language", languages.LANGUAGES)
def test_every_language_has_a_stemmer(language):
    assert spelling(language=language).stems(["X9"]) == ["x9"]


def test_a_long_text_has_the_words_of_its_lines():
    sentence, space = "Vitamin A costs $1,000.50 in the US, doesn't it?\n", spelling()
    index = tw.Index(space)
    index.insert([sentence, sentence * 5000])
    assert index[1] == pytest.approx(index[0])


@pytest.mark.parametrize("weights", [None, {"us": 3, "b": 0}])
def test_many_strings_are_read_as_each_is_alone(weights, rng):
    pieces = [
        *"abAI19.,-+#<>=$%:)'/ \n\0",
        "the",
        "US",
        "n't",
        " ",
        " ",
        "É",
        "退",
        "ก็",
        "€",
        "\udc80",
        "\xa0",
    ]
    space = spelling(weights=weights)
    texts = ["".join(rng.choice(np.array(pieces, object), rng.integers(30))) for _ in range(1500)]
    together, alone = tw.Index(space), tw.Index(space)
    assert together.insert(texts, on_empty="skip") == alone.insert(map(space.tokens, texts), on_empty="skip")
    assert [together[name] for name in together] == [alone[name] for name in alone]
    with pytest.raises(tw.ItemError, match="item 70: it has no words"):
        together.insert(["x"] * 70 + ["the"])


def test_a_string_finds_stored_words_as_its_tokens_do(rng):
    """Some stored words are stop words, names in capitals or escaped, and the latest are not yet hashed."""
    space = tw.Documents(PieceTable.of(list("abc"), rng.normal(size=(3, 8)).astype(np.float32)))
    words = [
        "IT",
        "it",
        "the",
        'a"b',
        "b\\",
        "a b",
        "é",
        "ab",
        "abc",
        *(f"w{number}" for number in range(60)),
    ]
    index, texts = tw.Index(space), ["the IT ab é a b w7 new", "abc abcd it w59 w7 w7", "late w1 IT"]
    index.insert([[word] for word in words])
    before = index.copy()
    for added in [], [["late"]], [[f"x{number}" for number in range(50)]]:
        index.insert(added)
        for own in index, before:
            found, true = own.embed(texts), own.embed([*map(space.tokens, texts)])
            assert (found != true).nnz == 0
