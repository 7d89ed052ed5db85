import pyarrow as pa
import pytest

from nightrec.pipeline.values.availability import combine, read_availability, signal_of


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ([True, None], [False]),
        ([3, None], [0, -2]),
        ([0.5, float("nan")], [0.0]),
        (["t", "Yes", "1.200", "1,5", "10+", "in_stock", "backorder", ""], ["f", "0", "0.0", "'-1", "Draft"]),
        (["https://schema.org/InStock"], ["https://schema.org/OutOfStock"]),
    ],
)
def test_one_column(yes, no):
    available, unreadable = read_availability(pa.array(yes + no))
    assert available.tolist() == [True] * len(yes) + [False] * len(no)
    assert not unreadable.any()


def test_an_unreadable_cell_is_marked():
    assert read_availability(pa.chunked_array([["soon"], ["no"]])).unreadable.tolist() == [True, False]


@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [
        ("is_archived,deleted_at", ["no,", "0,NULL"], ["yes,", "no,2024-01-05"]),
        ("availability,quantity", ["preorder,0", "in stock,2"], ["in stock,0", "out of stock,2"]),
        (
            "Variant Inventory Qty,Variant Inventory Tracker,Variant Inventory Policy",
            ["0,,deny", "-2,shopify,continue", "1,shopify,deny"],
            ["0,shopify,deny"],
        ),
        ("Type,Stock,Backorders allowed?", ["variable,0,0", "simple,0,notify"], ["simple,0,0"]),
        ("type_id,status,visibility", ["simple,1,4"], ["simple,2,4", "simple,1,1"]),
        ("is_in_stock,manage_stock,use_config_manage_stock", ["0,0,0", "1,1,1"], ["0,0,1", "0,1,0"]),
        ("qty,allow_backorders,use_config_backorders", ["0,1,0"], ["0,1,1"]),
        ("quantity,stock", ["0,5"], ["5,0"]),
    ],
)
def test_columns_are_read_together(header, yes, no):
    names = header.split(",")
    columns = zip(*(row.split(",") for row in yes + no), strict=True)
    table = dict(zip(names, map(pa.array, columns), strict=True))
    signals = {name: signal for name in names if (signal := signal_of(name, names))}
    available, unreadable = combine(table, signals)
    assert available.tolist() == [True] * len(yes) + [False] * len(no)
    assert not any(cells.any() for cells in unreadable.values())
