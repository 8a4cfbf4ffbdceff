"""What full-text search indexes: the passages of a text, and the terms of each."""

import re
import unicodedata
from functools import cache, lru_cache
from operator import add
from typing import Final

from Stemmer import Stemmer

# A longer word is a blob, and database indexes limit the size of a key.
MAX_TERM_LENGTH: Final = 64

# "Will", "May" and "mine" are left out, since in a story they are as often names and nouns.
_ENGLISH: Final = """
    a about above across after again against all along also although am among an and another any anybody
    anyone anything are around as at be because been before behind being below beneath beside between both
    but by can cannot could did do does doing down during each either else ever every everybody everyone
    everything few for from had has have having he her here hers herself him himself his how however i if in
    into is it its itself just many me might more most much must my myself neither no nobody none nor not
    nothing now of off on once only onto or other others ought our ours ourselves out over own same shall she
    should since so some somebody someone something such than that the their theirs them themselves then
    there these they this those though through to too toward towards under unless until up upon us very was
    we were what whatever when whenever where wherever whether which while who whoever whom whose why with
    within without would yet you your yours yourself yourselves
"""
_RUSSIAN: Final = """
    а без более будем будет будете будешь будто буду будут бы был была были было быть в вам вами вас ваш ваша
    ваше ваши ведь весь во вот все всего всей всем всеми всех всю вся вы где да даже для до его ее ей ему
    если есть еще ею ж же за зачем здесь и ибо из или им ими их к как какая какие какое какой кем ко когда
    кого кому которая которого которое которой котором которую которые который которых кто куда ли либо лишь
    между меня мне мной мое моего моей мои мой мою моя мы на над нам нами нас наш наша наше наши не него нее
    ней нем нему нет ни нибудь ним ними них но ну о об обо около он она они оно от откуда очень перед по под
    после потом потому почему при про с сам сама сами свое своего своей свои своим своих свой свою своя себе
    себя со собой сюда та так такая также такие такое такой там твое твои твой твоя те тебе тебя тем тех то
    тобой тогда того тоже той только том тот ту туда тут ты у уж уже хотя чего чей чем чему через что чтоб
    чтобы эта эти этим этих это этого этой этом этому этот эту я
"""
_STOP_WORDS: Final = frozenset((_ENGLISH + _RUSSIAN).split())

_HAN: Final = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HANGUL: Final = "\uac00-\ud7a3"
_KANA: Final = "\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe"
# Thai, Lao, Tibetan, Burmese and Khmer, without their digits and punctuation.
_SOUTHERN: Final = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
_CJK: Final = _HAN + _HANGUL + _KANA

_UNSPACED: Final = re.compile(f"([{_CJK}{_SOUTHERN}]+)")
_SYLLABLE: Final = re.compile(f"[{_HAN}{_HANGUL}]")
_WIDE: Final = re.compile(f"[{_CJK}]")
_ASCII_WORD: Final = re.compile("[a-z0-9]+")
_CYRILLIC: Final = re.compile("[а-я]")
# Normalising sorts a run of combining marks in quadratic time.
_MARK_PILE: Final = re.compile(r"[\W\uff9e\uff9f]{32,}")
# Any accent on a Latin letter, and stress marks on a Cyrillic one: the breve of "й" makes another letter.
_ACCENTS: Final = re.compile("(?<=[a-z])[\u0300-\u036f]+|(?<=[а-я])[\u0300\u0301]|(?<=е)\u0308")
_INVISIBLE: Final = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
_PLAIN: Final = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "ʼ": "'"}
_UNPLAIN: Final = re.compile(f"[{''.join(_PLAIN)}]")
_CONTRACTION: Final = re.compile(r"(?<![a-z])[a-z]{1,6}n't(?![a-z])|(?<=[^\s'])'(?:s|d|m|ll|re|ve)(?![a-z])")

