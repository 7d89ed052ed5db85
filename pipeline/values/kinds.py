"""What the kind of an event means. Case, spaces and punctuation in a kind's name do not matter."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import StrEnum
from types import MappingProxyType

PURCHASE, RETURN = "purchase", "return"


class Role(StrEnum):
    GOAL = "goal"
    INTEREST = "interest"
    UNDO = "undo"
    DISLIKE = "dislike"
    IGNORE = "ignore"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LIKES = _names("like liked love loved upvote up positive thumbsup thumbup star starred")
_GOALS = _LIKES | _names("""
    purchase purchased purchases buy bought order ordered orders transaction sale sold paid payment
    conversion ordercompleted completedorder orderplaced placedorder placeorder orderedproduct
    productpurchased purchasecomplete checkoutcompleted ecommercepurchase inapppurchase
    watch watched play played listen listened stream streamed read finish finished complete completed
    videoplay videocomplete mediaplay mediacomplete download downloaded install installed
    booking booked rent rented rental subscribe subscribed enroll enrolled apply applied checkin""")
_VIEWS = _names("""
    view viewed views pv pageview viewitem itemview itemviewed viewproduct productview productviewed
    viewedproduct viewcontent detail detailview detailpageview productdetail visit visited browse
    preview open opened""")
_CLICKS = _names("""
    click clicked clicks tap select selectitem selectcontent itemclick productclick productclicked
    searchclick share shared productshared comment compare""")
_WISHES = _names("""
    wishlist wishlisted wish addtowishlist addedtowishlist wishlistadd productaddedtowishlist fav
    favorite favourite favorited favourited addtofavorites addtofavourites save saved bookmark bookmarked
    watchlist addtowatchlist addtolist toread wanttoread follow collect""")
_CARTS = _names("""
    cart carts basket addtocart addedtocart addcart cartadd atc productadded productaddedtocart
    addtobasket addedtobasket basketadd addtobag""")
_CHECKOUTS = _names("""
    checkout begincheckout startcheckout checkoutstart checkoutstarted startedcheckout initiatecheckout
    addpaymentinfo addshippinginfo""")
_INTERESTS = (_VIEWS, _CLICKS, _WISHES, _CARTS, _CHECKOUTS)  # from the weakest to the strongest
_DISLIKES = _names("""
    dislike disliked hide hidden downvote down negative thumbsdown thumbdown notinterested dismiss block""")

_RETURNS = _names("""
    return returned returns refund refunded cancel canceled cancelled cancellation chargeback
    orderrefunded ordercanceled ordercancelled orderreturned refundedorder cancelledorder""")
# These undo one sort of event only. Any other undo takes back a goal.
_NARROW_UNDOS = {
    undo: undone
    for undos, undone in (
        ("removefromcart removedfromcart removecart cartremove productremoved", _CARTS),
        ("productremovedfromcart removefrombasket basketremove removefrombag", _CARTS),
        ("removefromwishlist removedfromwishlist wishlistremove productremovedfromwishlist", _WISHES),
        ("removefromwatchlist removefromlist unfavorite unfavourite unsave unbookmark unfollow", _WISHES),
        ("unlike unliked unstar", _LIKES),
    )
    for undo in undos.split()
}

_ROLES = {
    **dict.fromkeys(("", *_GOALS), Role.GOAL),
    **{name: Role.INTEREST for names in _INTERESTS for name in names},
    **dict.fromkeys((*_RETURNS, *_NARROW_UNDOS), Role.UNDO),
    **dict.fromkeys(_DISLIKES, Role.DISLIKE),
}
_NO_OVERRIDES: Mapping[str, str] = MappingProxyType({})


def _plain(kind: str | None) -> str:
    text = unicodedata.normalize("NFKC", kind or "").strip().casefold()
    return re.sub(r"[\W_]+", "", text) or text  # a kind such as `?` is unknown, not absent


def role_of(kind: str | None, overrides: Mapping[str, str] = _NO_OVERRIDES) -> Role:
    """No kind means a purchase, and one that we do not know is ignored. `overrides` is `events.roles`."""
    chosen = {_plain(name): Role(role) for name, role in overrides.items()}
    return chosen.get(_plain(kind)) or _ROLES.get(_plain(kind), Role.IGNORE)


def undone_by(
    kind: str | None, among: Iterable[str | None], overrides: Mapping[str, str] = _NO_OVERRIDES
) -> list[str | None]:
    """Those of the kinds `among` that an event of this kind can take back: none, unless it is an undo."""
    if role_of(kind, overrides) is not Role.UNDO:
        return []
    if undone := _NARROW_UNDOS.get(_plain(kind)):
        return [other for other in among if _plain(other) in undone]
    return [other for other in among if role_of(other, overrides) is Role.GOAL]


def strength(kind: str | None) -> int:
    """Orders the kinds of interest: view 1, click 2, wishlist 3, cart 4, checkout 5. Any other kind is 0."""
    return next((level for level, names in enumerate(_INTERESTS, 1) if _plain(kind) in names), 0)
