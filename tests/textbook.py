"""Worked examples. Credit: Segaran, Programming Collective Intelligence, ch. 2; recsys-python, ch. 9."""

_FILMS = ("Lady in the Water", "Snakes on a Plane", "Just My Luck", "Superman Returns", "The Night Listener",
          "You, Me and Dupree")  # fmt: skip
_STARS = {
    "Lisa Rose": (2.5, 3.5, 3.0, 3.5, 3.0, 2.5),
    "Gene Seymour": (3.0, 3.5, 1.5, 5.0, 3.0, 3.5),
    "Michael Phillips": (2.5, 3.0, None, 3.5, 4.0, None),
    "Claudia Puig": (None, 3.5, 3.0, 4.0, 4.5, 2.5),
    "Mick LaSalle": (3.0, 4.0, 2.0, 3.0, 3.0, 2.0),
    "Jack Matthews": (3.0, 4.0, None, 5.0, 3.0, 3.5),
    "Toby": (None, 4.5, None, 4.0, None, 1.0),
}
CRITICS = {
    critic: {film: stars for film, stars in zip(_FILMS, own, strict=True) if stars}
    for critic, own in _STARS.items()
}

_BITS = "100010 010010 110010 100110 100001 010101 001010 001110 010011 001001 110110 001011 011110"
EXERCISE_RATINGS = [("user", str(item), 1.0 if item < 6 else -1.0) for item in range(10)]


def exercise_features(zeros):
    return [
        (str(item), f"x{position}", bit)
        for item, bits in enumerate(_BITS.split())
        for position, bit in enumerate(bits)
        if zeros or bit == "1"
    ]
