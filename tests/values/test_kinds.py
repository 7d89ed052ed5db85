import pytest

from nightrec.pipeline.values.kinds import Role, role_of, strength, undone_by


@pytest.mark.parametrize(
    ("role", "kinds"),
    [
        (Role.GOAL, [None, "", " ", "Purchase", "transaction", "Order Completed", "watch", "like"]),
        (Role.INTEREST, ["view_item", "add_to_cart", "addtocart", "Add To Cart", "detail-page-view"]),
        (Role.UNDO, ["return", "REFUND", "cancelled", "remove_from_cart"]),
        (Role.DISLIKE, ["dislike", "hide", "thumbs-down"]),
        (Role.IGNORE, ["peek", "impression", "?", "7"]),
    ],
)
def test_usual_names_are_known_in_any_spelling(role, kinds):
    assert {role_of(kind) for kind in kinds} == {role}


def test_settings_overrule_names():
    roles = {"Give Back": "undo", "view": "ignore", "borrow": "goal"}
    assert [role_of(kind, roles) for kind in ("give_back", "VIEW", "click")] == ["undo", "ignore", "interest"]
    assert undone_by("give_back", ["borrow", "click"], roles) == ["borrow"]


def test_an_undo_takes_back_its_own_sort():
    kinds = [None, "purchase", "view", "AddToCart", "wishlist", "return"]
    assert undone_by("refund", kinds) == [None, "purchase"]
    assert undone_by("remove_from_cart", kinds) == ["AddToCart"]
    assert undone_by("remove_from_wishlist", kinds) == ["wishlist"]
    assert undone_by("view", kinds) == []


def test_interest_grows_towards_the_checkout():
    kinds = ["peek", "view", "click", "wishlist", "add_to_cart", "begin_checkout"]
    assert [strength(kind) for kind in kinds] == [0, 1, 2, 3, 4, 5]
