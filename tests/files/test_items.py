import pytest

from nightrec.pipeline.errors import NightrecError
from tests.files.support import parquet, rows, workbook

FILMS = [("007", "Amélie, again"), ("8", "Up")]
GENRES = [("007", "genres", "Comedy"), ("007", "genres", "Romance"), ("8", "genres", "Comedy")]
WIDE = {
    "MovieLens": 'movieId,title,genres\n007,"Amélie, again",Comedy|Romance\n8,Up,Comedy\n',
    "MovieLens, no header": "007::Amélie, again::Comedy|Romance\n8::Up::Comedy\n",
    "commas": "anime_ids\tname\tGenres\n007\tAmélie, again\tComedy, Romance\n8\tUp\tComedy\n",
    "semicolons": "id|title|genres\n007|Amélie, again|Comedy; Romance;\n8|Up|Comedy\n",
    "printed lists": "sku;title;genres\n007;Amélie, again;['Comedy', 'Romance']\n8;Up;[\"Comedy\"]\n",
    "JSON lists": '{"id": "007", "title": "Amélie, again", "genres": ["Comedy", "Romance"]}\n'
    '{"id": 8, "title": "Up", "genres": ["Comedy"]}',
    "Parquet lists": parquet(
        id=["007", "8"], title=["Amélie, again", "Up"], genres=[["Comedy", "Romance"], ["Comedy"]]
    ),
    "xlsx": workbook(Films=[["ID", "Title", "Genres"], [*FILMS[0], "Comedy|Romance"], [8, "Up", "Comedy"]]),
}
TRIPLES = "".join(",".join(row) + "\n" for row in GENRES)
LONG = {
    "item, feature, value": "item_id,feature,value\n" + TRIPLES,
    "item, name, value": "item_id,name,value\n" + TRIPLES,
    "unknown value": "sku,attribute,setting\n" + TRIPLES,
    "names spelled apart": "item_id,feature,value\n" + TRIPLES.replace("genres", "Ｇenres", 1),
    "no header": TRIPLES,
    "two columns": "placeID,genres\n" + TRIPLES.replace("genres,", ""),
    "tags": "userId,movieId,genres,timestamp\n" + "".join(f"u,{i},{v},1700000000\n" for i, _, v in GENRES),
}


def values(read, cells, name="thing", **options):
    content = f"id\t{name}\n" + "".join(f"{n:03}\t{cell}\n" for n, cell in enumerate(cells))
    return [value for _, _, value in rows(read("items", content, **options), "features")]


@pytest.mark.parametrize("form", WIDE)
def test_wide_files(read, form):
    contents = read("items", WIDE[form])
    assert (rows(contents, "items"), rows(contents, "features")) == (FILMS, GENRES)


@pytest.mark.parametrize("form", LONG)
def test_long_files(read, form):
    contents = read("features", LONG[form])
    assert (list(contents.tables), rows(contents, "features")) == (["features"], GENRES)


def test_three_unknown_columns_with_repeated_items_are_asked_about(read):
    content = "sku,spec,detail\n" + TRIPLES
    with pytest.raises(NightrecError, match="--feature 'spec' --value 'detail'"):
        read("features", content)
    assert rows(read("features", content, columns={"feature": "2", "value": "3"}), "features") == GENRES
    assert read("features", content, columns={"feature": "none"}).features == ["spec", "detail"]


def test_a_word_in_the_data_does_not_make_a_header(read):
    contents = read("items", "1,Up,\n2,Name,Movie\n3,Heat,Movie\n")
    assert rows(contents, "items") == [("1", "Up"), ("2", "Name"), ("3", "Heat")]


def test_a_feature_is_never_taken_for_the_id(read):
    with pytest.raises(NightrecError, match="--item COLUMN"):
        read("items", "title,genre\nUp,Comedy\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["?", "NULL", "N/A", "", "(no genres listed)", "none", "NA"], [None] * 5 + ["none", "NA"]),
        (["12,50 €", "$1,299.00", "7.0", "NA"], ["12.5", "1299", "7", None]),
        (["1.25E+03", "7E+00"], ["1250", "7"]),
        (["01234", "12.50"], ["01234", "12.50"]),
        (["1,5 kg", "1,5 l", "2,5 kg", "2,5 l"], ["1,5 kg", "1,5 l", "2,5 kg", "2,5 l"]),
        (["Austen, Jane", "Eco, Umberto"], ["Austen, Jane", "Eco, Umberto"]),
        (["oak, ash", "ash, elm", "oak"], ["ash", "oak", "ash", "elm", "oak"]),
        (["Bags &amp; Shoes", "cafe\u0301"], ["Bags & Shoes", "café"]),
    ],
)
def test_cells_become_values(read, cells, expected):
    assert values(read, cells) == expected


def test_a_long_file_keeps_its_commas(read):
    contents = read("features", 'item,feature,value\n1,category,"Home, Garden"\n')
    assert rows(contents, "features") == [("1", "category", "Home, Garden")]


def shop(size):
    columns = {
        "": "{n}",
        "sku": "s{n}",
        "brand_id": "{few}",
        "price": "{n}.5",
        "age_rating": "PG-{few}",
        "page": "https://shop.example/{few}",
        "reference": "R-{n}",
        "legacy_id": "{n}",
        "blurb": "one of the finest things that we have ever had for sale {few}",
        "avg_rating": "4.{few}",
        "unit_cost": "{few}",
    }
    line = ",".join(columns.values())
    return "\n".join([",".join(columns), *(line.format(n=n, few=n % 3) for n in range(size))])


