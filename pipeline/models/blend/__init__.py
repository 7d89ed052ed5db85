"""The default lists: several models nominate candidates, and a learned ranker orders them."""
