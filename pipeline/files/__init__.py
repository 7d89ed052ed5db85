"""Users' files and data frames to Arrow tables.

`formats` has a library read one as text, `sheet` finds the table in it, `roles` says which column is which,
`cells` gives the text its types, and `interactions` and `items` build tables.
"""
