import pytest

from tests.tastes import models_of, named


def catalogue(**texts):
    return [(item, title, "true", description) for item, (title, description) in texts.items()]


@pytest.mark.parametrize(
    ("liked", "alike", "other", "unlike"),
    [
        ("Oak Board", "OAK board, large", "Steel Pan", "Small steel pan"),
        ("Дубовая доска", "ДОСКА дубовая", "Стальная сковорода", "Сковорода"),
        ("橡木砧板", "大号橡木板", "不锈钢锅", "小钢锅"),
        ("<b>Ｏａｋ</b>&nbsp;", "oak", "<b>steel</b>&nbsp;", "<b>steel</b>&nbsp;"),
    ],
)
@pytest.mark.parametrize("where", ["title", "description"])
def test_a_new_item_is_found_by_its_words_in_any_script(liked, alike, other, unlike, where):
    texts = {"x": liked, "new": alike, "y": other, "also new": unlike}
    items = catalogue(
        **{item: (text, None) if where == "title" else (None, text) for item, text in texts.items()}
    )
    models, names = models_of("a: x, b: y", items=items)
    assert named(models["new_items"].own_lists(models.users, 5, models.rules), names) == {
        "a": ["new"],
        "b": ["also new"],
    }


def test_a_new_item_reaches_the_audience_of_its_kind_with_no_word_in_common():
    items = catalogue(
        t=("Tent", None),
        s=("Gas stove", None),
        n=("Spirit stove", None),
        p=("Piano", None),
        m=("Piano stool", None),
    )
    ratings = ", ".join(["a: t", *(f"camper{n}: t s" for n in range(5)), "b: p"])
    models, names = models_of(ratings, items=items)
    assert named(models["new_items"].own_lists(models.users, 5, models.rules), names)["a"] == ["n"]
