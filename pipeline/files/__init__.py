"""Users' files to Arrow tables.

`formats` and `delimited` turn a file into rows of text, `sheet` finds the table among them, `roles` says
which column is which, `cells`, `numbers` and `times` give the text its types, and `ratings` and `items`
build the tables.
"""