def test_columns_that_identify_or_leak_are_not_features(read):
    contents = read("items", shop(60))
    assert contents.features == ["brand_id", "price", "age_rating"]
    assert {name: why.split()[0] for name, why in contents.unused.items()} == {
        "column 1": "bookkeeping",
        **dict.fromkeys(["page", "reference", "legacy_id"], "identifies"),
        "blurb": "free",
        "avg_rating": "sums",
        "unit_cost": "private,",
    }


def test_keep_and_drop_overrule(read):
    contents = read("items", shop(60), keep=["Avg Rating"], drop=["price"])
    assert contents.features == ["brand_id", "age_rating", "avg_rating"]
    with pytest.raises(NightrecError, match="'prise'"):
        read("items", shop(3), drop=["prise"])


def test_a_features_load_says_that_it_leaves_the_catalogue_alone(read):
    contents = read("features", WIDE["MovieLens"])
    assert (contents.columns, list(contents.unused)) == ({"item": "movieId"}, ["title"])


def test_a_features_file_must_give_some(read):
    with pytest.raises(NightrecError, match=r"no features.*'url'.*--keep"):
        read("features", "id,url\n1,x\n")


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("available", "TRUE", "0"),
        ("Stock", "1.200", "-2"),
        ("In stock?", "", "no"),
        ("availability", "in stock", "Out of stock"),
        ("status", "active", "draft"),
        ("discontinued", "N", "Y"),
    ],
)
def test_availability(read, name, yes, no):
    contents = read("items", f"id,{name}\n1,{yes}\n2,{no}\n")
    assert (rows(contents, "items"), contents.features) == ([("1", True), ("2", False)], [])


def test_an_item_must_be_both_published_and_in_stock(read):
    contents = read("items", "sku,Published,Variant Inventory Qty\na,TRUE,3\nb,TRUE,0\nc,FALSE,3\n")
    assert rows(contents, "items") == [("a", True), ("b", False), ("c", False)]


def test_a_file_may_be_one_column_of_ids(read):
    assert rows(read("items", "Item ID\nblue hat\nred hat\n"), "items") == [("blue hat",), ("red hat",)]


def test_another_kind_of_status_is_a_feature(read):
    assert values(read, ["Airing", "Finished"], name="status") == ["Airing", "Finished"]


def test_the_last_row_of_an_item_stands(read):
    contents = read("items", "id,title,colour\n1,Old,red\n1,New,blue\n")
    assert rows(contents, "items") == [("1", "New")]
    assert rows(contents, "features") == [("1", "colour", "blue")]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("2,soon,red", "column 'stock' is not yes, no or a stock count: 'soon'"),
        ("Total,1,", "column 'id' starts a row of totals"),
    ],
    ids=["stock", "total"],
)
def test_a_bad_row_gives_neither_item_nor_features(read, line, problem):
    contents = read("items", f"id,stock,colour\n1,1,red\n{line}\n", skip_bad_rows=True)
    assert contents.bad.examples[0].startswith(f"line 3: {problem}")
    assert (rows(contents, "items"), rows(contents, "features")) == ([("1", True)], [("1", "colour", "red")])


def test_a_description_is_plain_text(read):
    contents = read("items", "id,Body (HTML)\n1,<p>Oak &amp; ash</p><p>1 < 2</p>\n2,\n")
    assert rows(contents, "items") == [("1", "Oak & ash 1 < 2"), ("2", None)]


def test_a_year_is_no_title_and_no_flag(read):
    assert rows(read("items", "1,2003,Up\n2,2004,Heat\n"), "items") == [("1", "Up"), ("2", "Heat")]
    assert read("items", "id,published\n1,1999\n").features == ["published"]


def test_an_overlong_value_or_an_error_is_missing(read):
    assert values(read, ["x" * 2_000_000, "#REF!", "red"]) == [None, None, "red"]


def test_woocommerce_variations_follow_their_parent(read):
    content = "Type,SKU,Name,Published,Tags,Parent\nvariable,p,Tee,-1,cotton,\nvariation,v,Tee S,1,,p\n"
    contents = read("items", content)
    assert rows(contents, "items") == [("p", "Tee", False), ("v", "Tee S", False)]
    assert ("v", "tags", "cotton") in rows(contents, "features")


def test_options_overrule_the_columns_of_availability(read):
    content = "id,hidden,stock,ok\n1,yes,0,yes\n"
    assert rows(read("items", content, columns={"available": "ok", "stock": "none"}), "items") == [
        ("1", True)
    ]


def test_a_magento_store_view_does_not_overwrite_its_product(read):
    contents = read("items", "sku,store_view_code,name,product_online\na,,Mug,2\na,de,,\n")
    assert rows(contents, "items") == [("a", "Mug", False)]


def test_a_title_gets_one_spelling_and_an_id_keeps_its_own(read):
    assert rows(read("items", "id,title\ne\u0301,Cafe\u0301\xa0Noir\n"), "items") == [
        ("e\u0301", "Café Noir")
    ]
