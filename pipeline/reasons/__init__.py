"""Why an item is listed: finding the cause, and putting it into words."""
