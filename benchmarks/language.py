"""Invented prose whose word frequencies follow Zipf's law, as those of real prose do."""

import itertools

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def invent(rng, count, syllables):
    words = set()
    while len(words) < count:
        words.add("".join(rng.choices(_SYLLABLES, k=syllables)) + "k")
    return rng.sample(sorted(words), count)


class Language:
    def __init__(self, rng, real_words=()):
        """`real_words` are mixed in among the two thousand commonest."""
        self._rng, self._words = rng, invent(rng, 20_000, 3)
        for word in real_words:
            self._words.insert(rng.randrange(2000), word)
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def prose(self, count):
        words = self._rng.choices(self._words, cum_weights=self._weights, k=count)
        return " ".join(word + "." * (index % 12 == 11) for index, word in enumerate(words))