# Each matches up to the last boundary of its kind.
_PARAGRAPH: Final = re.compile(r".*\n[ \t\r]*(?=\n)", re.DOTALL)
_SENTENCE: Final = re.compile(
    r""".*(?:[.!?…।؟]["'”’»)*_]{0,4}(?=\s)|[。！？][」』”’）]{0,4}(?=[^。！？」』”’）])|(?=\n))""", re.DOTALL
)
_SPACE: Final = re.compile(r".*(?:(?=\s)|[，、；：](?=.))", re.DOTALL)
_LETTER_EDGE: Final = re.compile(rf".*(?:[^\w'’\u0300-\u036f](?=\w)|(?=[{_CJK}]))", re.DOTALL)
_VISIBLE: Final = re.compile(r"\S")


def terms(text: str) -> set[str]:
    """Return the search terms of `text`. A query and a passage match where their terms meet."""
    found: set[str] = set()
    for chunk in set(text.split()):
        found.update(_remembered(chunk) if len(chunk) <= 20 else _chunk_terms(chunk))
    return found


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    """Return the terms of what stands between two spaces."""
    chunk = chunk.lower() if chunk.isascii() else _fold(chunk)
    if "'" in chunk:
        chunk = _CONTRACTION.sub(" ", chunk)
    found: list[str] = []
    if chunk.isascii():
        words = _ASCII_WORD.findall(chunk)
    else:
        pieces = _UNSPACED.split(chunk)
        words = _word_pattern().findall(" ".join(pieces[::2]).replace("_", " "))
        for run in pieces[1::2]:
            found += map(add, run, run[1:]) if len(run) > 1 else run
            found += _SYLLABLE.findall(run)
    found += [_stem(word[:MAX_TERM_LENGTH]) for word in words if word not in _STOP_WORDS]
    return tuple(found)


_remembered: Final = lru_cache(maxsize=8192)(_chunk_terms)


def _fold(text: str) -> str:
    text = _MARK_PILE.sub(" ", _INVISIBLE.sub("", text))
    text = unicodedata.normalize("NFKD", text).casefold()
    text = _UNPLAIN.sub(lambda letter: _PLAIN[letter[0]], text)
    return unicodedata.normalize("NFKC", _ACCENTS.sub("", text))


@cache
def _word_pattern() -> re.Pattern[str]:
    r"""`\w` leaves out combining marks, which would cut a Hindi word at every vowel."""
    marks = "".join(mark for mark in map(chr, range(0x300, 0x2000)) if unicodedata.category(mark)[0] == "M")
    return re.compile(rf"\w[\w{marks}]*")


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    # A stemmer is cheap to make and unsafe to share between threads.
    if not _CYRILLIC.match(word):
        return str(Stemmer("english", 0).stemWord(word))
    # Repeated, as a noun like "кинжал" loses what looks like a verb's ending, and its other cases do not.
    stemmer = Stemmer("russian", 0)
    while (stem := stemmer.stemWord(word)) != word:
        word = stem
    return word


def passages(text: str, size: int = 320) -> list[str]:
    """Cut `text` into passages of at most `size` UTF-8 bytes, dropping only the white space between them.

    A CJK character counts as four, so that four bytes are about a token in any script.
    """
    if size < 4:
        raise ValueError("A passage needs room for one character of four bytes.")
    found = []
    position = 0
    while visible := _VISIBLE.search(text, position):
        start = visible.start()
        position = start + _room(text[start : start + size], size)
        if position < len(text):
            # One character more shows whether the window ends at a boundary.
            position = start + _cut(text[start : position + 1])
        found.append(text[start:position].rstrip())
    return found


def _room(window: str, size: int) -> int:
    """Count the characters of `window` that fit."""
    if window.isascii():
        return len(window)
    weighed = _WIDE.sub("\U00020000", window).encode(errors="replace")
    return len(weighed[:size].decode(errors="ignore"))


def _cut(window: str) -> int:
    """Return the best place to end a passage, before the last character of `window`."""
    room = len(window) - 1
    # A heading or a lone "Yes." says little by itself, so it stays with what follows.
    for boundary, least in ((_PARAGRAPH, room // 4), (_SENTENCE, room // 8), (_SPACE, 0), (_LETTER_EDGE, 0)):
        if (match := boundary.match(window)) and match.end() > least:
            return match.end()
    return room
