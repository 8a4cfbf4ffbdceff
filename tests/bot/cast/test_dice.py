import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cast.dice import MAX_DICE, MAX_NUMBER, DiceError, roll


class Loaded(random.Random):
    def __init__(self, faces):
        super().__init__()
        self.faces = list(faces)

    def randint(self, low, high):
        assert low <= self.faces[0] <= high
        return self.faces.pop(0)


@pytest.mark.parametrize(
    ("notation", "faces", "shown"),
    [
        ("", [20], "d20: [20] = 20"),
        (" 2 D 6\n+ 3 ", [1, 4], "2d6+3: [1, 4] + 3 = 8"),
        ("4d6kh3+2", [6, 5, 3, 1], "4d6kh3+2: [6, 5, 3, (1)] + 2 = 16"),
        ("2d20kl1", [4, 17], "2d20kl1: [4, (17)] = 4"),
        ("2d20 K", [4, 17], "2d20k: [(4), 17] = 17"),
        ("3d6d1", [2, 2, 5], "3d6d1: [(2), 2, 5] = 7"),
        ("3d6dh2", [2, 3, 5], "3d6dh2: [2, (3), (5)] = 2"),
        ("d%", [100], "d%: [100] = 100"),
        ("4df", [-1, 0, 1, -1], "4dF: [-1, 0, 1, -1] = -1"),
        ("2d6!", [6, 6, 2, 3], "2d6!: [6!, 6!, 2, 3] = 17"),
        ("2d6!kh2", [6, 1, 2], "2d6!kh2: [6!, (1), 2] = 8"),
        ("1+d4*2-3-1", [4], "1+d4*2-3-1: 1 + [4] * 2 - 3 - 1 = 5"),
        ("(d4+3)/2", [4], "(d4+3)/2: ([4] + 3) / 2 = 3"),
        ("−d4×2", [3], "-d4*2: -[3] * 2 = -6"),
        ("ADV+5", [3, 12], "2d20kh1+5: [(3), 12] + 5 = 17"),
        ("d20+5 disadvantage Stealth", [3, 12], "2d20kl1+5 Stealth: [3, (12)] + 5 = 8"),
        ("d20 disarm the trap", [3], "d20 disarm the trap: [3] = 3"),
        ("d20 kick", [3], "d20 kick: [3] = 3"),
        ("d20 dexterity", [3], "d20 dexterity: [3] = 3"),
        ("d20 (stealth)", [3], "d20 (stealth): [3] = 3"),
        ("d6 # 2 goblins", [3], "d6 2 goblins: [3] = 3"),
        ("d6 潜行", [3], "d6 潜行: [3] = 3"),
    ],
)
def test_a_roll_shows_its_working(notation, faces, shown):
    dice = Loaded(faces)
    result = roll(notation, dice)
    assert (result.shown, result.total, dice.faces) == (shown, int(shown.split()[-1]), [])


@pytest.mark.parametrize(
    ("notation", "cause"),
    [
        ("banana", "“banana” isn't dice notation"),
        ("2d6r1", "“r1” isn't dice notation"),
        ("5d10 >7", "isn't dice notation"),
        ("d20+", "missing at the end"),
        ("d20 5", "before “5”"),
        ("(d6", "never closed"),
        ("d6)", "never opened"),
        ("0d6", "1 to 100 dice"),
        ("60d6+60d6", "1 to 100 dice"),
        ("d0", "sides"),
        ("d1000001", "sides"),
        ("d1!", "explode"),
        ("2d6kh3", "3 dice out of 2"),
        ("d6/0", "zero"),
        ("99999*99999", "at most 1,000,000,000"),
        ("2d6 adv", "single d20"),
        ("(" * 11 + "1" + ")" * 11, "10 deep"),
        ("1+" * 101, "200 characters"),
    ],
)
def test_a_bad_roll_names_its_cause(notation, cause):
    with pytest.raises(DiceError, match=cause):
        roll(notation, random.Random(0))


def test_explosions_end():
    assert roll("d2!", Loaded([2] * 1000)).total == 2 * (MAX_DICE + 1)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"0126dDf%!+-*/() \n#²ſK", "kh", "dl", "adv", "diſ", "d20"]), max_size=10))
def test_anything_typed_is_rolled_or_refused(pieces):
    try:
        result = roll("".join(pieces), random.Random(0))
    except DiceError as error:
        assert str(error).endswith(".")
    else:
        assert abs(result.total) <= MAX_NUMBER
        assert "\n" not in result.shown
